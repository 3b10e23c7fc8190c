// SPDX-License-Identifier: GPL-2.0
/* latrctl doctor: gather the facts, ask the module, and print every finding. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor.h"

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

static bool is_supported(const char *feature)
{
	return strcmp(sysfs_read("features/%s/state", feature).text, "unsupported");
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
			patient.usable |= is_supported(*feature);
	return patient;
}

static void check_module(const struct patient *patient)
{
	if (patient->loaded)
		report("module", FINE, "loaded", NULL);
	else if (!strcmp(read_line("/proc/sys/kernel/modules_disabled"), "1"))
		report("module", FAILURE, "kernel.modules_disabled=1 forbids loading any module",
		       "load latr earlier in the boot, from /etc/modules-load.d");
	else if (patient->installed)
		report("module", NOTE, "installed for this kernel, but not loaded",
		       "run `modprobe latr`, which changes nothing, and then doctor again, for the module's own verdict");
	else
		report("module", WARNING, "not installed for this kernel",
		       "install latr-dkms or run `make install`; if you have, run `dkms autoinstall`");
}

static void check_version(void)
{
	char *version = read_line("/sys/kernel/latr/version");

	if (!strcmp(version, VERSION))
		report("version", FINE, "latrctl and the module are both " VERSION, NULL);
	else
		report("version", WARNING,
		       text_of("latrctl is " VERSION ", but the loaded module is %s", version),
		       "install the same version of both, then run `rmmod latr` and `modprobe latr`");
}

static void check_features(const struct patient *patient)
{
	char **features = sysfs_list("features"), *supported = NULL;

	if (!patient->usable) {
		report("features", FAILURE, "the module supports no feature here",
		       text_of("%s", *features ? sysfs_read("features/%s/reason", *features).text :
						 "reinstall latr"));
		return;
	}
	for (char **feature = features; *feature; feature++)
		if (is_supported(*feature))
			supported = text_of("%s%s%s", supported ?: "supported: ", supported ? ", " : "",
					    *feature);
	report("features", FINE, supported, NULL);
	for (char **feature = features; *feature; feature++)
		if (!is_supported(*feature))
			report("features", NOTE,
			       text_of("%s is unsupported: %s", *feature,
				       sysfs_read("features/%s/reason", *feature).text),
			       "`latrctl enable` leaves it out; the other features work without it");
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
	check_module(&patient);
	if (patient.loaded) {
		check_version();
		check_features(&patient);
	}
	print_conclusion();
	return nr_of[FAILURE] ? EXIT_FAILED : EXIT_OK;
}

COMMAND(doctor, .rank = 2, .arguments = "[--json]", .run = run_doctor,
	.summary = "Check whether latr can work here, and say what to do if not",
	.details = "It changes nothing, and needs neither root nor the module. It exits with 0 if\n"
		   "latr can be enabled, warnings or not, and with 1 if a check fails.\n");
