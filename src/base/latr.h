/* SPDX-License-Identifier: GPL-2.0 */
/* Every file of the module includes this first: the log prefix, errors, guards and assertions. */
#ifndef LATR_H
#define LATR_H

#define pr_fmt(fmt) "latr: " fmt

#include <linux/mm.h>
#include <linux/printk.h>

#define LATR_MESSAGE_SIZE 256

/* Why the last request was refused. Requests come one at a time, under latr_control_lock. */
extern char latr_error[LATR_MESSAGE_SIZE];

__printf(2, 3) int latr_fail(int error, const char *format, ...);

/*
 * A guard is a safety measure with a name, written as latr_guard(NAME) where it
 * applies. The test build (LATR_TEST=y) can remove any guard while it runs, to
 * show that the test which covers that measure then fails. In a normal build
 * latr_guard() is the constant true, and leaves no code.
 */
#ifdef LATR_TEST

extern char latr_removed_guards[];
bool latr_guard_is_removed(const char *name);
const char *latr_test_symbol_name(const char *name);

#define latr_has_all_guards()	(!READ_ONCE(latr_removed_guards[0]))
#define latr_guard(name)	(latr_has_all_guards() || !latr_guard_is_removed(#name))

/* For a size that the test build shrinks, so that its rare cases become common. */
#define LATR_SIZE(normal, test)	(test)

#else

#define latr_test_symbol_name(name)	(name)
#define latr_has_all_guards()		true
#define latr_guard(name)		true
#define LATR_SIZE(normal, test)		(normal)

#endif

/* An invariant, which every build checks. A test that removes a guard breaks some on purpose. */
#define latr_assert(condition)	((void)WARN_ON_ONCE(!(condition) && latr_has_all_guards()))

/* might_sleep() for a hot path, where it should be a check and no preemption point. */
#define latr_assert_may_sleep()	might_sleep_if(IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP))

#endif /* LATR_H */
