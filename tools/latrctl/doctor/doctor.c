// SPDX-License-Identifier: GPL-2.0
/* latrctl doctor: gather the facts, and print every finding. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor/doctor.h"

#define TEXT_COLUMN	20
#define LINE_WIDTH	79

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

/* The first line, which is empty if the file cannot be read. */
char *read_line(const char *path)
{
	char *text = read_text_file(path, NULL) ?: must(strdup(""));

	text[strcspn(text, "\n")] = '\0';
	return text;
}

bool kernel_has(const struct patient *patient, const char *option)
{
	return patient->config && strstr(patient->config, text_of("\nCONFIG_%s=y\n", option));
}

/* Breaks lines between words, but not inside a `command`. */
static void print_wrapped(const char *raw)
{
	char *safe = terminal_text(raw);
	int column = TEXT_COLUMN;

	for (const char *word = safe, *end; *word; word = end + !!*end) {
		bool quoted = false;

		for (end = word; *end && (quoted || *end != ' '); end++)
			quoted ^= *end == '`';
		if (word != safe && column + 1 + (end - word) > LINE_WIDTH)
			column = printf("\n%*s", TEXT_COLUMN, "") - 1;
		else if (word != safe)
			column += printf(" ");
		column += printf("%.*s", (int)(end - word), word);
	}
	putchar('\n');
	free(safe);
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

static struct patient admit(void)
{
	struct patient patient = {
		.release = read_line("/proc/sys/kernel/osrelease"),
		.loaded = module_loaded(),
	};
	char *modules = text_of("/lib/modules/%s", patient.release);

	if (!*patient.release)
		die(EXIT_FAILED, "/proc is not mounted; run `mount -t proc proc /proc`");
	if (access("/sys/kernel", F_OK))
		require_module();
	patient.config = read_text_file(text_of("/boot/config-%s", patient.release), NULL) ?:
			 read_text_file(text_of("%s/config", modules), NULL) ?:
			 read_text_file(text_of("%s/build/.config", modules), NULL);
	patient.installed = strstr(read_text_file(text_of("%s/modules.dep", modules), NULL) ?: "",
				   "/latr.ko");
	if (patient.loaded)
		for (char **feature = sysfs_list("features"); *feature; feature++)
			patient.usable |= feature_is_supported(*feature);
	return patient;
}

static void print_conclusion(void)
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
}

static int run_doctor(int argc, char **argv)
{
	struct patient patient;

	json = parse_json_only(argc, argv);
	patient = admit();
	if (json)
		fputs("{\"findings\": [", stdout);
	examine_kernel(&patient);
	examine_signing(&patient);
	examine_machine(&patient);
	examine_module(&patient);
	print_conclusion();
	return nr_of[FAILURE] ? EXIT_FAILED : EXIT_OK;
}

COMMAND(doctor, .rank = 2, .arguments = "[--json]", .run = run_doctor,
	.summary = "Check whether latr can work here, and say what to do if not",
	.details = "It changes nothing, and needs neither root nor the module. It exits with 0 if\n"
		   "latr can be enabled, warnings or not, and with 1 if a check fails.\n");
