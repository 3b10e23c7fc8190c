// SPDX-License-Identifier: GPL-2.0
/* The rings and their settings, which publishing, retiring and the budget all use. */
#include "base/latr.h"

#include <linux/moduleparam.h>

#include "core/ring_layout.h"

DEFINE_PER_CPU_ALIGNED(struct ring, latr_rings);
struct cpumask latr_busy_cpus __read_mostly;

unsigned int latr_ring_states = 512;
module_param_named(ring_states, latr_ring_states, uint, 0444);
MODULE_PARM_DESC(ring_states, "States in each CPU's ring: a power of two from 16 to 16384");

unsigned int latr_deadline_ms = 40;
unsigned int latr_budget_kb = 4096;
