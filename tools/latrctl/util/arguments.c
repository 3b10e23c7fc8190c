// SPDX-License-Identifier: GPL-2.0
/* Arguments that several commands take. A bad one ends the program. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "util/arguments.h"
#include "util/command.h"
#include "util/output.h"

void no_more_arguments(int argc, char **argv)
{
	if (optind < argc)
		die(EXIT_USAGE, "unexpected argument '%s'", argv[optind]);
}

/* For a command whose only argument is --json. Returns whether it was given. */
bool parse_json_only(int argc, char **argv)
{
	static const struct option names[] = { { "json", no_argument, NULL, 'j' }, {} };
	bool json = false;

	while (next_option(argc, argv, "j", names) != -1)
		json = true;
	no_more_arguments(argc, argv);
	return json;
}

void parse_nothing(int argc, char **argv)
{
	next_option(argc, argv, "", NULL);
	no_more_arguments(argc, argv);
}

/* @what names the value in the complaint, such as "the interval". */
double parse_seconds(const char *what, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.01 && seconds <= 86400))
		die(EXIT_USAGE, "%s must be from 0.01 to 86400 seconds, not '%s'", what, text);
	return seconds;
}

unsigned long parse_count(const char *what, const char *text, unsigned long least)
{
	unsigned long count;
	char *end;

	errno = 0;
	count = strtoul(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || count < least)
		die(EXIT_USAGE, "%s must be a whole number from %lu up, not '%s'", what, least, text);
	return count;
}

const struct option pace_options[] = {
	{ "json", no_argument, NULL, 'j' },
	{ "interval", required_argument, NULL, 'i' },
	{ "count", required_argument, NULL, 'c' },
	{}
};

/* @option is one of those. */
void take_pace_option(struct pace *pace, int option, const char *value)
{
	if (option == 'j')
		pace->json = true;
	else if (option == 'i')
		pace->interval = parse_seconds("the interval", value);
	else
		pace->count = parse_count("the count", value, 1);
}

/* [INTERVAL [COUNT]], after the options. */
void take_pace_arguments(struct pace *pace, int argc, char **argv)
{
	if (optind < argc && !pace->interval)
		take_pace_option(pace, 'i', argv[optind++]);
	if (optind < argc && !pace->count)
		take_pace_option(pace, 'c', argv[optind++]);
	no_more_arguments(argc, argv);
}
