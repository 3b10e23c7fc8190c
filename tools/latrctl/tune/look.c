// SPDX-License-Identifier: GPL-2.0
/* Choose tune's candidates, by what the workload does on stock and what latr makes of that. */
#include <math.h>

#include "tune/tune.h"

#define THP		"/sys/kernel/mm/transparent_hugepage/enabled"
/* Fewer page faults than this, a second and in all, cannot add up to 1% of a CPU. */
#define MANY_FAULTS	5000
/* glibc then keeps what is freed, in blocks up to the largest that it can. */
#define THRESHOLDS	"glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=1073741824"

static const char *name_of(const struct trial *trial)
{
	if (trial->glibc_tunables)
		return strcmp(trial->glibc_tunables, THRESHOLDS) ? "stock, huge malloc" : "stock, glibc thresholds";
	return text_of("%s%s%s", trial->without_latr ? "stock" : join_features(&trial->features),
		       trial->policy && !strcmp(trial->policy, "always") ? ", always" : "",
		       trial->no_huge_pages ? ", no THP" : "");
}

struct experiment experiment_with(const struct tuning *tuning, struct trial trial)
{
	struct experiment ab = tuning->request;

	ab.trial = trial;
	ab.name = name_of(&trial);
	ab.pairs = 0;
	ab.time_limit = 0;
	prepare_experiment(&ab, tuning->lease);
	return ab;
}

bool run_for(struct tuning *tuning, struct experiment *ab, long pair, enum side side)
{
	if (!run_once(ab, tuning->lease, pair, side))
		tuning->interrupted_by = ab->interrupted_by;
	return !tuning->interrupted_by;
}

static double kernel_events(const char *name)
{
	return atof(read_field("/proc/vmstat", text_of("%s ", name)) ?: "0");
}

static bool huge_pages_are(const char *setting)
{
	return strstr(read_first_line(THP) ?: "", text_of("[%s]", setting));
}

static double run_seconds(const struct tuning *tuning)
{
	return tuning->request.period ?: tuning->request.metrics[TIME].samples[STOCK][0];
}

/* Whether a counter rose by more in the one run of @ab than it might on an idle machine. */
static bool rose(const struct tuning *tuning, const struct experiment *ab, const char *counter)
{
	return counter_rise(ab, counter) > STRAY_IPIS_PER_SECOND * fmax(1, run_seconds(tuning));
}

static const struct candidate *add_candidate(struct tuning *tuning, struct trial trial)
{
	struct experiment *race = &tuning->candidates[tuning->nr_candidates].race;

	*race = experiment_with(tuning, trial);
	race->confidence = RACE_CONFIDENCE;
	race->needs_no_projection = true;
	return &tuning->candidates[tuning->nr_candidates++];
}

/* One run. After an interruption there is none, and no counter has risen. */
static struct experiment look_at(struct tuning *tuning, struct trial trial)
{
	struct experiment ab = experiment_with(tuning, trial);

	ab.stage = "look";
	if (!tuning->interrupted_by)
		run_for(tuning, &ab, 0, LATR);
	return ab;
}

static struct trial with_feature(struct trial trial, const char *feature)
{
	add_feature(&trial.features, feature);
	return trial;
}

/* A look at @base with @feature, which is a candidate if @counter shows that it finds work. */
static struct experiment try_feature(struct tuning *tuning, const struct experiment *base, const char *feature,
				     const char *counter)
{
	struct features supported = supported_features();
	struct experiment ab;

	if (!has_feature(&supported, feature) || has_feature(&base->trial.features, feature))
		return *base;
	ab = look_at(tuning, with_feature(base->trial, feature));
	if (rose(tuning, &ab, counter))
		add_candidate(tuning, ab.trial);
	return ab;
}

/* While the operator has latr on, a lease can only add opt-in features to that. */
static struct trial least_trial(struct tuning *tuning)
{
	const struct target *target = &tuning->request.target;
	struct features supported = supported_features(), on = {};
	struct trial trial = { .policy = "auto" };
	struct scope scope = read_scope();

	for (const char **name = supported.at; name < supported.at + supported.count; name++) {
		if (!is_opt_in(*name) && has_feature(&scope.features, *name))
			add_feature(&on, *name);
		else if (!is_opt_in(*name))
			tuning->few_defaults = scope.features.count && scope.included.count;
	}
	trial.features = tuning->few_defaults ? on : (struct features){ 1, { "default" } };
	for (const char **name = supported.at; name < supported.at + supported.count; name++) {
		if (is_opt_in(*name) && find_cover(&scope.included, target) && opts_in(&scope, target, *name)) {
			notice("%s is on here already, so every candidate has it", *name);
			add_feature(&trial.features, *name);
		}
	}
	return trial;
}

static void look_at_latr(struct tuning *tuning, bool has_huge_pages)
{
	struct experiment least = look_at(tuning, least_trial(tuning)), richest = least;
	struct trial trial;

	if (rose(tuning, &least, "ipis_avoided") || rose(tuning, &least, "refilled"))
		tuning->least = add_candidate(tuning, least.trial);
	/* A purge that interrupts nobody shows only in the faults that follow it, and dontneed spares those too. */
	if (rose(tuning, &least, "kernel_madvise") || rose(tuning, &least, "refilled"))
		richest = try_feature(tuning, &least, "dontneed", "dontneed_zeroed");
	if (!rose(tuning, &least, "kernel_madvise") && !rose(tuning, &richest, "dontneed_zeroed"))
		richest = least;
	if (rose(tuning, &least, "refilled"))
		try_feature(tuning, &least, "prefault", "prefault_mapped");
	if (rose(tuning, &richest, "refilled") && rose(tuning, &richest, "dontneed_zeroed") &&
	    !has_feature(&least.trial.features, "dontneed"))
		try_feature(tuning, &richest, "prefault", "prefault_mapped");
	if (rose(tuning, &richest, "fallback_policy")) {
		trial = richest.trial;
		trial.policy = "always";
		add_candidate(tuning, trial);
	}
	tuning->too_large = rose(tuning, &richest, "fallback_too_large");
	tuning->huge_pages_hinder = has_huge_pages && rose(tuning, &richest, "fallback_page");
	if (tuning->huge_pages_hinder && !tuning->request.has_service) {
		richest.trial.no_huge_pages = true;
		add_candidate(tuning, richest.trial);
	}
}

/* These need no latr, so they go first, as the simplest. They cannot reach a process that is running already. */
static void add_other_cures(struct tuning *tuning, bool has_huge_pages)
{
	const char *libc_setting = getenv("GLIBC_TUNABLES") ?: "";

	if (tuning->faults_often && !strstr(libc_setting, "_threshold"))
		add_candidate(tuning, (struct trial){ .without_latr = true, .glibc_tunables = THRESHOLDS });
	if (tuning->faults_often && huge_pages_are("madvise"))
		add_candidate(tuning, (struct trial){ .without_latr = true, .glibc_tunables = "glibc.malloc.hugetlb=1" });
	if (has_huge_pages)
		add_candidate(tuning, (struct trial){ .without_latr = true, .no_huge_pages = true });
}

bool look(struct tuning *tuning)
{
	struct experiment *stock = &tuning->request;
	double faults, huge_faults, many;

	prepare_experiment(stock, tuning->lease);
	for (long pair = -(long)stock->warmups; pair < 0; pair++)
		if (!run_for(tuning, stock, pair, STOCK))
			return false;
	stock->stage = "look";
	faults = kernel_events("pgfault");
	huge_faults = kernel_events("thp_fault_alloc");
	if (!run_for(tuning, stock, 0, STOCK))
		return false;
	stock->stage = NULL;
	tuning->idle = stock->has_service && stock->metrics[CPU].samples[STOCK][0] <= IDLE_SHARE * run_seconds(tuning);
	if (tuning->idle)
		return true;
	faults = kernel_events("pgfault") - faults;
	huge_faults = huge_pages_are("always") ? kernel_events("thp_fault_alloc") - huge_faults : 0;
	many = MANY_FAULTS * fmax(1, run_seconds(tuning));
	tuning->faults_often = faults > many;

	/* A huge page takes as long to clear as 512 small ones. */
	if (!stock->has_service)
		add_other_cures(tuning, 512 * huge_faults > many);
	look_at_latr(tuning, huge_faults);
	return !tuning->interrupted_by;
}
