/* SPDX-License-Identifier: GPL-2.0 */
/* Arguments that several commands take. A bad one ends the program. */
#ifndef LATRCTL_UTIL_ARGUMENTS_H
#define LATRCTL_UTIL_ARGUMENTS_H

#include <getopt.h>
#include <stdbool.h>

/* How often to report, and how. A number that was not given is 0. */
struct pace {
	double interval;	/* seconds */
	unsigned long count;
	bool json;
};

#define PACE_LETTERS "ji:c:"

extern const struct option pace_options[];
void take_pace_option(struct pace *pace, int option, const char *value);
void take_pace_arguments(struct pace *pace, int argc, char **argv);
void no_more_arguments(int argc, char **argv);
bool parse_json_only(int argc, char **argv);
void parse_nothing(int argc, char **argv);
double parse_seconds(const char *what, const char *text);
unsigned long parse_count(const char *what, const char *text, unsigned long least);

#endif /* LATRCTL_UTIL_ARGUMENTS_H */
