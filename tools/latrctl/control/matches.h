/* SPDX-License-Identifier: GPL-2.0 */
/* The part of status that says what each rule of the scope matches now. */
#ifndef LATRCTL_CONTROL_MATCHES_H
#define LATRCTL_CONTROL_MATCHES_H

#include "module/module.h"

void print_rules(const char *label, const struct targets *list);
void print_rules_json(const struct scope *scope);

#endif /* LATRCTL_CONTROL_MATCHES_H */
