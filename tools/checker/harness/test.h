/* SPDX-License-Identifier: GPL-2.0 */
/* What a program that runs the coherence tests must know of them. harness.h is for their authors. */
#ifndef CHECKER_TEST_H
#define CHECKER_TEST_H

#include <stdbool.h>

/* The most that an x86-64 kernel can be built for. */
#define MOST_CPUS 8192

/* NOT_SHOWN: nothing went wrong, but the set-up failed or latr never took the path under test. */
enum verdict { PASSED, BROKEN, NOT_SHOWN, SKIPPED };

/*
 * What a test needs beyond two CPUs, its own process, and latr's deadline_ms and budget_kb.
 * The lab has all of it. `latrctl verify` runs on machines that are in use, and so never runs
 * a test that needs SPARE_MACHINE or KNOWN_MACHINE.
 */
enum need {
	NOTHING		= 0,
	/* Files in site.directory, which is not on tmpfs. */
	FILES		= 1 << 0,
	/* The same, on a filesystem that writes them to a disk. */
	DISK		= 1 << 1,
	/* The memory cgroup site.cgroup, with no limit that could bring the OOM killer. */
	OWN_CGROUP	= 1 << 2,
	/* Room in swap for a few of its own pages. */
	SWAP		= 1 << 3,
	/* It changes something that other processes feel, or may bring the OOM killer. */
	SPARE_MACHINE	= 1 << 4,
	/* Its verdict holds only with nothing else running, or on the lab's nodes or filesystem. */
	KNOWN_MACHINE	= 1 << 5,
	/* Its fault does no harm that a program can see, but the lab's CPU reports it. */
	LAB_CPU		= 1 << 6,
};

/**
 * struct test - one behaviour
 * @name: a sentence about it
 * @body: one round
 * @next: in the list of all tests
 * @needs: a set of enum need
 * @guards: without all of these it must fail; the last one alone must save it
 * @shows: counters that must rise, as proof that the path under test was taken
 * @rounds: how often to run @body, if not the default
 */
struct test {
	const char *name;
	void (*body)(void);
	struct test *next;
	unsigned int needs;
	const char *guards;
	const char *shows;
	int rounds;
};

enum cpu_role { BODY_CPU, PEER_CPU, NR_CPU_ROLES };

/**
 * struct site - where the tests run. It starts out as the lab's guest.
 * @cpus: for the body and for the peer
 * @directory: for files, which get no name
 * @cgroup: a directory that a test may make anew
 * @in_use: others depend on this machine, so a test that would change a setting ends instead
 */
struct site {
	int cpus[NR_CPU_ROLES];
	const char *directory;
	const char *cgroup;
	bool in_use;
};

extern struct site site;
extern struct test *all_tests;

void add_test(struct test *test);
void run_test(const char *name) __attribute__((noreturn));

#endif /* CHECKER_TEST_H */
