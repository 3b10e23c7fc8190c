/* SPDX-License-Identifier: GPL-2.0 */
/* latrctl verify. */
#ifndef LATRCTL_VERIFY_VERIFY_H
#define LATRCTL_VERIFY_VERIFY_H

#include "util/command.h"

extern const struct command verify_command;

void run_if_verify_helper(int argc, char **argv);

#endif /* LATRCTL_VERIFY_VERIFY_H */
