/* SPDX-License-Identifier: GPL-2.0 */
/* epoch.c defines the term. */
#ifndef LATR_EPOCH_H
#define LATR_EPOCH_H

#include <linux/mm_types.h>

#include "core/state_ring.h"

struct latr_epoch;

struct latr_epoch *latr_epoch_join(struct mm_struct *mm);
void latr_epoch_leave(struct latr_epoch *epoch);
void latr_epoch_publish(struct latr_epoch *epoch, const struct latr_state_kind *kind,
			unsigned long start, unsigned long end);
void latr_epoch_release(struct latr_state *states, unsigned int nr);
bool latr_other_flush_pending(struct mm_struct *mm);

/* These two use @mm only as a key, so it may be gone. */
bool latr_epoch_is_open(const struct mm_struct *mm);
bool latr_epoch_settle(const struct mm_struct *mm);

void latr_epochs_init(void);
void latr_epochs_drain(void);

#endif /* LATR_EPOCH_H */
