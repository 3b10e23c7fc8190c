// SPDX-License-Identifier: GPL-2.0
/* The module's counters, and what each means. */
#include "module/module.h"

#define RULES "/proc/latr_rules"

const struct family families[] = {
	{ "forced_", "forced_flushes_total", "Flushes that latr needed after all." },
	{ "fallback_", "fallbacks_total", "Calls that took the kernel's own path." },
	{ "kernel_", "kernel_ipis_total", "IPIs of the shootdowns that latr left to the kernel." },
	{}
};

static const char *const meanings[][2] = {
	{ "dontneed_released", "Purged pages that stayed unused and were freed." },
	{ "dontneed_zeroed", "Purges that were zeroed in place." },
	{ "held_bytes", "Memory of the states that are waiting." },
	{ "ipis_avoided", "IPIs that the kernel would have sent." },
	{ "ipis_sent", "IPIs that latr sent itself." },
	{ "kept_bytes", "Freed frames that latr keeps for the next faults." },
	{ "kernel_ipis", "IPIs of the shootdowns that latr left to the kernel." },
	{ "migrate_parked", "Pages that were taken out of the TLBs ahead of KSM or compaction." },
	{ "munmap_deferred", "Calls of munmap whose shootdown was deferred." },
	{ "numa_deferred", "NUMA scans whose shootdown was deferred." },
	{ "numa_put_off", "Moves between nodes that wait for the next scan." },
	{ "pages_rescued", "Pages that the program touched after they were taken out of the TLBs." },
	{ "pages_unparked", "Pages that were taken out of the TLBs, and that the kernel then left alone." },
	{ "parking_deferred", "Deferred flushes for reclaim, KSM or compaction." },
	{ "pending_states", "States that are waiting for CPUs to flush." },
	{ "prefault_mapped", "Kept frames that were mapped ahead of their faults." },
	{ "prefault_released", "Pages that were mapped ahead, and never written." },
	{ "protnone_spared", "Purges whose flush no TLB needed." },
	{ "reclaim_parked", "Pages that were taken out of the TLBs as reclaim began their batch." },
	{ "reclaim_parked_ahead", "Pages that were taken out of the TLBs ahead of reclaim." },
	{ "recycle_declined", "Unmaps of marked mappings that could not be recycled." },
	{ "recycle_deferred", "Unmaps of recycled mappings that needed no flush." },
	{ "recycle_reused", "Pages of recycled unmaps that latr held already." },
	{ "refilled", "Write faults that got a kept frame." },
	{ "retained_bytes", "Pages of zeroes that latr keeps mapped." },
	{ "retired", "States whose memory was freed." },
	{ "steered", "New mappings that latr placed away from addresses just unmapped." },
	{ "sweeps", "Flushes that CPUs made for pending states." },
	{ "sweeps_precise", "Sweeps that flushed only a few pages." },
	{ "tables_reused", "Page tables that went from one mapping to the next." },
	{ "writeback_cleaned", "PTEs that were write-protected in a batch." },
	{ "zeropage_given", "Pages that took the place of the shared zero page." },
	{ "zeropage_returned", "Such pages that were never written." },
};

/* NULL for a counter that stands by itself. */
const struct family *family_of(const char *name)
{
	for (const struct family *family = families; family->prefix; family++)
		if (!strncmp(name, family->prefix, strlen(family->prefix)))
			return family;
	return NULL;
}

/* One sentence. */
const char *describe_counter(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (!strcmp(name, meanings[i][0]))
			return meanings[i][1];
	return family_of(name) ? family_of(name)->help : text_of("The value of /sys/kernel/latr/stats/%s.", name);
}

/* These describe the present moment, so an interval does not subtract them. */
bool is_gauge(const char *name)
{
	size_t length = strlen(name);

	return !strcmp(name, "pending_states") ||
	       (length > 6 && !strcmp(name + length - 6, "_bytes"));
}

struct counter *list_counters(void)
{
	char **names = sysfs_list("stats");
	struct counter *counters;
	size_t count = 0;

	while (names[count])
		count++;
	counters = must(calloc(count + 1, sizeof(*counters)));
	while (count--)
		counters[count].name = names[count];
	return counters;
}

static void note_total(struct counter *counter, unsigned long long now)
{
	/* A counter falls only if the module was loaded again, or its rule was taken back. */
	bool absolute = is_gauge(counter->name) || now < counter->total;

	counter->shown = absolute ? now : now - counter->total;
	counter->total = now;
}

void sample_counters(struct counter *counter)
{
	for (; counter->name; counter++)
		note_total(counter, sysfs_number("stats", counter->name));
}

/* The file's first line names the counters. Each other line has their values, and then a rule as in a scope. */
struct rule_counters *sample_rules(const struct rule_counters *before)
{
	struct rule_counters *all = must(calloc(MAX_RULES + 1, sizeof(*all))), blank = {};
	char *rest = read_text_file(RULES, NULL), *line, *word;

	if (!rest)
		die(EXIT_FAILED, "cannot read " RULES ": %m; use the latrctl that came with the module");
	line = strsep(&rest, "\n");
	for (size_t i = 0; (word = strsep(&line, " ")) && line && i < ARRAY_SIZE(blank.counters) - 1; i++)
		blank.counters[i].name = word;

	for (struct rule_counters *each = all; (line = strsep(&rest, "\n")) && *line; each++) {
		const struct rule_counters *old = before;
		char *rule = line + strspn(line, "0123456789 ");

		*each = blank;
		each->rule = strsep(&rule, " ");
		each->cgroup = strchr(rule, ' ') + 1;
		while (old && old->rule && (strcmp(old->rule, each->rule) || strcmp(old->cgroup, each->cgroup)))
			old++;
		for (size_t i = 0; blank.counters[i].name; i++) {
			each->counters[i].total = old ? old->counters[i].total : 0;
			note_total(&each->counters[i], strtoull(line, &line, 10));
		}
	}
	return all;
}
