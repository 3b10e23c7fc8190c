// SPDX-License-Identifier: GPL-2.0
/* The module's counters and settings, in Prometheus's text format. */
#include "stats/stats.h"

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

static void print_counters(FILE *file)
{
	struct counter *counters = list_counters(), *counter;

	sample_counters(counters);
	for (counter = counters; counter->name; counter++) {
		bool gauge = is_gauge(counter->name);
		const char *metric = text_of("%s%s", counter->name, gauge ? "" : "_total");

		if (family_of(counter->name))
			continue;
		begin(file, metric, gauge ? "gauge" : "counter", describe_counter(counter->name));
		fprintf(file, "latr_%s %llu\n", metric, counter->total);
	}

	for (const struct family *family = families; family->prefix; family++) {
		begin(file, family->metric, "counter", family->help);
		for (counter = counters; counter->name; counter++)
			if (family_of(counter->name) == family)
				fprintf(file, "latr_%s{reason=\"%s\"} %llu\n", family->metric,
					counter->name + strlen(family->prefix), counter->total);
	}
}

static void print_rule_counters(FILE *file)
{
	const struct rule_counters *rules = sample_rules(NULL);

	for (size_t i = 0; rules->counters[i].name; i++) {
		const char *metric = text_of("rule_%s_total", rules->counters[i].name);

		begin(file, metric, "counter", text_of("For one cgroup rule. %s", describe_counter(rules->counters[i].name)));
		for (const struct rule_counters *each = rules; each->rule; each++)
			fprintf(file, "latr_%s{rule=\"%s\",name=%s} %llu\n", metric, each->rule,
				label_value(each->cgroup), each->counters[i].total);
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
	print_rule_counters(file);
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
