/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_SCOPE_CONTROL_H
#define LATR_SCOPE_CONTROL_H

#include "core/scope_rules.h"

/* scope_control.c. All need latr_control_lock, and a failure changes nothing. */
int latr_check_write(const char *file, const char *text, size_t length);
int latr_claim_write(struct latr_claim *claim, const char *text);
void latr_claim_add(struct latr_claim *claim);
void latr_claim_remove(struct latr_claim *claim);
unsigned int latr_count_leases(void);

extern struct latr_claim latr_operator_claim;
int latr_set_enabled(bool on);
int latr_set_feature(struct latr_feature *feature, bool on);

/* scope_lease.c */
int latr_leases_init(void);
void latr_leases_exit(void);

#endif /* LATR_SCOPE_CONTROL_H */
