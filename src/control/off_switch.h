/* SPDX-License-Identifier: GPL-2.0 */
/* off_switch.c says what that is. */
#ifndef LATR_OFF_SWITCH_H
#define LATR_OFF_SWITCH_H

#include "compat/hooks/symbols.h"

int latr_off_switch_check(void);

extern struct latr_symbol *const latr_off_switch_symbols[];

#endif /* LATR_OFF_SWITCH_H */
