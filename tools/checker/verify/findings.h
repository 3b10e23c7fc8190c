/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a run of verify has found out. Findings change only through events. A guest sends its
 * events to the host as they happen, so the host can name the check during which the guest died.
 */
#ifndef CHECKER_FINDINGS_H
#define CHECKER_FINDINGS_H

#include <stdbool.h>

#include "harness/test.h"
#include "verify/catalogue.h"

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

void begin_findings(const struct request *request);
bool was_on(int feature);
void relay_events(int file);
void take_event(const struct event *event);
void tell(enum event_kind kind, unsigned int index, double first, double second, const char *text);
void tell_failure(const char *text);

#endif /* CHECKER_FINDINGS_H */
