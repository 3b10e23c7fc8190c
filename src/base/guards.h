/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A guard is a safety measure with a name, written as latr_guard(NAME) where it
 * applies. The test build (LATR_TEST=y) can remove any guard while it runs, to
 * show that the test which covers that measure then fails. In a normal build
 * latr_guard() is the constant true, and leaves no code.
 */
#ifndef LATR_GUARDS_H
#define LATR_GUARDS_H

#ifdef LATR_TEST

extern char latr_removed_guards[];
bool latr_guard_is_removed(const char *name);
const char *latr_test_symbol_name(const char *name);

#define latr_guard(name)	(!READ_ONCE(latr_removed_guards[0]) || !latr_guard_is_removed(#name))

/* For a size that the test build shrinks, so that its rare cases become common. */
#define LATR_SIZE(normal, test)	(test)

#else

#define latr_test_symbol_name(name)	(name)
#define latr_guard(name)		true
#define LATR_SIZE(normal, test)		(normal)

#endif

#endif /* LATR_GUARDS_H */
