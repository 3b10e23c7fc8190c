// SPDX-License-Identifier: GPL-2.0
/* The findings, for a program or a bug report. What was not found out is null. */
#include "util/util.h"
#include "verify/conclusions.h"
#include "verify/report.h"

/* @before is the punctuation that leads up to @key. */
static void print_text(const char *before, const char *key, const char *text)
{
	printf("%s\"%s\": ", before, key);
	if (text)
		print_json_string(text);
	else
		fputs("null", stdout);
}

static void print_checked(void)
{
	struct features checked = names_of(checked_features());

	fputs(",\n  \"checked\": [", stdout);
	for (size_t i = 0; i < checked.count; i++)
		printf("%s\"%s\"", i ? ", " : "", checked.at[i]);
	putchar(']');
}

static void print_machine(void)
{
	const char *const *facts = findings.facts;

	print_text(",\n  ", "latrctl", VERSION);
	print_text(",\n  ", "module", facts[MODULE_VERSION]);
	print_text(",\n  \"kernel\": {", "release", facts[KERNEL_RELEASE]);
	print_text(", ", "build", facts[KERNEL_BUILD]);
	print_text("},\n  \"cpu\": {", "model", facts[CPU_MODEL]);
	print_text(", ", "flags", facts[CPU_FLAGS]);
	printf(", \"used\": [%d, %d]}", findings.cpus[BODY_CPU], findings.cpus[PEER_CPU]);
	print_text(",\n  ", "hypervisor", facts[HYPERVISOR]);
	printf(",\n  \"emulated\": %s,\n  \"vm\": ", is_emulated() ? "true" : "false");
	if (!facts[GUEST_IMAGE]) {
		fputs("null", stdout);
		return;
	}
	print_text("{", "kernel", facts[GUEST_IMAGE]);
	print_text(", ", "module", facts[GUEST_MODULE]);
	print_text(", ", "accelerator", facts[GUEST_ACCELERATOR]);
	putchar('}');
}

static void print_features(void)
{
	fputs(",\n  \"features\": {", stdout);
	for (int i = 0; i < NR_FEATURES; i++) {
		struct feature_result result = conclude_feature(i);

		printf("%s\n    \"%s\": ", i ? "," : "", known_features[i].name);
		print_text("{", "state", result.state);
		print_text(", ", "reason", result.reason);
		printf(", \"asked\": %s", findings.asked & FEATURE_BIT(i) ? "true" : "false");
		printf(", \"passed_checks\": %u, \"lazy_count\": %.0f}", result.passed_checks,
		       findings.features[i].lazy_count);
	}
	fputs("\n  }", stdout);
}

static void print_checks(void)
{
	static const char *const words[NR_STANDINGS] = {
		[NOT_RUN] = "not_run", [WAS_SKIPPED] = "skipped", [UNPROVEN] = "unproven",
		[HELD] = "passed", [FAILED] = "failed",
	};

	fputs(",\n  \"checks\": {", stdout);
	for_each_check(check) {
		printf("%s\n    \"%s\": ", check == findings.checks ? "" : ",", check->test->name);
		print_text("{", "result", words[check->standing]);
		print_text(", ", "reason", check->reason);
		printf(", \"passed_runs\": %u}", check->passed_runs);
	}
	fputs("\n  }", stdout);
}

static const char *loop_text(enum loop loop)
{
	if (!findings.loops[loop].timed)
		return "null";
	return text_of("{\"ns\": %.0f, \"ipis\": %.4f}", findings.loops[loop].nanoseconds,
		       findings.loops[loop].ipis);
}

static void print_costs(void)
{
	double nanoseconds;

	fputs(",\n  \"costs\": ", stdout);
	if (!shootdown_cost(&nanoseconds)) {
		fputs("null", stdout);
		return;
	}
	print_text("{\n    ", "policy", findings.facts[POLICY]);
	printf(",\n    \"shootdown_ns\": %.0f", nanoseconds);
	printf(",\n    \"munmap\": {\"stock\": %s, \"latr\": %s}", loop_text(MUNMAP_STOCK),
	       loop_text(MUNMAP_LATR));
	printf(",\n    \"purge\": {\"stock\": %s, \"latr\": %s}\n  }", loop_text(PURGE_STOCK),
	       loop_text(PURGE_LATR));
}

void print_findings_as_json(void)
{
	static const char *const words[] = {
		[ALL_PASSED] = "passed", [INCONCLUSIVE] = "inconclusive", [SOME_FAILED] = "failed",
	};
	const char *summary;

	print_text("{\n  ", "outcome", words[conclude(&summary)]);
	print_text(",\n  ", "summary", summary);
	print_checked();
	print_machine();
	printf(",\n  \"stale_tlb\": {\"kept\": %s, \"stale_reads\": %.0f, \"reads\": %.0f",
	       findings.stale_reads ? "true" : "false", findings.stale_reads, findings.all_reads);
	print_text(", ", "after", !findings.all_reads ? NULL : was_on(MUNMAP_FEATURE) ? "munmap" : "clear_refs");
	putchar('}');
	print_features();
	print_costs();
	print_checks();
	puts("\n}");
}
