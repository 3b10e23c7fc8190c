// SPDX-License-Identifier: GPL-2.0
/* The module's counters and settings, in Prometheus's text format. */
#include "stats/stats.h"

/* The counters whose names start alike make one metric, with the rest as a label. */
static const struct family {
	const char *prefix, *metric, *help;
} families[] = {
	{ "forced_", "forced_flushes_total", "Flushes that latr needed after all." },
	{ "fallback_", "fallbacks_total", "Calls that took the kernel's own path." },
	{ "kernel_", "kernel_ipis_total", "IPIs of the shootdowns that latr left to the kernel." },
};

static const char *help_for(const char *name)
{
	static const char *const helps[][2] = {
		{ "dontneed_released", "Purged pages that stayed unused and were freed." },
		{ "dontneed_zeroed", "Purges that were zeroed in place." },
		{ "held_bytes", "Memory of the states that are waiting." },
		{ "ipis_avoided", "IPIs that the kernel would have sent." },
		{ "ipis_sent", "IPIs that latr sent itself." },
		{ "kept_bytes", "Freed frames that latr keeps for the next faults." },
		{ "munmap_deferred", "Calls of munmap whose shootdown was deferred." },
		{ "numa_deferred", "NUMA scans whose shootdown was deferred." },
		{ "pending_states", "States that are waiting for CPUs to flush." },
		{ "prefault_mapped", "Kept frames that were mapped ahead of their faults." },
		{ "protnone_spared", "Purges whose flush no TLB needed." },
		{ "recycle_deferred", "Unmaps of recycled mappings that needed no flush." },
		{ "refilled", "Write faults that got a kept frame." },
		{ "retained_bytes", "Pages of zeroes that latr keeps mapped." },
		{ "retired", "States whose memory was freed." },
		{ "sweeps", "Flushes that CPUs made for pending states." },
		{ "writeback_cleaned", "PTEs that were write-protected in a batch." },
		{ "zeropage_given", "Read faults that got a page of their own." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(helps); i++)
		if (!strcmp(name, helps[i][0]))
			return helps[i][1];
	return text_of("The value of /sys/kernel/latr/stats/%s.", name);
}

static void begin(FILE *file, const char *metric, const char *type, const char *help)
{
	fprintf(file, "# HELP latr_%s %s\n# TYPE latr_%s %s\n", metric, help, metric, type);
}

static void print_gauge(FILE *file, const char *metric, double value, const char *help)
{
	begin(file, metric, "gauge", help);
	fprintf(file, "latr_%s %.15g\n", metric, value);
}

/* With its quotes. */
static char *label_value(const char *text)
{
	struct buffer value;

	open_buffer(&value);
	fputc('"', value.file);
	for (text = terminal_text(text); *text; text++)
		fprintf(value.file, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
	fputc('"', value.file);
	return close_buffer(&value);
}

static const char *reason_in(const struct family *family, const char *name)
{
	size_t length = strlen(family->prefix);

	return strncmp(name, family->prefix, length) ? NULL : name + length;
}

static void print_counters(FILE *file)
{
	struct counter *counters = list_counters(), *counter;

	sample_counters(counters);
	for (counter = counters; counter->name; counter++) {
		bool gauge = is_gauge(counter->name), in_family = false;
		const char *metric = text_of("%s%s", counter->name, gauge ? "" : "_total");

		for (size_t i = 0; i < ARRAY_SIZE(families); i++)
			in_family |= !!reason_in(&families[i], counter->name);
		if (in_family)
			continue;
		begin(file, metric, gauge ? "gauge" : "counter", help_for(counter->name));
		fprintf(file, "latr_%s %llu\n", metric, counter->total);
	}

	for (const struct family *family = families; family < families + ARRAY_SIZE(families); family++) {
		begin(file, family->metric, "counter", family->help);
		for (counter = counters; counter->name; counter++)
			if (reason_in(family, counter->name))
				fprintf(file, "latr_%s{reason=\"%s\"} %llu\n", family->metric,
					reason_in(family, counter->name), counter->total);
	}
}

static void print_features(FILE *file)
{
	static const char *const states[] = { "on", "off", "unsupported" };

	begin(file, "feature_state", "gauge", "1 for the state that each feature is in.");
	for (char **name = sysfs_list("features"); *name; name++) {
		struct value state = sysfs_read("features/%s/state", *name);

		for (size_t i = 0; i < ARRAY_SIZE(states); i++)
			fprintf(file, "latr_feature_state{feature=\"%s\",state=\"%s\"} %d\n", *name,
				states[i], !strcmp(state.text, states[i]));
	}
}

static void print_rules(FILE *file, const char *rule, const struct targets *list)
{
	static const char *const kinds[] = {
		[WHOLE_SYSTEM] = "system", [CGROUP] = "cgroup", [PROCESS] = "pid"
	};

	for_each_target(target, list) {
		const char *name = target->kind == PROCESS ? text_of("%d", target->pid) : target->cgroup;

		fprintf(file, "latr_scope_info{rule=\"%s\",kind=\"%s\",name=%s} 1\n", rule,
			kinds[target->kind], label_value(name ?: ""));
	}
}

/* Nothing where the host's cgroups cannot be seen, as a 0 would raise a false alarm. */
static void print_matches(FILE *file, const char *rule, const struct targets *list)
{
	for_each_target(target, list)
		if (target->kind == CGROUP && sees_all_cgroups())
			fprintf(file, "latr_scope_rule_matches{rule=\"%s\",name=%s} %zu\n", rule,
				label_value(target->cgroup), find_cgroups(path_of(target)).count);
}

static void print_module(FILE *file)
{
	struct scope scope = read_scope();

	begin(file, "build_info", "gauge", "The version of the loaded module.");
	fprintf(file, "latr_build_info{version=%s} 1\n", label_value(sysfs_read("version").text));
	print_features(file);
	begin(file, "scope_info", "gauge", "What the operator has included and excluded.");
	print_rules(file, "include", &scope.included);
	print_rules(file, "exclude", &scope.excluded);
	begin(file, "scope_rule_matches", "gauge", "How many cgroups a rule names now. At 0 it does nothing.");
	print_matches(file, "include", &scope.included);
	print_matches(file, "exclude", &scope.excluded);
	print_gauge(file, "leases", sysfs_number(".", "leases"), "Scopes held by latrctl run and ab.");

	print_gauge(file, "budget_bytes", sysfs_number(".", "budget_kb") * 1024.0,
		    "The most memory that latr keeps for each CPU.");
	print_gauge(file, "deadline_seconds", sysfs_number(".", "deadline_ms") / 1000.0,
		    "How long a state waits before latr sends IPIs, or 0 for no limit.");
	print_gauge(file, "dontneed_max_bytes", sysfs_number(".", "dontneed_max_kb") * 1024.0,
		    "The most resident memory in a purge that latr takes.");
	begin(file, "policy_info", "gauge", "When latr is lazy: auto or always.");
	fprintf(file, "latr_policy_info{policy=%s} 1\n", label_value(sysfs_read("policy").text));
	print_counters(file);
}

/* A series for each CPU: when its 32-bit count wraps, Prometheus takes that for a restart. */
static void print_shootdowns(FILE *file)
{
	struct interrupts all = read_interrupt_totals();

	begin(file, "shootdowns_total", "counter",
	      "IPIs of TLB shootdowns that this CPU has received, with latr or without.");
	for (size_t i = 0; i < all.nr_cpus; i++)
		fprintf(file, "latr_shootdowns_total{cpu=\"%u\"} %u\n", all.at[i].cpu,
			all.at[i].count[TLB_ROW]);
	free(all.at);
}

/* Works without the module. */
void print_prometheus(FILE *file)
{
	bool loaded = module_loaded();

	print_gauge(file, "loaded", loaded, "1 while the module is loaded.");
	print_gauge(file, "enabled", loaded && sysfs_number(".", "enabled"), "1 while any feature is on.");
	print_shootdowns(file);
	if (loaded)
		print_module(file);
}
