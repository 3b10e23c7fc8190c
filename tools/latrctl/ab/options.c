// SPDX-License-Identifier: GPL-2.0
/* The command line of latrctl ab and tune. A mistake ends the program. */
#include <math.h>

#include "ab/ab.h"

#define DEFAULT_PERIOD	10
#define DEFAULT_LIMIT	600
#define DEFAULT_MARGIN	5
#define LONGEST_NAME	20

enum {
	RUNS = FIRST_OWN_OPTION, WARMUP, METRIC, CGROUP_OPTION, PID_OPTION, SYSTEM, PERIOD,
	CONFIDENCE, THRESHOLD, MARGIN, HTML, NAME, BETTER_OPTION, UNIT, UNTIL_DECIDED,
	FAIL_ON_REGRESSION, TIME_LIMIT,
};

#define SHARED_OPTIONS \
	{ "runs", required_argument, NULL, RUNS }, \
	{ "warmup", required_argument, NULL, WARMUP }, \
	{ "metric", required_argument, NULL, METRIC }, \
	{ "name", required_argument, NULL, NAME }, \
	{ "better", required_argument, NULL, BETTER_OPTION }, \
	{ "unit", required_argument, NULL, UNIT }, \
	{ "cgroup", required_argument, NULL, CGROUP_OPTION }, \
	{ "pid", required_argument, NULL, PID_OPTION }, \
	{ "system", no_argument, NULL, SYSTEM }, \
	{ "period", required_argument, NULL, PERIOD }, \
	{ "confidence", required_argument, NULL, CONFIDENCE }, \
	{ "threshold", required_argument, NULL, THRESHOLD }, \
	{ "margin", required_argument, NULL, MARGIN }, \
	{ "json", no_argument, NULL, 'j' }, \
	{ "html", required_argument, NULL, HTML }

static const struct option ab_options[] = {
	SHARED_OPTIONS,
	{ "until-decided", required_argument, NULL, UNTIL_DECIDED },
	{ "fail-on-regression", no_argument, NULL, FAIL_ON_REGRESSION },
	TRIAL_OPTIONS,
	{}
};

static const struct option tune_options[] = { SHARED_OPTIONS, { "time-limit", required_argument, NULL, TIME_LIMIT }, {} };

/* "ab" or "tune". */
static const char *command;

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
		die(EXIT_USAGE, "%s takes only one --cgroup, --pid or --system", command);
	ab->has_service = true;
	ab->target = service;
}

static void add_output(struct experiment *ab, const char *pattern)
{
	struct metric *metric = &ab->metrics[ab->nr_outputs++];

	if (ab->nr_outputs > MAX_OUTPUTS)
		die(EXIT_USAGE, "%s takes at most %d of --metric", command, MAX_OUTPUTS);
	metric->key = ab->nr_outputs == 1 ? "metric" : text_of("metric%d", ab->nr_outputs);
	metric->label = metric->key;
	metric->pattern = pattern;
	metric->is_goal = true;
	compile_pattern(metric);
}

/* --name, --better and --unit describe the --metric before them. */
static void describe_output(struct experiment *ab, int option, const char *value)
{
	const char *word = option == NAME ? "--name" : option == UNIT ? "--unit" : "--better";
	struct metric *metric;

	if (!ab->nr_outputs)
		die(EXIT_USAGE, "%s describes a --metric, and must follow it", word);
	metric = &ab->metrics[ab->nr_outputs - 1];
	if (option == NAME ? metric->label != metric->key : option == UNIT ? !!metric->unit : metric->better)
		die(EXIT_USAGE, "--metric '%s' has its %s already; put each after its own --metric",
		    metric->pattern, word);

	if (option == NAME) {
		if (!*value || characters(value) > LONGEST_NAME)
			die(EXIT_USAGE, "--name takes 1 to %d characters, not '%s'", LONGEST_NAME, value);
		metric->label = value;
	} else if (option == UNIT) {
		if (!seconds_in(value))
			die(EXIT_USAGE, "--unit takes ns, us, ms or s, not '%s'", value);
		metric->unit = value;
		metric->converts_times = true;
	} else {
		if (strcasecmp(value, "higher") && strcasecmp(value, "lower"))
			die(EXIT_USAGE, "--better takes higher or lower, not '%s'", value);
		metric->better = strcasecmp(value, "lower") ? HIGHER : LOWER;
	}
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
		add_output(ab, optarg);
		break;
	case NAME:
	case BETTER_OPTION:
	case UNIT:
		describe_output(ab, option, optarg);
		break;
	case UNTIL_DECIDED:
		ab->time_limit = parse_seconds("the limit of --until-decided", optarg);
		break;
	case TIME_LIMIT:
		ab->time_limit = parse_seconds("the time limit", optarg);
		break;
	case FAIL_ON_REGRESSION:
		ab->fail_on_regression = true;
		break;
	case CGROUP_OPTION:
		choose_service(ab, parse_cgroup(optarg));
		break;
	case PID_OPTION:
		choose_service(ab, parse_pid(optarg));
		break;
	case SYSTEM:
		choose_service(ab, whole_system);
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
	case MARGIN:
		ab->margin = parse_percent("--margin", optarg, 0.01, 100);
		break;
	case HTML:
		ab->html = optarg;
		break;
	case 'j':
		ab->json = true;
		break;
	default:
		take_trial_option(&ab->trial, option, optarg);
	}
}

static void check_options(struct experiment *ab)
{
	if (!ab->command && !ab->has_service)
		die(EXIT_USAGE, "%s needs a command after --, or a service by --cgroup, --pid or --system", command);
	if (ab->command && ab->period)
		die(EXIT_USAGE, "each run lasts as long as the command; give --period or a command, not both");
	if (ab->nr_outputs && !ab->command)
		die(EXIT_USAGE, "--metric needs a command that prints it, such as a load generator");
	if (ab->has_service && (ab->trial.malloc || ab->trial.recycle_paths))
		die(EXIT_USAGE, "--malloc and --recycle cannot preload a library into a running service");
	if (ab->runs > MAX_RUNS || ab->warmups > MAX_RUNS)
		die(EXIT_USAGE, "--runs and --warmup take at most %d", MAX_RUNS);
	if (!ab->command && !ab->period)
		ab->period = DEFAULT_PERIOD;
	if (!ab->margin)
		ab->margin = fmax(DEFAULT_MARGIN, ab->threshold);
	if (ab->margin < ab->threshold)
		die(EXIT_USAGE, "--margin cannot be under --threshold, which is %g; lower that too",
		    ab->threshold);
}

static void add_standard_metrics(struct experiment *ab)
{
	struct metric *all = ab->metrics;

	all[CPU] = (struct metric){ .key = "cpu", .label = "CPU time", .unit = "s" };
	all[IPIS] = (struct metric){ .key = "ipis", .label = "IPIs", .unit = "", .is_count = true };
	all[SHOOTDOWNS] = all[IPIS];
	all[SHOOTDOWNS].key = all[SHOOTDOWNS].label = "shootdowns";
	all[PEAK_RSS] = (struct metric){ .key = "peak_rss", .label = "peak RSS", .unit = "bytes" };
	if (ab->command)
		all[TIME] = (struct metric){ .key = "time", .label = "time", .unit = "s" };

	/* Fixed periods all take the same time, so what the service spends in them is the goal. */
	all[ab->command ? TIME : CPU].is_goal = true;
	all[ab->command ? TIME : CPU].better = LOWER;
}

/* @judge is what needs to know which way each is better, or NULL. */
static void check_metrics(const struct experiment *ab, const char *judge)
{
	const struct metric *all = ab->metrics;

	for (int id = 0; id < ab->nr_outputs; id++) {
		if (judge && !all[id].better)
			die(EXIT_USAGE, "%s needs `--better higher` or `--better lower` after --metric '%s'",
			    judge, all[id].pattern);
		for (int other = id + 1; other < NR_METRICS; other++)
			if (all[other].key && !strcmp(all[id].label, all[other].label))
				die(EXIT_USAGE, "two metrics are named '%s'; choose another --name",
				    all[id].label);
	}
}

void parse_experiment(struct experiment *ab, int argc, char **argv)
{
	bool tunes = !strcmp(argv[0], "tune");
	int option;

	command = argv[0];
	*ab = (struct experiment){
		.target = { PROCESS, .pid = getpid() },
		.runs = 10, .warmups = 1, .confidence = 99, .threshold = 1, .time_limit = tunes ? DEFAULT_LIMIT : 0,
	};
	while ((option = next_option(argc, argv, "+j", tunes ? tune_options : ab_options)) != -1)
		take_option(ab, option);
	ab->command = optind < argc ? argv + optind : NULL;
	check_options(ab);
	add_standard_metrics(ab);
	check_metrics(ab, tunes ? command : ab->fail_on_regression ? "--fail-on-regression" : NULL);
}
