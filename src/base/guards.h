/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each safety measure is a named guard. The test build can remove any of them,
 * to show that its test then fails, and can pretend to meet a fault. In a
 * normal build latr_guard() is true, latr_pretend() is false, and both vanish.
 */
#ifndef LATR_GUARDS_H
#define LATR_GUARDS_H

#define LATR_FAULTS(X) \
	X(FRAMES) X(PROOF) X(PRECISE) X(TICK) X(SWITCH) X(DEADLINE) X(BUDGET) \
	X(STATE_CAP) X(WHOLE_FOLIO) X(JOB_CAP) \
	X(SHARED_WRITE) X(RECOGNISE) X(NOTIFIER) X(ONLY_MUNMAP) X(STEER) \
	X(MMAP) X(BRK) X(MREMAP_MOVE) X(MREMAP_GROW) X(SPECIAL) \
	X(STACK_GROW) X(STACK_REACH) X(MAP_COUNT) X(VACANCY) X(VACANCY_WATCH) \
	X(CLEAR) X(CLEAR_TOP) X(RECORD) \
	X(RECLAIM) X(SEAL) X(MIGRATE) X(PIN) \
	X(LRU) X(INVALIDATE) X(TRUNCATE) X(OFFLINE) X(EXIT) \
	X(RECYCLE_OPT_IN) X(RECYCLE_KIND) X(RECYCLE_SPAN) X(RECYCLE_TRUNCATE) X(RECYCLE_PROOF) \
	X(ZERO) X(PLAIN_MEMORY) X(EXCLUSIVE) X(PINNED) X(SWAPPED) X(OVERLAP) \
	X(RETAIN_BUDGET) X(AGE) X(RELEASE_FLUSH) X(RECHECK) X(RELEASE_PINNED) \
	X(RELEASE_LOCKED) X(LOOK) X(FORK) X(NEW_NOTIFIER) X(USERFAULT) X(POPULATE) \
	X(HUGE_FAULT) X(EPOCH) X(EPOCH_FLUSH) X(RESCUE) X(UNPARK) X(KEEP_TOUCHED) \
	X(SCOPE) X(UNTESTED_KERNEL) X(ONE_BUCKET)

#ifdef LATR_TEST

#define LATR_FAULT_ID(name) LATR_FAULT_##name,
enum latr_fault { LATR_FAULTS(LATR_FAULT_ID) };

extern unsigned long latr_faults[];
const char *latr_test_symbol_name(const char *name);

#define latr_pretend(name)	test_bit(LATR_FAULT_##name, latr_faults)

#else

#define latr_test_symbol_name(name)	(name)
#define latr_pretend(name)		false

#endif

#define latr_guard(name)	(!latr_pretend(name))

#endif /* LATR_GUARDS_H */
