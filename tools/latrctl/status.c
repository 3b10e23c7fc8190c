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

void show_status(const struct options *options)
{
	if (options->json) {
		print_status_json();
		return;
	}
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

void enable(const struct options *options)
{
	(void)options;
	sysfs_write("enabled", "1", "enable latr");
	puts("latr is enabled");
	print_features();
}

void disable(const struct options *options)
{
	(void)options;
	sysfs_write("enabled", "0", "disable latr");
	puts("latr is disabled");
}
