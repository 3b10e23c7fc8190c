// SPDX-License-Identifier: GPL-2.0
/* Add up the entries of the tracer's maps. top.bt describes their keys. */
#include <fcntl.h>
#include <limits.h>

#include "top/top.h"

/* FILEID_KERNFS: a file handle that is nothing but the number. */
#define HANDLE_TYPE 0xfe

enum measure { SHOOTDOWNS, IPIS, NANOSECONDS };

/*
 * The path of the cgroup that the kernel knows by @id, in a new allocation; or NULL if it is gone.
 * /proc/PID/cgroup would not do: many senders have ended by the time of the report.
 */
static char *cgroup_with_id(unsigned long long id)
{
	union {
		struct file_handle head;
		char room[sizeof(struct file_handle) + sizeof(id)];
	} handle = { .head = { .handle_bytes = sizeof(id), .handle_type = HANDLE_TYPE } };
	const char *mount = cgroup_mount();
	char link[32], path[PATH_MAX] = "";
	int root, directory;

	if (!mount)
		return NULL;
	memcpy(handle.head.f_handle, &id, sizeof(id));
	root = open(mount, O_RDONLY | O_CLOEXEC);
	directory = open_by_handle_at(root, &handle.head, O_PATH | O_CLOEXEC);
	close(root);
	if (directory < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", directory);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		*path = '\0';
	close(directory);
	if (strncmp(path, mount, strlen(mount)))
		return NULL;
	return must(strdup(path[strlen(mount)] ? path + strlen(mount) : "/"));
}

double share(unsigned long long part, unsigned long long whole)
{
	return whole ? (double)part / whole : 0;
}

/* Leaves the filter. */
void clear_survey(struct survey *survey)
{
	for (size_t i = 0; i < survey->nr_senders; i++) {
		free(survey->senders[i].cgroup);
		free(survey->senders[i].fallbacks);
		for (size_t j = 0; j < survey->senders[i].nr_origins; j++) {
			free(survey->senders[i].origins[j].mapping);
			free(survey->senders[i].origins[j].frames);
		}
		free(survey->senders[i].origins);
	}
	free(survey->senders);
	*survey = (struct survey){ .filter = survey->filter };
}

static bool cgroup_lies_in(const struct sender *sender, const struct target *outer)
{
	const struct target cgroup = { CGROUP, .cgroup = sender->cgroup };

	return sender->cgroup && covers(outer, &cgroup);
}

static bool lies_in_any(const struct sender *sender, const struct targets *list)
{
	const struct target process = { PROCESS, .pid = sender->pid };

	/* By its cgroup too, as the process may have ended. */
	for_each_target(listed, list)
		if (covers(listed, &process) || cgroup_lies_in(sender, listed))
			return true;
	return false;
}

/* NULL if the filter leaves it out. */
static struct sender *find_sender(struct survey *survey, struct sender *wanted, unsigned int hints)
{
	struct sender *sender = survey->senders;

	for (size_t i = 0; i < survey->nr_senders; i++)
		if (sender[i].pid == wanted->pid && sender[i].cgroup_id == wanted->cgroup_id &&
		    !strcmp(sender[i].name, wanted->name))
			return &sender[i];

	if (survey->filter.kind == PROCESS && !(hints & HINT_WATCHED))
		return NULL;
	wanted->cgroup = cgroup_with_id(wanted->cgroup_id);
	if (survey->filter.kind == CGROUP && !cgroup_lies_in(wanted, &survey->filter)) {
		free(wanted->cgroup);
		return NULL;
	}
	wanted->is_kthread = hints & HINT_KTHREAD;
	wanted->is_included = lies_in_any(wanted, &survey->settings->scope.included);
	wanted->is_excluded = lies_in_any(wanted, &survey->settings->scope.excluded);
	survey->senders = must(reallocarray(sender, survey->nr_senders + 1, sizeof(*sender)));
	survey->senders[survey->nr_senders] = *wanted;
	return &survey->senders[survey->nr_senders++];
}

static void add_fallback(struct sender *sender, const char *reason, bool observed,
			 unsigned long long count)
{
	struct fallback *all = sender->fallbacks;
	size_t at = 0;

	while (at < sender->nr_fallbacks && (all[at].observed != observed || strcmp(all[at].reason, reason)))
		at++;
	if (at == sender->nr_fallbacks) {
		all = must(reallocarray(all, ++sender->nr_fallbacks, sizeof(*all)));
		all[at] = (struct fallback){ .observed = observed };
		snprintf(all[at].reason, sizeof(all[at].reason), "%s", reason);
		sender->fallbacks = all;
	}
	all[at].count += count;
}

/* A shootdown that was sent although its feature had the chance is not removable, whatever we predict. */
static bool could_switch_on(const struct settings *settings, const struct sender *sender,
			    const char *feature)
{
	const struct target cgroup = { CGROUP, .cgroup = sender->cgroup ?: "/" };
	bool asked_for = is_opt_in(feature) ? opts_in(&settings->scope, &cgroup, feature) : settings->scope.features.count;

	if (sender->is_excluded || has_feature(&settings->unsupported, feature))
		return false;
	return !(sender->is_included && asked_for && has_feature(&settings->on, feature));
}

static struct tally judge(const struct settings *settings, struct sender *sender,
			  const struct shootdown *shootdown, unsigned long long count)
{
	struct prediction prediction = predict(shootdown);
	struct tally tally = { .shootdowns = count };

	if (!prediction.feature || (shootdown->hints & HINT_REFUSED) ||
	    !could_switch_on(settings, sender, prediction.feature))
		return tally;
	if (prediction.fallback) {
		add_fallback(sender, prediction.fallback, false, count);
		return tally;
	}
	tally.removable = count;
	tally.opt_in = strcmp(prediction.feature, OPT_IN_FEATURE) ? 0 : count;
	return tally;
}

void add_tally(struct tally *sum, const struct tally *more)
{
	sum->shootdowns += more->shootdowns;
	sum->ipis += more->ipis;
	sum->wait_ns += more->wait_ns;
	sum->removable += more->removable;
	sum->opt_in += more->opt_in;
}

void refuse_key(const char *key)
{
	die(EXIT_FAILED, "cannot read this bpftrace's output: %s", key);
}

/* A process that changes its name or cgroup, as at exec(), is several senders. NULL if it is none. */
struct sender *busiest_with(struct survey *survey, unsigned int pid)
{
	struct sender *owner = NULL;

	for (struct sender *each = survey->senders; each < survey->senders + survey->nr_senders; each++)
		if (each->pid == pid && (!owner || each->counts.all.shootdowns > owner->counts.all.shootdowns))
			owner = each;
	return owner;
}

/* The tracer prints the fallbacks last. Those of a process that sent no shootdown did no harm. */
void add_fallbacks(struct survey *survey, const char *key, unsigned long long count)
{
	unsigned int pid;
	char reason[32];

	if (sscanf(key, "%u,fallback_%31[a-z0-9_]", &pid, reason) != 2)
		refuse_key(key);
	if (busiest_with(survey, pid))
		add_fallback(busiest_with(survey, pid), reason, true, count);
}

/* @key has commas between its parts, and the stack comes last. */
void add_to_survey(struct survey *survey, const char *key, unsigned long long value)
{
	unsigned long long measure, who, name[2];
	struct sender wanted = {}, *sender;
	struct shootdown shootdown = {};
	struct tally tally = {};
	int stack = 0;

	if (sscanf(key, "%llu,%llu,%llu,%llu,%llu,%llu,%n", &measure, &who, &shootdown.flags,
		   &wanted.cgroup_id, &name[0], &name[1], &stack) != 6 || !stack)
		refuse_key(key);
	wanted.pid = who >> HINT_BITS;
	memcpy(wanted.name, name, NAME_BYTES);
	shootdown.stack = key + stack;
	shootdown.hints = who & ((1 << HINT_BITS) - 1);
	if (survey->settings->lazy_at_any_cost)
		shootdown.hints &= ~HINT_WASTEFUL;
	shootdown.cause = find_cause(shootdown.stack, shootdown.hints);
	sender = find_sender(survey, &wanted, shootdown.hints);
	if (!sender)
		return;

	if (measure == SHOOTDOWNS)
		tally = judge(survey->settings, sender, &shootdown, value);
	else if (measure == IPIS)
		tally.ipis = value;
	else
		tally.wait_ns = value;
	add_tally(&sender->counts.all, &tally);
	add_tally(&sender->counts.by_cause[shootdown.cause], &tally);
	add_tally(&survey->counts.all, &tally);
	add_tally(&survey->counts.by_cause[shootdown.cause], &tally);
}

static int busiest_first(const void *first, const void *second)
{
	const struct sender *a = first, *b = second;

	if (a->counts.all.shootdowns != b->counts.all.shootdowns)
		return a->counts.all.shootdowns < b->counts.all.shootdowns ? 1 : -1;
	return a->pid < b->pid ? -1 : a->pid > b->pid;
}

static int commonest_first(const void *first, const void *second)
{
	const struct fallback *a = first, *b = second;

	if (a->count != b->count)
		return a->count < b->count ? 1 : -1;
	return strcmp(a->reason, b->reason);
}

static int largest_first(const void *first, const void *second)
{
	const struct origin *a = first, *b = second;

	if (a->count != b->count)
		return a->count < b->count ? 1 : -1;
	return strcmp(a->frames, b->frames);
}

void sort_survey(struct survey *survey)
{
	if (!survey->nr_senders)
		return;
	qsort(survey->senders, survey->nr_senders, sizeof(*survey->senders), busiest_first);
	for (struct sender *each = survey->senders; each < survey->senders + survey->nr_senders; each++) {
		if (each->nr_fallbacks)
			qsort(each->fallbacks, each->nr_fallbacks, sizeof(*each->fallbacks), commonest_first);
		if (each->nr_origins)
			qsort(each->origins, each->nr_origins, sizeof(*each->origins), largest_first);
	}
}

/* Fills @order with the causes that occur, the commonest first, and returns their number. */
int rank_causes(const struct breakdown *counts, enum cause *order)
{
	int found = 0;

	for (enum cause cause = 0; cause < NR_CAUSES; cause++) {
		const struct tally *tally = &counts->by_cause[cause];
		int at = found;

		if (!tally->shootdowns && !tally->ipis)
			continue;
		for (; at && counts->by_cause[order[at - 1]].shootdowns < tally->shootdowns; at--)
			order[at] = order[at - 1];
		order[at] = cause;
		found++;
	}
	return found;
}
