// SPDX-License-Identifier: GPL-2.0
/* latrctl ab: the options, and the order of the runs. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ab/ab.h"
#include "ab/experiment.h"
#include "ab/html.h"
#include "ab/measure.h"
#include "ab/output.h"
#include "ab/print.h"
#include "ab/statistics.h"
#include "ab/words.h"
#include "module/counters.h"
#include "module/lease.h"
#include "module/scope.h"
#include "module/target.h"
#include "trial/child.h"
#include "trial/trial.h"
#include "util/arguments.h"
#include "util/command.h"
#include "util/output.h"
#include "util/save.h"

#define MAX_RUNS	10000
#define DEFAULT_PERIOD	10
/* Attaching and detaching hooks sends IPIs of its own, some of them late. */
#define SETTLE_SECONDS	0.1

enum {
	RUNS = FIRST_OWN_OPTION, WARMUP, METRIC, CGROUP_OPTION, PID_OPTION, SYSTEM, PERIOD,
	CONFIDENCE, THRESHOLD, HTML,
};

static const struct option names[] = {
	{ "runs", required_argument, NULL, RUNS },
	{ "warmup", required_argument, NULL, WARMUP },
	{ "metric", required_argument, NULL, METRIC },
	{ "cgroup", required_argument, NULL, CGROUP_OPTION },
	{ "pid", required_argument, NULL, PID_OPTION },
	{ "system", no_argument, NULL, SYSTEM },
	{ "period", required_argument, NULL, PERIOD },
	{ "confidence", required_argument, NULL, CONFIDENCE },
	{ "threshold", required_argument, NULL, THRESHOLD },
	{ "json", no_argument, NULL, 'j' },
	{ "html", required_argument, NULL, HTML },
	{ "features", required_argument, NULL, TRIAL_FEATURES },
	{ "recycle", required_argument, NULL, TRIAL_RECYCLE },
	{ "malloc", no_argument, NULL, TRIAL_MALLOC },
	{}
};

static double parse_percent(const char *option, const char *text, double min, double max)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || (*end && strcmp(end, "%")) || !(value >= min && value <= max))
		die(EXIT_USAGE, "%s takes a percentage from %g to %g, not '%s'", option, min, max, text);
	return value;
}

static void choose_service(struct experiment *ab, struct target service)
{
	if (ab->has_service)
		die(EXIT_USAGE, "ab takes only one --cgroup, --pid or --system");
	ab->has_service = true;
	ab->target = service;
}

static void take_option(struct experiment *ab, int option)
{
	switch (option) {
	case RUNS:
		ab->runs = parse_count("--runs", optarg, 2);
		break;
	case WARMUP:
		ab->warmups = parse_count("--warmup", optarg, 0);
		break;
	case METRIC:
		ab->pattern = optarg;
		break;
	case CGROUP_OPTION:
		choose_service(ab, parse_cgroup(optarg));
		break;
	case PID_OPTION:
		choose_service(ab, parse_pid(optarg));
		break;
	case SYSTEM:
		choose_service(ab, (struct target){ WHOLE_SYSTEM });
		break;
	case PERIOD:
		ab->period = parse_seconds("the period", optarg);
		break;
	case CONFIDENCE:
		ab->confidence = parse_percent("--confidence", optarg, 50, 99.99);
		break;
	case THRESHOLD:
		ab->threshold = parse_percent("--threshold", optarg, 0, 100);
		break;
	default:
		take_trial_option(&ab->trial, option, optarg);
	}
}

static void check_options(struct experiment *ab)
{
	if (!ab->command && !ab->has_service)
		die(EXIT_USAGE, "ab needs a command after --, or a service by --cgroup, --pid or --system");
	if (ab->command && ab->period)
		die(EXIT_USAGE, "each run lasts as long as the command; give --period or a command, not both");
	if (ab->pattern && !ab->command)
		die(EXIT_USAGE, "--metric needs a command that prints it, such as a load generator");
	if (ab->has_service && (ab->trial.malloc || ab->trial.recycle_paths))
		die(EXIT_USAGE, "--malloc and --recycle cannot preload a library into a running service");
	if (ab->runs > MAX_RUNS || ab->warmups > MAX_RUNS)
		die(EXIT_USAGE, "--runs and --warmup take at most %d", MAX_RUNS);
	if (!ab->command && !ab->period)
		ab->period = DEFAULT_PERIOD;
	if (ab->pattern)
		compile_pattern(ab);
}

static void prepare_metrics(struct experiment *ab)
{
	static const struct metric all[NR_METRICS] = {
		[OUTPUT] = { "metric", "metric", "" },
		[TIME] = { "time", "time", "s" },
		[CPU] = { "cpu", "CPU time", "s" },
		[IPIS] = { "ipis", "IPIs", "", .is_count = true },
		[SHOOTDOWNS] = { "shootdowns", "shootdowns", "", .is_count = true },
		[PEAK_RSS] = { "peak_rss", "peak RSS", "bytes" },
	};

	for (int id = 0; id < NR_METRICS; id++) {
		ab->metrics[id] = all[id];
		if ((id == OUTPUT && !ab->pattern) || (id == TIME && !ab->command))
			continue;
		for (int side = 0; side < NR_SIDES; side++)
			ab->metrics[id].samples[side] = must(calloc(ab->runs, sizeof(double)));
	}
}

/* The stock side excludes the target, in case someone else has latr on for it. */
static void switch_to(const struct experiment *ab, int lease, enum side side)
{
	struct scope scope = {};
	const char *refusal;

	if (side == LATR)
		scope = trial_scope(&ab->trial, &ab->target);
	else
		add_target(&scope.excluded, &ab->target);
	refusal = write_lease(lease, &scope);
	if (refusal)
		die(EXIT_FAILED, "cannot switch latr %s: %s", side == LATR ? "on" : "off", refusal);
}

/* A run counts only if it had the side that we asked for, and the same as all before it. */
static void check_side(struct experiment *ab, int lease, enum side side)
{
	const char *trouble = lease_trouble(lease);
	const struct target *exclusion;
	struct features on;
	struct scope scope;

	if (trouble)
		die(EXIT_FAILED, "the comparison is void: %s", trouble);
	scope = read_scope();
	exclusion = find_cover(&scope.excluded, &ab->target);
	if (exclusion)
		die(EXIT_FAILED, "there is nothing to compare, because %s is excluded from latr",
		    describe_target(exclusion));

	on = features_in_state("on");
	if (side == LATR && !ab->features[side])
		warn_of_other_features(&ab->trial);
	ab->features[side] = ab->features[side] ?: join_features(&on);
	if (strcmp(ab->features[side], join_features(&on)) || (side == LATR && !on.count))
		die(EXIT_FAILED, "the comparison is void: someone else switched latr's features meanwhile");
}

static void show_progress(const struct experiment *ab, long pair, enum side side,
			  const double values[NR_METRICS])
{
	const char *metric = ab->pattern ? text_of(", metric %.10g%s", values[OUTPUT],
						   ab->metrics[OUTPUT].unit) : "";

	notice("%s %ld/%lu, %-5s  %.3f s, %.0f IPIs%s", pair < 0 ? "warm-up" : "run",
	       pair < 0 ? pair + (long)ab->warmups + 1 : pair + 1, pair < 0 ? ab->warmups : ab->runs,
	       side_names[side], values[TIME], values[IPIS], metric);
}

/* A negative @pair is a warm-up. Returns false if we were interrupted. */
static bool run_once(struct experiment *ab, int lease, long pair, enum side side)
{
	struct counter *counters = lease >= 0 && side == LATR && pair >= 0 ? list_counters() : NULL;
	double values[NR_METRICS] = {};

	if (lease >= 0)
		check_side(ab, lease, side);
	if (counters)
		sample_counters(counters);
	if (!measure(ab, side, values))
		return false;
	if (lease >= 0)
		check_side(ab, lease, side);
	if (counters)
		sample_counters(counters);

	for (size_t i = 0; counters && counters[i].name; i++)
		ab->counters[i].total += is_gauge(counters[i].name) ? 0 : counters[i].shown;
	for (int id = 0; id < NR_METRICS && pair >= 0; id++)
		if (ab->metrics[id].samples[side])
			ab->metrics[id].samples[side][pair] = values[id];
	show_progress(ab, pair, side, values);
	return true;
}

static void run_all(struct experiment *ab, int lease)
{
	enum side current = NR_SIDES;

	for (long pair = -(long)ab->warmups; pair < (long)ab->runs; pair++) {
		for (int turn = 0; turn < NR_SIDES; turn++) {
			enum side side = side_at(pair, turn);

			if (lease >= 0 && side != current)
				switch_to(ab, lease, side);
			current = side;
			if (!settle(ab, lease >= 0 ? SETTLE_SECONDS : 0) || !run_once(ab, lease, pair, side))
				return;
		}
		ab->pairs += pair >= 0;
	}
}

static void conduct(struct experiment *ab)
{
	int lease;

	find_libraries(&ab->trial);
	lease = open_trial_lease(&ab->trial, "switch latr on and off");
	require_target(&ab->target);
	ab->subject = describe_subject(ab);
	ab->counters = lease >= 0 ? list_counters() : NULL;
	prepare_metrics(ab);
	if (ab->period)
		notice("this takes at least %.0f s", 2 * (ab->runs + ab->warmups) * ab->period);

	watch_interruptions();
	run_all(ab, lease);
	if (lease >= 0)
		close(lease);
	if (ab->interrupted_by)
		notice("interrupted after %lu of %lu pairs of runs; latr is as it was before", ab->pairs,
		       ab->runs);
}

static int compare_sides(int argc, char **argv)
{
	struct experiment ab = {
		.target = { PROCESS, .pid = getpid() },
		.runs = 10, .warmups = 1, .confidence = 99, .threshold = 1,
	};
	const char *html = NULL;
	bool json = false;
	int option;

	while ((option = next_option(argc, argv, "+j", names)) != -1) {
		if (option == 'j')
			json = true;
		else if (option == HTML)
			html = optarg;
		else
			take_option(&ab, option);
	}
	ab.command = optind < argc ? argv + optind : NULL;
	check_options(&ab);
	if (html)
		require_writable(html);

	conduct(&ab);
	if (ab.pairs >= 2) {
		analyse(&ab);
		(json ? print_ab_json : print_ab_table)(&ab);
		fflush(stdout);
		if (html) {
			save_file(html, html_report(&ab));
			notice("the report is in %s", html);
		}
	}
	if (ab.interrupted_by)
		die_of(ab.interrupted_by);
	return EXIT_OK;
}

const struct command ab_command = {
	.name = "ab",
	.run = compare_sides,
	.arguments = "[OPTIONS] [-- COMMAND [ARGUMENT...]]",
	.summary = "Compare a command or a running service under stock and latr",
	.details =
	"  --runs N           Measured runs of each side; default 10\n"
	"  --warmup N         Unmeasured runs of each side before them; default 1\n"
	"  --metric REGEX     Also compare a number in the command's output: the one in\n"
	"                     parentheses, or else the one after the match\n"
	"  --confidence PCT   Of each interval; default 99\n"
	"  --threshold PCT    A smaller change is negligible; default 1\n"
	"  -j, --json         Print JSON instead of a table\n"
	"  --html FILE        Also write a report with plots\n"
	TRIAL_HELP
	"\n"
	"To switch latr for something that is running already:\n"
	"  --cgroup PATH, --pid PID, --system\n"
	"                     The service. A COMMAND is then its load generator\n"
	"  --period SECONDS   With no COMMAND, the length of each run; default 10\n"
	"\n"
	"Examples:\n"
	"  latrctl ab --html report.html -- pbzip2 -kf big.tar\n"
	"  latrctl ab --cgroup /system.slice/apache2.service --metric Requests/sec \\\n"
	"      -- wrk -d 10 http://localhost/\n",
};
