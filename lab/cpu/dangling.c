// SPDX-License-Identifier: GPL-2.0
/*
 * An entry is dangling if a CPU could have used it after its frame was freed, whether or not it
 * did. The guest's module in frames/ reports each free. Their count serves as the clock.
 */
#include "lab_cpu.h"

/* For 16 GiB of memory. */
#define MOST_FRAMES	(1UL << 22)
/* An entry is judged some time after the fact, and its frame may have been freed again by then. */
#define HISTORY		16

static uint64_t frees;
/* When each frame was freed, with the latest first. */
static uint64_t freed_at[MOST_FRAMES][HISTORY];

uint64_t frees_so_far(void)
{
	return qatomic_load_acquire(&frees);
}

void frames_freed(uint64_t first, unsigned int order)
{
	uint64_t now = qatomic_inc_fetch(&frees), end = first + (1ULL << (order & 31));

	for (uint64_t frame = first; frame < MIN(end, MOST_FRAMES); frame++) {
		for (int age = HISTORY - 1; age; age--)
			qatomic_set(&freed_at[frame][age], freed_at[frame][age - 1]);
		qatomic_set(&freed_at[frame][0], now);
	}
}

static bool freed_between(uint64_t frame, uint64_t after, uint64_t until)
{
	for (int age = 0; frame < MOST_FRAMES && age < HISTORY; age++) {
		uint64_t freed = qatomic_read(&freed_at[frame][age]);

		if (freed <= until)
			return freed > after;
	}
	return false;
}

/* A huge page is judged by its first frame: the kernel flushes before it frees only a part. */
bool report_if_dangling(int cpu, unsigned int pcid, enum kind kind, const struct entry *entry,
			uint64_t usable_until)
{
	int frame_shift = kind == TABLES ? 12 : entry->shift;
	uint64_t frame = (entry->bits & PG_ADDRESS_MASK) >> frame_shift << (frame_shift - 12);

	if (!freed_between(frame, entry->born, usable_until))
		return false;
	fprintf(stderr, "DANGLING %s: CPU %d could reach the freed frame %#lx from address %#lx under PCID %#x\n",
		kind == TABLES ? "table" : "page", cpu, frame, entry->key - entry->shift, pcid);
	return true;
}
