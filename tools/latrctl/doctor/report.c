// SPDX-License-Identifier: GPL-2.0
/* Print the doctor's findings, as text or as JSON. */
#include <stdlib.h>
#include <unistd.h>

#include "doctor/report.h"
#include "util/util.h"

#define TEXT_COLUMN	20

static const struct {
	const char *name, *label, *colour;
} verdicts[] = {
	[FINE] = { "ok", "ok", "32" },
	[NOTE] = { "note", "note", "36" },
	[WARNING] = { "warning", "warn", "33" },
	[FAILURE] = { "failure", "FAIL", "1;31" },
};

static unsigned int nr_findings, nr_of[ARRAY_SIZE(verdicts)];
static bool json;

/* Breaks lines between words, but not inside a `command`. */
static void print_wrapped(const char *raw)
{
	char *safe = terminal_text(raw);
	int column = TEXT_COLUMN;

	for (const char *word = safe, *end; *word; word = end + !!*end) {
		bool quoted = false;

		for (end = word; *end && (quoted || *end != ' '); end++)
			quoted ^= *end == '`';
		if (word != safe && column + 1 + (end - word) >= LINE_WIDTH)
			column = printf("\n%*s", TEXT_COLUMN, "") - 1;
		else if (word != safe)
			column += printf(" ");
		column += printf("%.*s", (int)(end - word), word);
	}
	putchar('\n');
	free(safe);
}

void begin_report(bool as_json)
{
	json = as_json;
	if (json)
		fputs("{\"findings\": [", stdout);
}

/* Every @verdict but FINE comes with @advice. */
void report(const char *check, enum verdict verdict, const char *finding, const char *advice)
{
	nr_of[verdict]++;
	if (json) {
		printf("%s{\"check\": \"%s\", \"status\": \"%s\", \"finding\": ",
		       nr_findings++ ? ", " : "", check, verdicts[verdict].name);
		print_json_string(finding);
		fputs(", \"advice\": ", stdout);
		if (advice)
			print_json_string(advice);
		fputs(advice ? "}" : "null}", stdout);
		return;
	}
	if (isatty(STDOUT_FILENO) && !getenv("NO_COLOR"))
		printf("\033[%sm%-6s\033[m", verdicts[verdict].colour, verdicts[verdict].label);
	else
		printf("%-6s", verdicts[verdict].label);
	printf("%-*s", TEXT_COLUMN - 6, check);
	print_wrapped(finding);
	if (advice) {
		printf("%*s", TEXT_COLUMN, "-> ");
		print_wrapped(advice);
	}
}

/* Prints the conclusion. Returns whether latr can be enabled. */
bool end_report(void)
{
	unsigned int failures = nr_of[FAILURE], warnings = nr_of[WARNING];

	if (json)
		printf("], \"can_enable\": %s, \"failures\": %u, \"warnings\": %u}\n",
		       failures ? "false" : "true", failures, warnings);
	else if (failures)
		printf("\nlatr cannot be enabled here: %u %s failed.\n", failures,
		       failures == 1 ? "check" : "checks");
	else if (warnings)
		printf("\nlatr can be enabled here, but see the %s above.\n",
		       warnings == 1 ? "warning" : "warnings");
	else
		puts("\nlatr can be enabled here.");
	return !failures;
}
