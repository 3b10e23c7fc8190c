/* SPDX-License-Identifier: GPL-2.0 */
/* What to do about a survey. */
#ifndef LATRCTL_TOP_ADVICE_H
#define LATRCTL_TOP_ADVICE_H

#include "top/survey.h"

/* New allocations. The names in them are raw. */
struct advice {
	char *finding;	/* whole sentences */
	char *command;	/* the one to try, or NULL if there is nothing to gain */
};

struct advice advise(const struct survey *survey);

#endif /* LATRCTL_TOP_ADVICE_H */
