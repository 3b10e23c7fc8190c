/* SPDX-License-Identifier: GPL-2.0 */
/* Every file of the module includes this first: the log prefix, errors and guards. */
#ifndef LATR_H
#define LATR_H

#define pr_fmt(fmt) "latr: " fmt

#include <linux/mm.h>
#include <linux/printk.h>

#include "base/guards.h"

#define LATR_MESSAGE_SIZE 256

/* might_sleep() for a hot path, where it should be a check and no preemption point. */
#define latr_assert_may_sleep()	might_sleep_if(IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP))

/* Why the last request was refused. Requests come one at a time, under latr_control_lock. */
extern char latr_error[LATR_MESSAGE_SIZE];

__printf(2, 3) int latr_fail(int error, const char *format, ...);

#endif /* LATR_H */
