// SPDX-License-Identifier: GPL-2.0
/* How latr reports: the last error, the counters and the tracepoints. And the parameters of the test build. */
#include "base/latr.h"

#include <linux/errno.h>
#include <linux/moduleparam.h>
#include <linux/string.h>

#define CREATE_TRACE_POINTS
#include "base/trace.h"

char latr_error[LATR_MESSAGE_SIZE];

/* An error number cannot name a cause or a cure, so this leaves a sentence too. Returns @error. */
int latr_fail(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(latr_error, sizeof(latr_error), format, args);
	va_end(args);
	if (error == -ENOMEM)
		strlcat(latr_error, "; free some memory and try again", sizeof(latr_error));
	pr_notice("%s\n", latr_error);
	return error;
}

#define NAME(id, name) #name,
#define COUNTER_OF(id, name) \
	[LATR_##id] = LATR_COUNTER_OF_##id,

const char *const latr_stat_names[LATR_NR_STATS] = { LATR_STATS(NAME, NAME) };
static const u8 counters_of_fallbacks[] = { LATR_STATS(LATR_SKIP, COUNTER_OF) };

DEFINE_PER_CPU(u64 [LATR_UNSEEN + 1], latr_stats);
DEFINE_MUTEX(latr_counters_lock);

u64 latr_stat_sum(enum latr_stat stat)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(latr_stats[stat], cpu));
	return sum;
}

/* Record that a call takes the kernel's own path, and why. */
void latr_fall_back(enum latr_fallback reason)
{
	latr_assert(reason != LATR_GO_AHEAD);
	if (reason == LATR_NOT_OURS)
		return;
	latr_count(counters_of_fallbacks[reason]);
	trace_latr_fallback(counters_of_fallbacks[reason]);
}

#ifdef LATR_TEST

/* Names, separated by commas. A test changes them only between its runs. */
char latr_removed_guards[128];
module_param_string(faults, latr_removed_guards, sizeof(latr_removed_guards), 0200);
MODULE_PARM_DESC(faults, "Guards to remove, separated by commas");

bool latr_guard_is_removed(const char *name)
{
	const char *next = latr_removed_guards;
	size_t length;

	for (; *next; next += length + !!next[length]) {
		length = strcspn(next, ",\n");
		if (!strncmp(next, name, length) && !name[length])
			return true;
	}
	return false;
}

static char *rename[2];
module_param_array(rename, charp, NULL, 0);
MODULE_PARM_DESC(rename, "OLD,NEW: look for the symbol NEW in place of OLD");

const char *latr_test_symbol_name(const char *name)
{
	return rename[1] && !strcmp(name, rename[0]) ? rename[1] : name;
}

#endif
