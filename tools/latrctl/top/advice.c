// SPDX-License-Identifier: GPL-2.0
/*
 * What to do about a survey: explain each fallback, find the service with the most removable
 * shootdowns, and give the `latrctl tune` that finds out what it would gain.
 */
#include <math.h>

#include "top/top.h"

/* Each fallback_ counter of the module needs a row. */
static const struct reason reasons[] = {
	{ "busy", "another thread or process was using what latr needed", NULL },
	{ "map_count", "the process has as many gaps between its mappings as latr allows itself", NULL },
	{ "mapping", "latr leaves such memory alone: driver memory, hugetlb, DAX, userfaultfd, protection keys, and in a purge also files and locked memory",
	  NULL },
	{ "mid_unmap", "the kernel had to flush before the unmap was finished", NULL },
	{ "no_memory", "latr could not allocate memory for its own records",
	  "Relieve the memory pressure." },
	{ "no_room", "latr already held as much as it may",
	  "Raise budget_kb in /etc/latr.conf, or the module parameter ring_states." },
	{ "notifier", "a device or a virtual machine shares the memory of the process (KVM, RDMA, a GPU)",
	  NULL },
	{ "page", "the pages are shared since a fork, in swap or part of a huge page; or in a purge write-protected, pinned or clean",
	  "If transparent huge pages are set to `always`, try `madvise`." },
	{ "paused", "the file was being sealed, the pages were being inspected or moved, the cgroup was nearly full, or the machine was suspending",
	  NULL },
	{ "policy", "few pages are used again, or one flush serves many, so avoiding it would cost more than it saves",
	  "To avoid the interrupts whatever the cost, set `policy = always` in /etc/latr.conf." },
	{ "shared_write", "the mapping is shared, and of memory or a file that the process can write",
	  "If the program only reads the file, open it with O_RDONLY." },
	{ "stack", "a stack could grow to the unmapped addresses",
	  "If the stack is unlimited, limit it with `ulimit -s`." },
	{ "too_large", "the call gives back more memory than latr holds at once",
	  "Raise budget_kb for munmap (it helps up to 16 MiB), and dontneed_max_kb too for madvise." },
	{ "watched", "the process has had a userfaultfd, a memory policy, soft-dirty tracking or threads in different cpusets, which could tell what latr does; or a CPU quota on a real-time kernel",
	  NULL },
};

/* NULL if the module is newer than this table. */
const struct reason *find_reason(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (!strcmp(name, reasons[i].name))
			return &reasons[i];
	return NULL;
}

/* Removable shootdowns a second. At some microseconds each, no comparison could detect fewer. */
#define WORTH_TRYING		10
/* Page faults a second, which then take some percent of a CPU. */
#define MANY_FAULTS		20000
/* An opt-in feature has a price, so it must bring this share of the gain. */
#define WORTH_OPTING_IN		0.1

/* The narrowest target that gives latr the shootdowns of @sender, now and later. */
static struct target target_for(const struct sender *sender)
{
	/* It flushes for whoever owns the pages. */
	if (sender->is_kthread)
		return whole_system;
	if (is_service(sender->cgroup))
		return (struct target){ CGROUP, .cgroup = sender->cgroup };
	return (struct target){ PROCESS, .pid = sender->pid };
}

/* Outside a service, processes of one name count together: a loop may start a program anew. */
static bool belong_together(const struct sender *a, const struct sender *b)
{
	if (a->is_kthread || b->is_kthread)
		return a->is_kthread == b->is_kthread;
	return a->cgroup_id == b->cgroup_id && (is_service(a->cgroup) || !strcmp(a->name, b->name));
}

static struct tally tally_with(const struct survey *survey, const struct sender *leader)
{
	struct tally sum = {};

	for (size_t i = 0; i < survey->nr_senders; i++)
		if (survey->filter.kind != WHOLE_SYSTEM || belong_together(leader, &survey->senders[i]))
			add_tally(&sum, &survey->senders[i].counts.all);
	return sum;
}

/* Sets @best to the sum over the group with the most to gain, and returns its busiest member. */
static const struct sender *most_promising(const struct survey *survey, struct tally *best)
{
	const struct sender *leader = NULL;

	for (size_t i = 0; i < survey->nr_senders; i++) {
		const struct sender *sender = &survey->senders[i];
		struct tally sum;

		if (!sender->counts.all.removable)
			continue;
		sum = tally_with(survey, sender);
		if (sum.removable > best->removable) {
			*best = sum;
			leader = sender;
		}
	}
	return leader;
}

static char *command_for(const struct survey *survey, const struct sender *leader)
{
	struct target target = survey->filter.kind != WHOLE_SYSTEM ? survey->filter : target_for(leader);
	char *word = shell_word(target.kind == CGROUP ? target.cgroup : leader->name);
	struct process process;
	struct buffer command;

	open_buffer(&command);
	if (survey->settings->state == LATR_ABSENT)
		fputs("modprobe latr && ", command.file);
	fputs("latrctl tune ", command.file);
	if (target.kind == WHOLE_SYSTEM)
		fputs("--system", command.file);
	else if (target.kind == CGROUP)
		fprintf(command.file, "--cgroup %s", word);
	else if (read_process(target.pid, &process))
		fprintf(command.file, "--pid %d", target.pid);
	else
		fprintf(command.file, "-- %s ARGUMENTS", word);
	free(word);
	return close_buffer(&command);
}

/* The busiest sender whose fallbacks have a cure, or NULL. */
static const struct sender *find_curable(const struct survey *survey)
{
	for (const struct sender *sender = survey->senders; sender < survey->senders + survey->nr_senders; sender++)
		for (const struct fallback *each = sender->fallbacks; each < sender->fallbacks + sender->nr_fallbacks; each++)
			if (each->count >= WORTH_TRYING * survey->seconds && find_reason(each->reason) &&
			    find_reason(each->reason)->cure)
				return sender;
	return NULL;
}

struct advice advise(const struct survey *survey)
{
	const char *more = survey->settings->state == LATR_ON ? " more" : "";
	struct tally best = {};
	const struct sender *leader = most_promising(survey, &best), *curable = find_curable(survey);
	bool opt_in = share(best.opt_in, best.removable) >= WORTH_OPTING_IN;
	unsigned long long gain = best.removable - (opt_in ? 0 : best.opt_in);
	struct advice advice = {};

	if (!survey->counts.all.shootdowns) {
		advice.finding = text_of("Nothing%s to gain: there were no shootdowns. Is the load running?", more);
	} else if (gain < WORTH_TRYING * survey->seconds && curable) {
		advice.finding = text_of("latr would leave these shootdowns to the kernel, unless you change what is named above. Find out whether that pays:");
		advice.command = command_for(survey, curable);
	} else if (!leader) {
		advice.finding = text_of("Nothing%s to gain: latr cannot remove these shootdowns.", more);
	} else if (gain < WORTH_TRYING * survey->seconds) {
		advice.finding = text_of("Nothing%s to gain: latr could spare no service as many as %d shootdowns a second.",
					 more, WORTH_TRYING);
	} else {
		advice.finding = text_of("latr could remove about %.0f%% of the shootdowns of %s%s, %.0f a second%s. Measure whether that pays:",
					 100 * share(gain, best.shootdowns), leader->name,
					 best.shootdowns > leader->counts.all.shootdowns ? " and its peers" : "",
					 gain / survey->seconds, !opt_in ? "" :
					 text_of(", with the opt-in feature " OPT_IN_FEATURE "; its defaults remove %.0f%%",
						 100 * share(best.removable - best.opt_in, best.shootdowns)));
		advice.command = command_for(survey, leader);
	}
	if (!advice.command && survey->settings->state != LATR_ON && survey->faults > MANY_FAULTS * fmax(survey->seconds, 1)) {
		free(advice.finding);
		advice.finding = text_of("latr would remove few shootdowns here. But the machine takes %.0f page faults a second, and refill and prefault make those cheaper that follow a free. Try `latrctl tune` on the program that takes them.",
					 survey->faults / survey->seconds);
	}
	return advice;
}
