/* SPDX-License-Identifier: GPL-2.0 */
/* How sysfs and the leases change scopes. core/scope_rules.h defines the terms. */
#ifndef LATR_SCOPE_CONTROL_H
#define LATR_SCOPE_CONTROL_H

#include "core/scope_rules.h"

/* scope_control.c. All need latr_control_lock, and a failure changes nothing. */
int latr_check_write(const char *file, const char *text, size_t length);
int latr_holder_write(struct latr_holder *holder, const char *text);
void latr_holder_add(struct latr_holder *holder);
void latr_holder_remove(struct latr_holder *holder);
unsigned int latr_count_leases(void);

extern struct latr_holder latr_operator;
int latr_set_enabled(bool on);
int latr_set_feature(struct latr_feature *feature, bool on);

/* scope_lease.c */
int latr_leases_init(void);
void latr_leases_exit(void);

#endif /* LATR_SCOPE_CONTROL_H */
