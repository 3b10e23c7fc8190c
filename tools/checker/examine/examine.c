// SPDX-License-Identifier: GPL-2.0
/*
 * One whole run: probe for stale TLB entries, make passes over the checks, and time the loops.
 *
 * The first pass runs every check. Later ones repeat them until the time is up, since most faults
 * would be races. The run stops at the first failure, as a faulty module could damage memory that
 * is not ours.
 */
#include <math.h>

#include "examine/examine.h"

/* How often a check may run in a row without meeting its race. */
#define MOST_TRIES	8
/* A check that needs a disk, swap or a cgroup is felt by others, and so is repeated less. */
#define HEAVY_PASSES	3

static bool stopped;

static bool goes_on(void)
{
	return !stopped && !findings.cut_short;
}

static void fail(const char *text)
{
	tell_failure(text);
	stopped = true;
}

/* Whatever the worker says, a complaint of the kernel's meanwhile breaks it. */
static struct work work_on(const char *name)
{
	struct work work = run_worker(name);
	const char *complaint = new_complaint();

	if (complaint)
		fail(complaint);
	else if (work.verdict == BROKEN)
		fail(findings.running ? work.text : text_of("%s: %s", name, work.text));
	else if (work.timed_out)
		tell(RUN_CUT_SHORT, 0, 0, 0,
		     text_of("%s ran out of time; try again when the machine is less busy", name));
	return work;
}

static void run_probe(const char *name, enum event_kind kind, int index)
{
	double first, second;
	struct work work;

	if (!goes_on())
		return;
	work = work_on(name);
	if (work.verdict == PASSED && sscanf(work.text, "%lf %lf", &first, &second) == 2)
		tell(kind, index, first, second, "");
	else if (goes_on())
		tell(RUN_CUT_SHORT, 0, 0, 0, text_of("%s: %s", name, work.text));
}

static const char *why_not(const struct test *test)
{
	const struct feature *lacking = first_feature(features_needed(test) & findings.unsupported);

	return lacking ? text_of("%s is unsupported", lacking->name) : why_site_lacks(test->needs);
}

static void run_check(unsigned int index, int pass, double share)
{
	static const enum standing standings[] = {
		[PASSED] = HELD, [BROKEN] = FAILED, [NOT_SHOWN] = UNPROVEN, [SKIPPED] = WAS_SKIPPED,
	};
	const struct check *check = &findings.checks[index];
	int tries = check->standing == HELD ? 1 : MOST_TRIES;
	const char *obstacle = why_not(check->test);
	struct work work;

	if (obstacle) {
		tell(CHECK_ENDED, index, WAS_SKIPPED, 0, obstacle);
		return;
	}
	do {
		tell(CHECK_BEGUN, index, pass, share, "");
		use_test_settings();
		work = work_on(check->test->name);
	} while (--tries && work.verdict == NOT_SHOWN && !work.timed_out && goes_on());
	/* A check that was interrupted keeps the standing that it had. */
	tell(CHECK_ENDED, index, goes_on() || work.timed_out ? standings[work.verdict] : NOT_RUN, 0,
	     work.text);
}

static bool is_due(const struct check *check, int pass)
{
	return check->standing != WAS_SKIPPED && (check->test->needs == NOTHING || pass <= HEAVY_PASSES);
}

static void run_passes(double seconds)
{
	double start = seconds_now();
	bool any = true;

	for (int pass = 1; any; pass++) {
		any = false;
		for (unsigned int i = 0; i < findings.nr_checks && goes_on(); i++) {
			double share = (seconds_now() - start) / seconds;

			if (pass == 1)
				share = fmin(share, (double)i / findings.nr_checks);
			if (share >= 1)
				return;
			if (is_due(&findings.checks[i], pass)) {
				run_check(i, pass, share);
				any = true;
			}
		}
	}
}

/* Nobody else is lazy, so the rise of a counter is ours. */
static void run_checks(double seconds)
{
	unsigned long long before[NR_FEATURES];

	for (int i = 0; i < NR_FEATURES; i++)
		before[i] = sysfs_number("stats", known_features[i].lazy);
	run_passes(seconds);
	for (int i = 0; i < NR_FEATURES && module_loaded(); i++)
		tell(FEATURE_COUNTED, i, sysfs_number("stats", known_features[i].lazy) - before[i], 0, "");
}

/* latr's side has the settings that programs would get here. The stock side has no hooks. */
static void time_loops(void)
{
	if (!goes_on())
		return;
	show_step("timing the loops under latr");
	use_own_settings();
	if (was_on("munmap"))
		run_probe(MUNMAP_LOOP, LOOP_TIMED, MUNMAP_LATR);
	if (was_on("dontneed"))
		run_probe(PURGE_LOOP, LOOP_TIMED, PURGE_LATR);
	show_step("timing the loops on the stock kernel");
	switch_off();
	run_probe(MUNMAP_LOOP, LOOP_TIMED, MUNMAP_STOCK);
	run_probe(PURGE_LOOP, LOOP_TIMED, PURGE_STOCK);
	run_probe(LONE_PURGE_LOOP, LOOP_TIMED, PURGE_ALONE);
}

static void tell_of_unsupported_features(void)
{
	for (int i = 0; i < NR_FEATURES; i++) {
		const char *name = known_features[i].name;

		if (!strcmp(sysfs_read("features/%s/state", name).text, "unsupported"))
			tell(FEATURE_UNSUPPORTED, i, 0, 0, sysfs_read("features/%s/reason", name).text);
	}
}

/* As for `latrctl enable`, "default" may lack some features, but one that is named must be there. */
static struct features features_to_switch_on(void)
{
	const struct feature *refused = first_feature(findings.named & findings.unsupported);
	unsigned int supported = findings.asked & ~findings.unsupported;

	if (refused)
		die(EXIT_FAILED, "cannot verify %s, which is unsupported here: %s", refused->name,
		    findings.features[refused - known_features].refusal);
	if (!supported)
		die(EXIT_FAILED, "latr cannot be switched on: %s",
		    findings.features[first_feature(findings.asked) - known_features].refusal);
	return names_of(supported);
}

/* Fills in the findings, and leaves the machine as it was. Returns the signal that ended it, or 0. */
int examine(const struct request *request)
{
	struct features features;

	claim_latr();
	tell_of_unsupported_features();
	features = features_to_switch_on();
	survey_site(request);
	tell(CPUS_CHOSEN, 0, site.cpus[BODY_CPU], site.cpus[PEER_CPU], "");
	tell_of_machine();
	watch_kernel_log();
	prepare_for_workers();
	begin_session(&features);
	show_step("latr is on for the checks alone");
	use_test_settings();
	run_probe(was_on("munmap") ? UNMAPPED_PROBE : AGED_PROBE, STALE_PROBED, 0);
	run_checks(request->seconds);
	time_loops();
	end_session();
	return ending_signal;
}
