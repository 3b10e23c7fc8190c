// SPDX-License-Identifier: GPL-2.0
/* latrctl status, enable and disable. */
#include <stdio.h>
#include <string.h>

#include "latrctl.h"

static const char *const settings[] = { "budget_kb", "deadline_ms", "dontneed_max_kb" };

static void print_status_json(void)
{
	char **first = sysfs_list("features");

	fputs("{\"version\": ", stdout);
	print_json_string(sysfs_read("version").text);
	printf(", \"enabled\": %s", sysfs_number(".", "enabled") ? "true" : "false");
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		printf(", \"%s\": %llu", settings[i], sysfs_number(".", settings[i]));
	fputs(", \"features\": {", stdout);
	for (char **name = first; *name; name++) {
		printf("%s\"%s\": {\"state\": ", name == first ? "" : ", ", *name);
		print_json_string(sysfs_read("features/%s/state", *name).text);
		fputs(", \"reason\": ", stdout);
		print_json_string(sysfs_read("features/%s/reason", *name).text);
		putchar('}');
	}
	puts("}}");
}

static void print_features(void)
{
	for (char **name = sysfs_list("features"); *name; name++) {
		struct value reason = sysfs_read("features/%s/reason", *name);

		printf("  %-10s %s%s%s\n", *name, sysfs_read("features/%s/state", *name).text,
		       reason.text[0] ? ": " : "", reason.text);
	}
}

static void print_status(void)
{
	printf("latr %s is %s\n", sysfs_read("version").text,
	       sysfs_number(".", "enabled") ? "enabled" : "disabled");
	print_features();
	printf("held:     %llu KiB in %llu states (budget %llu KiB per CPU, deadline %llu ms)\n",
	       sysfs_number("stats", "held_bytes") / 1024, sysfs_number("stats", "pending_states"),
	       sysfs_number(".", "budget_kb"), sysfs_number(".", "deadline_ms"));
	printf("retained: %llu KiB (purges of up to %llu KiB)\n",
	       sysfs_number("stats", "retained_bytes") / 1024, sysfs_number(".", "dontneed_max_kb"));
	printf("IPIs:     %llu avoided and %llu sent since load\n",
	       sysfs_number("stats", "ipis_avoided"), sysfs_number("stats", "ipis_sent"));
}

static int show_status(int argc, char **argv)
{
	bool json = parse_json_only(argc, argv);

	require_module();
	if (json)
		print_status_json();
	else
		print_status();
	return EXIT_OK;
}

static int enable(int argc, char **argv)
{
	parse_nothing(argc, argv);
	sysfs_write("enabled", "1", "enable latr");
	puts("latr is enabled");
	print_features();
	return EXIT_OK;
}

static int disable(int argc, char **argv)
{
	parse_nothing(argc, argv);
	sysfs_write("enabled", "0", "disable latr");
	puts("latr is disabled");
	return EXIT_OK;
}

COMMAND(status, .rank = 0, .run = show_status, .arguments = "[--json]",
	.summary = "Show what is on, and why a feature is unsupported (default)");
COMMAND(enable, .rank = 50, .run = enable,
	.summary = "Switch on every supported feature, for the whole system");
COMMAND(disable, .rank = 60, .run = disable,
	.summary = "Finish all deferred work and remove every hook");
