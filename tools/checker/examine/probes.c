// SPDX-License-Identifier: GPL-2.0
/* Measurements with the two threads of the coherence tests, each in a process of its own. */
#include "examine/examine.h"
#include "harness/harness.h"

#define STALE_TRIES	200
/* Further than a CPU fetches translations ahead, or merges them into one entry. */
#define FAR_APART	(128 * PAGE)
#define BATCHES		9
#define BATCH_NS	25e6
#define TURNS_PER_LOOK	32

static _Noreturn void answer(double first, double second)
{
	finish(PASSED, "%f %f", first, second);
}

/*
 * Count the reads of an unmapped page that succeed. Only a TLB entry that outlived its PTE can
 * serve one. A machine that keeps no such entry would pass the checks even with a faulty module.
 */
static void read_unmapped_pages(void)
{
	int stale = 0;

	for (int i = 0; i < STALE_TRIES; i++) {
		char *page = map_used(NULL, PAGE);

		unmap(page, PAGE);
		stale += peer_read(page) != FAULT;
	}
	answer(stale, STALE_TRIES);
}

/* How many pages of the mapping at ARENA have their accessed bit set. */
static long accessed_pages(void)
{
	char *text = read_text_file("/proc/self/smaps", NULL), *at, start[32];
	long kib;

	/* In a position-independent program, that mapping is the first. */
	snprintf(start, sizeof(start), "\n%lx-", (unsigned long)ARENA);
	at = text && strstr(text, start + 1) != text ? strstr(text, start) : text;
	at = at ? strstr(at, "Referenced:") : NULL;
	NEED(at && sscanf(at, "Referenced: %ld", &kib) == 1);
	free(text);
	return kib * 1024 / PAGE;
}

/*
 * The same question where the munmap feature is off, so that no entry outlives its mapping.
 * clear_refs clears accessed bits without a flush, and a CPU sets one only when it reads the PTE.
 * The peer then reads a page that it has used and one that it has not. If just one bit is set
 * again, the other read went through an entry that no longer agreed with its PTE.
 */
static void read_aged_pages(void)
{
	int stale = 0;

	for (int i = 0; i < STALE_TRIES; i++) {
		char *used = map_fresh(ARENA, FAR_APART + PAGE), *unused = used + FAR_APART;

		NEED(!madvise(used, FAR_APART + PAGE, MADV_NOHUGEPAGE) || errno == EINVAL);
		*used = OLD;
		*unused = OLD;
		CHECK(peer_read(used) == OLD);
		put("/proc/self/clear_refs", "1");
		CHECK(peer_read(used) == OLD && peer_read(unused) == OLD);
		stale += accessed_pages() == 1;
		unmap(used, FAR_APART + PAGE);
	}
	answer(stale, STALE_TRIES);
}

static void map_touch_and_unmap(void)
{
	char *page = map_fresh(NULL, PAGE);

	*page = OLD;
	unmap(page, PAGE);
}

static void touch_and_purge(void)
{
	static char *page;

	page = page ?: map_fresh(NULL, PAGE);
	*page = OLD;
	purge(page, PAGE);
}

static double nanoseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

/* Returns the time of one turn, and sets @nr_turns. */
static double time_batch(void (*turn)(void), long *nr_turns)
{
	double start = nanoseconds(), spent;
	long turns = 0;

	do {
		for (int i = 0; i < TURNS_PER_LOOK; i++)
			turn();
		turns += TURNS_PER_LOOK;
		spent = nanoseconds() - start;
	} while (spent < BATCH_NS);
	*nr_turns = turns;
	return spent / turns;
}

/* What the other CPUs receive is not our doing. */
static struct interrupts interrupts_of_our_cpus(void)
{
	struct interrupts all = read_interrupts(), ours = { .at = all.at };

	for (size_t i = 0; i < all.nr_cpus; i++)
		if ((int)all.at[i].cpu == site.cpus[BODY_CPU] || (int)all.at[i].cpu == site.cpus[PEER_CPU])
			ours.at[ours.nr_cpus++] = all.at[i];
	return ours;
}

static int by_value(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median(double values[BATCHES])
{
	qsort(values, BATCHES, sizeof(*values), by_value);
	return values[BATCHES / 2];
}

/*
 * The time and the IPIs of a turn, after one batch to warm up. Both are medians, since turns are
 * many times quicker in a batch during which another task has the peer's CPU.
 */
static void time_loop(void (*turn)(void))
{
	double times[BATCHES], ipis[BATCHES];
	long turns;

	time_batch(turn, &turns);
	for (int i = 0; i < BATCHES; i++) {
		struct interrupts before = interrupts_of_our_cpus(), after;

		times[i] = time_batch(turn, &turns);
		after = interrupts_of_our_cpus();
		ipis[i] = (double)interrupts_between(&before, &after, CALL_ROW) / turns;
	}
	answer(median(times), median(ipis));
}

static void time_unmaps(void)
{
	time_loop(map_touch_and_unmap);
}

static void time_purges(void)
{
	time_loop(touch_and_purge);
}

/* Returns only if @name is no probe's. */
void run_if_probe(const char *name)
{
	static const struct {
		const char *name;
		void (*run)(void);
		bool has_peer;
	} probes[] = {
		{ UNMAPPED_PROBE, read_unmapped_pages, true },
		{ AGED_PROBE, read_aged_pages, true },
		{ MUNMAP_LOOP, time_unmaps, true },
		{ PURGE_LOOP, time_purges, true },
		{ LONE_PURGE_LOOP, time_purges, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		if (strcmp(name, probes[i].name))
			continue;
		run_on(BODY_CPU);
		if (probes[i].has_peer)
			start_peer();
		probes[i].run();
	}
}
