/* SPDX-License-Identifier: GPL-2.0 */
/* What latrctl and its checker, which is in tools/checker, agree on. */
#ifndef LATRCTL_VERIFY_H
#define LATRCTL_VERIFY_H

#include "util/util.h"

#define CHECKER			"latr-check"
#define CHECKER_CURE		"install latr's tools again, or in a source tree run `make tools`"
/* Holds the version of the latrctl that has started the checker. */
#define VERSION_VARIABLE	"LATRCTL_VERSION"

extern const struct command verify_command;

#endif /* LATRCTL_VERIFY_H */
