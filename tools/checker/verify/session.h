/* SPDX-License-Identifier: GPL-2.0 */
/* The time during which verify has latr to itself. */
#ifndef CHECKER_SESSION_H
#define CHECKER_SESSION_H

#include <stdbool.h>
#include <sys/types.h>

#include "module/module.h"

void claim_latr(void);
void begin_session(const struct features *features);
void use_test_settings(void);
void use_own_settings(void);
void switch_off(void);
const char *session_trouble(void);
void note_worker(pid_t group);
void end_session(void);

#endif /* CHECKER_SESSION_H */
