// SPDX-License-Identifier: GPL-2.0
/*
 * The flush log against a model that forgets nothing. The log may lose an entry, but must
 * never give a wrong one, and must keep a process's recent flushes while no other logs any.
 */
#include "kernel.h"

#include "compat/flush_log.h"

#define CONTEXTS	8
#define GENERATIONS	20000
#define RECENT		33

static struct latr_flush_log flush_log;
static unsigned long starts[CONTEXTS][GENERATIONS];
static u64 newest[CONTEXTS];

static void flush(u64 context, bool logged)
{
	u64 generation = ++newest[context];

	if (!logged)
		return;
	starts[context][generation] = 1 + below(1 << 30);
	latr_flush_log_add(&flush_log, &(struct latr_range_flush){
		.context = context, .generation = generation, .start = starts[context][generation]
	});
}

static bool finds(u64 context, u64 generation)
{
	struct latr_range_flush found;

	if (!latr_flush_log_find(&flush_log, context, generation, &found))
		return false;
	CHECK(found.start && found.start == starts[context][generation]);
	return true;
}

int main(void)
{
	for (int step = 0; step < GENERATIONS - 2 * RECENT; step++) {
		u64 context = below(CONTEXTS);

		flush(context, below(4));
		finds(context, 1 + below(newest[context] + RECENT));
	}
	for (int step = 0; step < RECENT; step++)
		flush(0, true);
	for (int age = 0; age < RECENT; age++)
		CHECK(finds(0, newest[0] - age));
	return 0;
}
