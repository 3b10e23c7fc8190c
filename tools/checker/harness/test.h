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
 * The lab has all of it, and `latrctl verify` looks for it.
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
	/* From here on, those of the tests that only the lab can run: see tests/c/coherence/lab.h. */
	FIRST_LAB_NEED	= 1 << 4,
};

/**
 * struct test - one behaviour
 * @name: a sentence about it
 * @body: one round
 * @next: in the list of all tests
 * @needs: a set of enum need
 * @guards: without all of these it must fail; the last one alone must save it
 * @shows: counters that must rise, as proof that the path under test was taken
 * @absence: for a @body that calls peer_leave()
 * @rounds: how often to run @body, if not the default
 */
struct test {
	const char *name;
	void (*body)(void);
	struct test *next;
	unsigned int needs;
	const char *guards;
	const char *shows;
	const struct absence *absence;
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

/**
 * struct feature - what the tests know of one of the module's
 * @name: as in sysfs. Counters that begin with it cannot rise without the feature
 * @lazy: the counter that rises when it takes its lazy path
 * @others: more counters that cannot rise without it
 * @opt_in: whether "default" leaves it out
 */
struct feature {
	const char *name;
	const char *lazy;
	const char *others;
	bool opt_in;
};

#define NR_FEATURES 11
extern const struct feature known_features[NR_FEATURES];

/* A set of features has a bit for each index of known_features. */
#define FEATURE_BIT(index)	(1U << (index))
#define ALL_FEATURES		(FEATURE_BIT(NR_FEATURES) - 1)

extern struct site site;
extern struct test *all_tests;

void add_test(struct test *test);
bool proves(const struct test *test, const struct feature *feature);
unsigned int features_needed(const struct test *test);
void run_test(const char *name) __attribute__((noreturn));

#endif /* CHECKER_TEST_H */
