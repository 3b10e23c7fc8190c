// SPDX-License-Identifier: GPL-2.0
/* The findings, for a person. */
#include "findings/findings.h"

#define LABEL_WIDTH 13

/* Text that is too long goes on under itself. */
static void print_row(const char *label, const char *text)
{
	char *rest = wrap_text(terminal_text(text), LINE_WIDTH - LABEL_WIDTH), *line;

	for (; (line = strsep(&rest, "\n")); label = "")
		printf("%-*s%s\n", LABEL_WIDTH, label, line);
}

static void print_machine(void)
{
	const char *const *facts = findings.facts;

	if (facts[GUEST_IMAGE])
		print_row("guest:", text_of("%s with %s, under %s", facts[GUEST_IMAGE],
					    facts[GUEST_MODULE], facts[GUEST_ACCELERATOR]));
	if (!facts[POLICY])
		return;
	print_row("kernel:", text_of("%s, with latr %s", facts[KERNEL_RELEASE], facts[MODULE_VERSION]));
	print_row("CPUs:", text_of("%d and %d of %s%s%s", findings.cpus[BODY_CPU], findings.cpus[PEER_CPU],
				   facts[CPU_MODEL], *facts[CPU_FLAGS] ? ", with " : "", facts[CPU_FLAGS]));
	print_row("hypervisor:", facts[HYPERVISOR]);
}

/* Skipped checks are many and their reasons few, so each reason is given once. */
static void print_skips(void)
{
	for_each_check(check) {
		unsigned int same = 0;
		bool first = true;

		if (check->standing != WAS_SKIPPED)
			continue;
		for_each_check(other) {
			if (other->standing == WAS_SKIPPED && !strcmp(other->reason, check->reason)) {
				same++;
				first &= other >= check;
			}
		}
		if (first)
			print_row("  skipped", text_of("%u: %s", same, check->reason));
	}
}

static void print_checks(void)
{
	const char *stale = "not probed";

	print_row("checks:", text_of("%u of %u passed, in %u runs", count_checks(HELD),
				     findings.nr_checks, count_passed_runs()));
	print_skips();
	for_each_check(check)
		if (check->standing == UNPROVEN)
			print_row("  unproven", text_of("%s: %s", check->test->name, check->reason));
	if (findings.all_reads)
		stale = text_of(was_on("munmap") ?
				"%s: another CPU could still read %.0f of %.0f pages after munmap" :
				"%s: another CPU used its old entry for %.0f of %.0f pages after clear_refs",
				findings.stale_reads ? "kept" : "not seen", findings.stale_reads,
				findings.all_reads);
	print_row("stale TLB:", stale);
}

static void print_features(void)
{
	for (int i = 0; i < NR_FEATURES; i++) {
		struct feature_result result = conclude_feature(i);
		const char *detail = result.reason ?:
			text_of("in %u check%s; %s rose by %.0f", result.passed_checks,
				result.passed_checks == 1 ? "" : "s", known_features[i].lazy,
				findings.features[i].lazy_count);

		print_row(text_of("%s:", known_features[i].name),
			  text_of("%s%s %s", result.state, result.reason ? ":" : "", detail));
	}
}

static void print_loop(const char *name, enum loop stock, enum loop latr)
{
	printf("%-26s%10.2f%12.3f", name, findings.loops[stock].nanoseconds / 1000,
	       findings.loops[stock].ipis);
	if (findings.loops[latr].timed)
		printf("%10.2f%12.3f", findings.loops[latr].nanoseconds / 1000, findings.loops[latr].ipis);
	putchar('\n');
}

static void print_costs(void)
{
	double nanoseconds;

	if (!shootdown_cost(&nanoseconds))
		return;
	printf("\nA shootdown of one other CPU costs %.2f us here%s.\n", nanoseconds / 1000,
	       is_emulated() ? ", emulated" : "");
	printf("%-26s%10s%12s%10s%12s\n", is_emulated() ? "For one page (emulated)" : "For one page",
	       "stock us", "stock IPIs", "latr us", "latr IPIs");
	print_loop("mmap, touch, munmap", MUNMAP_STOCK, MUNMAP_LATR);
	print_loop("touch, purge (dontneed)", PURGE_STOCK, PURGE_LATR);
}

static void print_set(const char *label, unsigned int set)
{
	struct features names = names_of(set);

	if (set)
		print_row(label, join_features(&names));
}

static void print_reach_of_pass(void)
{
	unsigned int checked = checked_features();

	print_set("checked:", checked);
	print_set("unchecked:", ALL_FEATURES & ~checked & ~findings.unsupported);
	print_set("unsupported:", findings.unsupported);
	puts("This verdict says nothing of a feature that was not checked.");
}

static void print_advice_after_failure(void)
{
	puts("Keep latr off on this kernel, and report this with the output of --json.");
	if (findings.asked & ~findings.unsupported & ~default_features())
		puts("An opt-in feature was on. Plain `latrctl verify` judges the default ones alone.");
}

void print_findings(void)
{
	static const char *const words[] = {
		[ALL_PASSED] = "PASSED", [INCONCLUSIVE] = "INCONCLUSIVE", [SOME_FAILED] = "FAILED",
	};
	const char *summary;
	enum outcome outcome = conclude(&summary);

	print_machine();
	putchar('\n');
	print_checks();
	putchar('\n');
	print_features();
	print_costs();
	printf("\n%s: %s\n", words[outcome], terminal_text(summary));
	if (outcome == ALL_PASSED)
		print_reach_of_pass();
	if (outcome == SOME_FAILED)
		print_advice_after_failure();
}
