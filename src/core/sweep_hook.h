/* SPDX-License-Identifier: GPL-2.0 */
/* What sweep_hook.c offers the rest of the module. */
#ifndef LATR_SWEEP_HOOK_H
#define LATR_SWEEP_HOOK_H

#include <linux/sched.h>

struct flush_tlb_info;

/* Runs with interrupts off, before the kernel loads the mm of @next. */
typedef void latr_switch_probe(void *data, bool preempt, struct task_struct *prev,
			       struct task_struct *next, unsigned int prev_state);

int latr_switches_watch(latr_switch_probe *probe);
void latr_switches_unwatch(latr_switch_probe *probe);
int latr_sweeps_start(void);
void latr_sweeps_stop(void);

void latr_count_kernel_ipis(unsigned int ipis);

extern struct latr_symbol *const latr_sweep_symbols[];

#endif /* LATR_SWEEP_HOOK_H */
