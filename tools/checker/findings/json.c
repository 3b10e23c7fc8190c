// SPDX-License-Identifier: GPL-2.0
/* The findings, for a program or a bug report. What was not found out is null. */
#include "findings/findings.h"
#include "util/json.h"

static void add_checked(json_object *list)
{
	struct features checked = names_of(checked_features());

	for (size_t i = 0; i < checked.count; i++)
		json_add_text(list, NULL, checked.at[i]);
}

static void add_machine(json_object *root)
{
	const char *const *facts = findings.facts;
	json_object *kernel, *cpu, *used, *vm;

	json_add_text(root, "latrctl", VERSION);
	json_add_text(root, "module", facts[MODULE_VERSION]);
	kernel = json_add_object(root, "kernel");
	json_add_text(kernel, "release", facts[KERNEL_RELEASE]);
	json_add_text(kernel, "build", facts[KERNEL_BUILD]);
	cpu = json_add_object(root, "cpu");
	json_add_text(cpu, "model", facts[CPU_MODEL]);
	json_add_text(cpu, "flags", facts[CPU_FLAGS]);
	used = json_add_array(cpu, "used");
	json_add_count(used, NULL, findings.cpus[BODY_CPU]);
	json_add_count(used, NULL, findings.cpus[PEER_CPU]);
	json_add_text(root, "hypervisor", facts[HYPERVISOR]);
	json_add_bool(root, "emulated", is_emulated());
	if (!facts[GUEST_IMAGE]) {
		json_add_null(root, "vm");
		return;
	}
	vm = json_add_object(root, "vm");
	json_add_text(vm, "kernel", facts[GUEST_IMAGE]);
	json_add_text(vm, "module", facts[GUEST_MODULE]);
	json_add_text(vm, "accelerator", facts[GUEST_ACCELERATOR]);
}

static void add_stale_tlb(json_object *stale)
{
	const char *after = was_on("munmap") ? "munmap" : "clear_refs";

	json_add_bool(stale, "kept", findings.stale_reads);
	json_add_number(stale, "stale_reads", "%.0f", findings.stale_reads);
	json_add_number(stale, "reads", "%.0f", findings.all_reads);
	json_add_text(stale, "after", findings.all_reads ? after : NULL);
}

static void add_features(json_object *features)
{
	for (int i = 0; i < NR_FEATURES; i++) {
		json_object *feature = json_add_object(features, known_features[i].name);
		struct feature_result result = conclude_feature(i);

		json_add_text(feature, "state", result.state);
		json_add_text(feature, "reason", result.reason);
		json_add_bool(feature, "asked", findings.asked & FEATURE_BIT(i));
		json_add_count(feature, "passed_checks", result.passed_checks);
		json_add_number(feature, "lazy_count", "%.0f", findings.features[i].lazy_count);
	}
}

static void add_loop(json_object *parent, const char *key, enum loop index)
{
	json_object *loop;

	if (!findings.loops[index].timed) {
		json_add_null(parent, key);
		return;
	}
	loop = json_add_object(parent, key);
	json_add_number(loop, "ns", "%.0f", findings.loops[index].nanoseconds);
	json_add_number(loop, "ipis", "%.4f", findings.loops[index].ipis);
}

static void add_sides(json_object *sides, enum loop stock, enum loop latr)
{
	add_loop(sides, "stock", stock);
	add_loop(sides, "latr", latr);
}

static void add_costs(json_object *root)
{
	json_object *costs;
	double nanoseconds;

	if (!shootdown_cost(&nanoseconds)) {
		json_add_null(root, "costs");
		return;
	}
	costs = json_add_object(root, "costs");
	json_add_text(costs, "policy", findings.facts[POLICY]);
	json_add_number(costs, "shootdown_ns", "%.0f", nanoseconds);
	add_sides(json_add_object(costs, "munmap"), MUNMAP_STOCK, MUNMAP_LATR);
	add_sides(json_add_object(costs, "purge"), PURGE_STOCK, PURGE_LATR);
}

static void add_checks(json_object *checks)
{
	static const char *const words[NR_STANDINGS] = {
		[NOT_RUN] = "not_run", [WAS_SKIPPED] = "skipped", [UNPROVEN] = "unproven",
		[HELD] = "passed", [FAILED] = "failed",
	};

	for_each_check(check) {
		json_object *entry = json_add_object(checks, check->test->name);

		json_add_text(entry, "result", words[check->standing]);
		json_add_text(entry, "reason", check->reason);
		json_add_count(entry, "passed_runs", check->passed_runs);
	}
}

void print_findings_as_json(void)
{
	static const char *const words[] = {
		[ALL_PASSED] = "passed", [INCONCLUSIVE] = "inconclusive", [SOME_FAILED] = "failed",
	};
	json_object *root = json_add_object(NULL, NULL);
	const char *summary;

	json_add_text(root, "outcome", words[conclude(&summary)]);
	json_add_text(root, "summary", summary);
	add_checked(json_add_array(root, "checked"));
	add_machine(root);
	add_stale_tlb(json_add_object(root, "stale_tlb"));
	add_features(json_add_object(root, "features"));
	add_costs(root);
	add_checks(json_add_object(root, "checks"));
	print_json(root, JSON_C_TO_STRING_PRETTY);
}
