/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a run of verify was asked, and what it has found out.
 *
 * Findings change only through events. A guest sends its events to the host as they happen, so
 * the host can name the check during which the guest died.
 */
#ifndef CHECKER_FINDINGS_H
#define CHECKER_FINDINGS_H

#include <limits.h>

#include "harness/test.h"
#include "module/module.h"

/* The fact HYPERVISOR, where QEMU emulates the CPUs. */
#define EMULATOR "QEMU TCG"
#define MAX_PATTERNS 16

/**
 * struct request - has no pointer, so that a guest can be given a copy
 * @seconds: for how long to repeat the checks; each runs once however long that takes
 * @asked: the features to switch on and check, as far as they are supported.
 * @named: those of @asked that --features names. The run cannot pass unless it checks each
 * @nr_patterns: with none, every check of the features is wanted
 * @patterns: shell patterns for the names of checks
 * @directory: for the checks' files, or empty to look for one
 */
struct request {
	double seconds;
	unsigned int asked, named;
	int nr_patterns;
	char patterns[MAX_PATTERNS][128];
	char directory[PATH_MAX];
};

/* How a check stands after all its runs so far. A later value replaces an earlier one. */
enum standing { NOT_RUN, WAS_SKIPPED, UNPROVEN, HELD, FAILED, NR_STANDINGS };

enum fact {
	KERNEL_RELEASE, KERNEL_BUILD, CPU_MODEL, CPU_FLAGS, HYPERVISOR, MODULE_VERSION, POLICY,
	GUEST_IMAGE, GUEST_MODULE, GUEST_ACCELERATOR, NR_FACTS
};

/* The timed loops. All but the last have a second thread on another CPU. */
enum loop {
	MUNMAP_STOCK, MUNMAP_LATR, PURGE_STOCK, PURGE_LATR, PURGE_ALONE, NR_LOOPS
};

enum event_kind {
	FACT_KNOWN,		/* @index is an enum fact */
	CPUS_CHOSEN,		/* @numbers */
	FEATURE_UNSUPPORTED,	/* @text says why */
	FEATURE_COUNTED,	/* @numbers[0] is the rise of its lazy counter */
	CHECK_BEGUN,		/* @numbers are the pass, from 1, and the share of the run done */
	CHECK_ENDED,		/* @numbers[0] is an enum standing, and @text its reason */
	STALE_PROBED,		/* @numbers are the reads that a stale entry served, and all reads */
	LOOP_TIMED,		/* @numbers are nanoseconds and IPIs for each turn */
	RUN_FAILED,		/* outside any check; @text says how */
	RUN_CUT_SHORT,		/* for a reason, in @text, that is no fault of the module */
	GUEST_BOOTED,
	GUEST_ENDED,		/* @numbers[0] is 0 if it ran verify and unloaded the module */
};

/* Only the first @length bytes of @text travel. */
struct event {
	enum event_kind kind;
	unsigned int index, length;
	double numbers[2];
	char text[512];
};

struct check {
	const struct test *test;
	enum standing standing;
	const char *reason;
	unsigned int passed_runs;
};

struct findings {
	const char *facts[NR_FACTS];
	int cpus[NR_CPU_ROLES];
	/* The first two are the request's. All three are sets of features. */
	unsigned int asked, named, unsupported;
	struct {
		const char *refusal;
		double lazy_count;
	} features[NR_FEATURES];
	unsigned int nr_checks;
	struct check *checks, *running;
	double stale_reads, all_reads;
	struct {
		bool timed;
		double nanoseconds, ipis;
	} loops[NR_LOOPS];
	const char *failure, *cut_short;
};

extern struct findings findings;

#define for_each_check(each) \
	for (const struct check *each = findings.checks; each < findings.checks + findings.nr_checks; each++)

/* catalogue.c */
const struct feature *first_feature(unsigned int set);
struct features names_of(unsigned int set);
unsigned int feature_bit(const char *name);
unsigned int default_features(void);
void choose_features(struct request *request, const struct features *names);
const struct test **choose_checks(const struct request *request);

/* findings.c */
void begin_findings(const struct request *request);
bool was_on(const char *feature);
void relay_events(int file);
void take_event(const struct event *event);
void tell(enum event_kind kind, unsigned int index, double first, double second, const char *text);
void tell_failure(const char *text);

/* progress.c, on stderr */
void hide_progress(void);
void show_step(const char *text);
void show_check(int pass, double share, const char *name);
void show_result(const char *word, const char *name);
void clear_progress(void);

/* conclusions.c */
enum outcome { ALL_PASSED, INCONCLUSIVE, SOME_FAILED };

/* @state is lazy, unproven, unchecked or unsupported. Only the first has no @reason. */
struct feature_result {
	const char *state, *reason;
	unsigned int passed_checks;
};

unsigned int count_checks(enum standing standing);
unsigned int count_passed_runs(void);
enum outcome conclude(const char **summary);
struct feature_result conclude_feature(int index);
unsigned int checked_features(void);
bool is_emulated(void);
bool shootdown_cost(double *nanoseconds);

/* report.c and json.c */
void print_findings(void);
void print_findings_as_json(void);

#endif /* CHECKER_FINDINGS_H */
