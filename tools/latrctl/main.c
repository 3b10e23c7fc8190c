// SPDX-License-Identifier: GPL-2.0
/* The command line: check all of it, then run one command. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "latrctl.h"

static const char help[] =
	"Usage: latrctl [COMMAND] [OPTIONS]\n"
	"Control and inspect latr, which defers TLB shootdowns.\n"
	"\n"
	"Commands:\n"
	"  status [--json]   Show what is on, and why a feature is unsupported (default)\n"
	"  enable            Switch on every supported feature, for the whole system\n"
	"  disable           Finish all deferred work and remove every hook\n"
	"  stats [--json] [INTERVAL [COUNT]]\n"
	"                    Show the counters since load, or for each interval\n"
	"  rings             Show each CPU's pending states\n"
	"\n"
	"Options:\n"
	"  -j, --json              Print one JSON object per report\n"
	"  -i, --interval SECONDS  The same as INTERVAL\n"
	"  -c, --count REPORTS     The same as COUNT: stop after this many intervals\n"
	"  -h, --help              Show this help\n"
	"  -V, --version           Show latrctl's version\n"
	"\n"
	"Exit status: 0 done, 1 failed or refused, 2 bad usage, 3 module not loaded,\n"
	"4 not root.\n";

static const struct command {
	const char *name;
	void (*run)(const struct options *options);
	bool takes_json;
	bool takes_interval;
} commands[] = {
	{ "status", show_status, true, false },
	{ "enable", enable, false, false },
	{ "disable", disable, false, false },
	{ "stats", show_stats, true, true },
	{ "rings", show_rings, false, false },
};

static const struct option long_options[] = {
	{ "json", no_argument, NULL, 'j' },
	{ "interval", required_argument, NULL, 'i' },
	{ "count", required_argument, NULL, 'c' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{}
};

static double parse_interval(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.01 && seconds <= 86400))
		die(EXIT_USAGE, "the interval must be from 0.01 to 86400 seconds, not '%s'", text);
	return seconds;
}

static unsigned long parse_count(const char *text)
{
	unsigned long count;
	char *end;

	errno = 0;
	count = strtoul(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || !count)
		die(EXIT_USAGE, "the count must be a whole number from 1 up, not '%s'", text);
	return count;
}

static void print_and_exit(const char *text)
{
	fputs(text, stdout);
	flush_output();
	exit(EXIT_OK);
}

static void parse_options(int argc, char **argv, struct options *options)
{
	int option;

	while ((option = getopt_long(argc, argv, ":ji:c:hV", long_options, NULL)) != -1) {
		switch (option) {
		case 'j':
			options->json = true;
			break;
		case 'i':
			options->interval = parse_interval(optarg);
			break;
		case 'c':
			options->count = parse_count(optarg);
			break;
		case 'h':
			print_and_exit(help);
			break;
		case 'V':
			print_and_exit("latrctl " VERSION "\n");
			break;
		case ':':
			die(EXIT_USAGE, "%s needs a value", argv[optind - 1]);
		default:
			if (optopt && strncmp(argv[optind - 1], "--", 2))
				die(EXIT_USAGE, "unknown option '-%c'", optopt);
			die(EXIT_USAGE, "unknown option '%s'", argv[optind - 1]);
		}
	}
}

static const struct command *find_command(const char *name)
{
	if (!strcmp(name, "help"))
		print_and_exit(help);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name))
			return &commands[i];
	die(EXIT_USAGE, "unknown command '%s'", name);
}

int main(int argc, char **argv)
{
	const struct command *command;
	struct options options = {};

	parse_options(argc, argv, &options);
	command = find_command(optind < argc ? argv[optind++] : "status");

	if (command->takes_interval && optind < argc && !options.interval)
		options.interval = parse_interval(argv[optind++]);
	if (command->takes_interval && optind < argc && !options.count)
		options.count = parse_count(argv[optind++]);
	if (optind < argc)
		die(EXIT_USAGE, "unexpected argument '%s'", argv[optind]);
	if (options.json && !command->takes_json)
		die(EXIT_USAGE, "%s has no --json", command->name);
	if ((options.interval || options.count) && !command->takes_interval)
		die(EXIT_USAGE, "%s takes no interval or count", command->name);
	if (options.count && !options.interval)
		die(EXIT_USAGE, "a count needs an interval");

	require_module();
	command->run(&options);
	flush_output();
	return EXIT_OK;
}
