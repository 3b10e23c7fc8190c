/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_LAZY_FREE_H
#define LATR_LAZY_FREE_H

struct latr_state_kind;

/* The base of the munmap and recycle features. */
extern struct latr_hooks latr_unmap_hooks;

int latr_start_marking(bool *switched_on);
void latr_stop_marking(bool *switched_on, const struct latr_state_kind *kind);

#endif /* LATR_LAZY_FREE_H */
