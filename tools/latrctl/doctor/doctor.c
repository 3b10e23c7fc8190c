// SPDX-License-Identifier: GPL-2.0
/* latrctl doctor: gather the facts, and print every finding as text or as JSON. */
#include <libkmod.h>

#include "commands.h"
#include "doctor/doctor.h"
#include "util/json.h"

#define TEXT_COLUMN	20

static const struct {
	const char *name, *label, *colour;
} verdicts[] = {
	[FINE] = { "ok", "ok", "32" },
	[NOTE] = { "note", "note", "36" },
	[WARNING] = { "warning", "warn", "33" },
	[FAILURE] = { "failure", "FAIL", "1;31" },
};

static unsigned int nr_of[ARRAY_SIZE(verdicts)];
/* Both are NULL without --json. */
static struct json_object *document, *findings;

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

/* Every @verdict but FINE comes with @advice. */
void report(const char *check, enum verdict verdict, const char *finding, const char *advice)
{
	nr_of[verdict]++;
	if (findings) {
		struct json_object *entry = json_add_object(findings, NULL);

		json_add_text(entry, "check", check);
		json_add_text(entry, "status", verdicts[verdict].name);
		json_add_text(entry, "finding", finding);
		json_add_text(entry, "advice", advice);
		return;
	}
	if (isatty(STDOUT_FILENO) && !getenv("NO_COLOR") && strcmp(getenv("TERM") ?: "dumb", "dumb"))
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
static bool end_report(void)
{
	unsigned int failures = nr_of[FAILURE], warnings = nr_of[WARNING];

	if (document) {
		json_add_bool(document, "can_enable", !failures);
		json_add_count(document, "failures", failures);
		json_add_count(document, "warnings", warnings);
		print_json(document, 0);
	} else if (failures) {
		printf("\nlatr cannot be enabled here: %u %s failed.\n", failures,
		       failures == 1 ? "check" : "checks");
	} else if (warnings) {
		printf("\nlatr can be enabled here, but see the %s above.\n",
		       warnings == 1 ? "warning" : "warnings");
	} else {
		puts("\nlatr can be enabled here.");
	}
	return !failures;
}

bool kernel_has(const struct patient *patient, const char *option)
{
	return patient->config && strstr(patient->config, text_of("\nCONFIG_%s=y\n", option));
}

static bool is_installed(const char *modules)
{
	struct kmod_ctx *index = must(kmod_new(modules, (const char *[]){ NULL }));
	struct kmod_module *module = NULL;
	bool found = !kmod_module_new_from_name(index, "latr", &module) && kmod_module_get_path(module);

	kmod_module_unref(module);
	kmod_unref(index);
	return found;
}

static struct patient admit(void)
{
	struct patient patient = {
		.release = read_first_line("/proc/sys/kernel/osrelease"),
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
	patient.installed = is_installed(modules);
	patient.usable = patient.loaded && supported_features().count;
	return patient;
}

static int run_doctor(int argc, char **argv)
{
	bool json = parse_json_only(argc, argv);
	struct patient patient = admit();

	if (json) {
		document = json_add_object(NULL, NULL);
		findings = json_add_array(document, "findings");
	}
	examine_kernel(&patient);
	examine_signing(&patient);
	examine_machine(&patient);
	examine_module(&patient);
	return end_report() ? EXIT_OK : EXIT_FAILED;
}

const struct command doctor_command = {
	.name = "doctor",
	.arguments = "[--json]",
	.run = run_doctor,
	.summary = "Check whether latr can work here, and say what to do if not",
	.details = "It changes nothing, and needs neither root nor the module. It exits with 0 if\n"
		   "latr can be enabled, warnings or not, and with 1 if a check fails.\n",
};
