/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two-thread coherence tests, which the test suite and `latrctl verify` both run.
 *
 * A test's body runs on one CPU. A second thread, the peer, spins in user mode on
 * another, where nothing but a flush takes its translations away. A tick can close
 * that window at any moment, so each body runs many times. Each test has a fresh
 * process, whose exit status is the verdict.
 */
#ifndef CHECKER_HARNESS_H
#define CHECKER_HARNESS_H

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "harness/test.h"

#define PAGE		4096UL
#define MIB		(1UL << 20)
#define HUGE		(2 * MIB)
#define READ_WRITE	(PROT_READ | PROT_WRITE)
#define PRIVATE		(MAP_PRIVATE | MAP_ANONYMOUS)
#define HUGE_PAGES	"/sys/kernel/mm/transparent_hugepage/enabled"
#define BALANCING	"/proc/sys/kernel/numa_balancing"

/* 256 MiB of addresses that nothing else uses, in 32-bit processes too. */
#define ARENA		((char *)0x90000000UL)

/* What a page holds before and after the event under test, and what the peer stores. */
enum { FAULT = -1, OLD = 0x11, NEW = 0x22, STORED = 0x33 };

#define TEST(id, what_it_needs, ...) \
	static void id(void); \
	static struct test test_##id = { .name = #id, .body = id, \
		.needs = (what_it_needs), __VA_ARGS__ }; \
	static __attribute__((constructor)) void add_##id(void) { add_test(&test_##id); } \
	static void id(void)

/* A test for each kind of absence. @work calls peer_leave() and peer_return(). */
#define TESTS_AFTER_ABSENCE(id, work, needs, guard, counters) \
	TEST(id##_after_a_sleep, needs, .absence = &asleep, .rounds = 10, .guards = guard, \
	     .shows = counters) { work(); } \
	TEST(id##_after_another_process, needs, .absence = &behind_one, .rounds = 10, .guards = guard, \
	     .shows = counters) { work(); } \
	TEST(id##_after_its_pcid_was_recycled, needs, .absence = &behind_many, .rounds = 2, \
	     .shows = counters) { work(); }

void finish(enum verdict verdict, const char *format, ...)
	__attribute__((noreturn, format(printf, 2, 3)));

#define END_UNLESS(condition, verdict, text) \
	((condition) ? (void)0 : \
	 finish(verdict, errno ? "%s:%d: %s is false (last error: %m)" : "%s:%d: %s is false", \
		__FILE__, __LINE__, text))

/* CHECK() is the behaviour under test. NEED() is its set-up, and proves nothing. */
#define CHECK(condition)	END_UNLESS(condition, BROKEN, #condition)
#define NEED(condition)		END_UNLESS(condition, NOT_SHOWN, #condition)

/* For a loop that waits on the other CPU. An emulator can then run that one. */
#define relax()			__builtin_ia32_pause()

/* peer.c. An access that faults returns FAULT. */
void run_on(enum cpu_role role);
void spin(int turns);
void start_peer(void);
int try_read(char *address);
int peer_read(char *address);
int peer_write(char *address, char value);
long peer_call(long (*function)(void *), void *argument);
void peer_start(long (*function)(void *), void *argument);
long peer_finish(void);
void peer_touch(char *start, size_t length);

/* away.c */
/**
 * struct absence - what happens on the peer's CPU while the peer sleeps
 * @rivals: how many other processes run there
 * @set_online: if given, takes that CPU offline and brings it back
 */
struct absence {
	int rivals;
	void (*set_online)(bool online);
};

/* The last costs that CPU the process's entries. */
extern const struct absence asleep, behind_one, behind_many;

pid_t fork_to_peer_cpu(void);
void plan_absence(const struct absence *absence);
void peer_leave(void);
void peer_return(void);

/* system.c */
const char *read_whole(const char *path);
long counter(const char *name);
bool file_has(const char *path, const char *word);
long number_after(const char *path, const char *key);
void put(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
void tune(const char *name, long value);
void hold_for_long(void);
int slowdown(void);
bool peer_is_tickless(void);
bool falls_to_zero(const char *name);
long become_real_time(void *unused);
void need_real_time(void);
long need_call(long result, const char *name);
void need_huge_pages(void);
void need_steering(void);
void need_parking(void);
void need_protnone(void);
const char *cgroup_file(const char *name);
void return_to_cpus(void);
void make_cgroup(const char *memory, const char *swap);
void join_cgroup(void);
void enter_cgroup(const char *memory, const char *swap);
char *map_at(char *address, size_t length, int protection, int flags, int file);
char *map_fresh(char *address, size_t length);
void keep_pages_small(char *start, size_t length);
char *map_used(char *address, size_t length);
char *map_habitual(size_t length);
long huge_kib(void);
char *map_huge(char *address);
char *map_file(int file, size_t length, int protection);
void unmap(char *address, size_t length);
void purge(char *address, size_t length);
bool resident(char *address);
long anonymous_bytes(void);
int fill_file(int file, size_t length);
int memory_file(size_t length);
int disk_file(size_t length);
bool all_are(const char *start, size_t length, char value);
bool child_passed(pid_t child);

/* onlookers.c */
int pin_buffer(char *page);
void transfer_pinned(int ring, char *page, int file, bool to_file);
void trap_missing(char *start, size_t length);
void check_read_survives_reclaim(char *page);
char *map_too_large_to_purge(void);
void free_lazily_in_kernel(char *too_large);
int open_userfaultfd(void);
void trap_with(int handler, char *start, size_t length, bool stores);
unsigned long long pagemap_entry(const char *address);
void need_soft_dirty(void);
int node_of(char *page);

#endif /* CHECKER_HARNESS_H */
