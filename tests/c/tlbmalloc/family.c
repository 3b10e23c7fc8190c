// SPDX-License-Identifier: GPL-2.0
/* Each member of the malloc family keeps its contract, and is sampled. */
#include <stdint.h>

#include "scenario.h"

static void *aligned(void *block, size_t alignment)
{
	CHECK((uintptr_t)block % alignment == 0);
	return block;
}

static void *by_calloc(size_t size)
{
	char *block = calloc(size, 1);

	CHECK(block && !block[0] && !memcmp(block, block + 1, size - 1));
	return block;
}

static void *by_realloc(size_t size)
{
	char *block = realloc(strdup("kept"), size);

	CHECK(block && !strcmp(block, "kept"));
	return block;
}

static void *by_reallocarray(size_t size)
{
	return reallocarray(NULL, size, 1);
}

static void *by_memalign(size_t size)
{
	return aligned(memalign(256, size), 256);
}

static void *by_aligned_alloc(size_t size)
{
	return aligned(aligned_alloc(256, size), 256);
}

static void *by_posix_memalign(size_t size)
{
	void *block;

	CHECK(!posix_memalign(&block, 256, size));
	return aligned(block, 256);
}

static void *by_valloc(size_t size)
{
	return aligned(valloc(size), PAGE);
}

static void *by_pvalloc(size_t size)
{
	return aligned(pvalloc(size), PAGE);
}

static void *leave_top(void *barrier)
{
	cycle(40 * MIB, BLOCK, 1);
	pthread_barrier_wait(barrier);
	return stay(NULL);
}

/* Let the main arena grow through the named member. Unless that is sampled, the other top stays. */
static void grow_through(void)
{
	static const struct {
		const char *name;
		void *(*function)(size_t size);
	} members[] = {
		{ "malloc", malloc }, { "calloc", by_calloc }, { "realloc", by_realloc },
		{ "reallocarray", by_reallocarray }, { "memalign", by_memalign },
		{ "aligned_alloc", by_aligned_alloc }, { "posix_memalign", by_posix_memalign },
		{ "valloc", by_valloc }, { "pvalloc", by_pvalloc },
	}, *member = members;
	pthread_barrier_t barrier;

	while (strcmp(member->name, arguments[0]))
		member++;
	pthread_barrier_init(&barrier, NULL, 2);
	start(leave_top, &barrier);
	pthread_barrier_wait(&barrier);
	allocate = member->function;
	pile_up(40 * MIB, 65536);
	printf("rss_mib=%ld\n", rss_mib());
}

static void *calloc_over_old_contents(void *unused)
{
	for (size_t size = 3 * PAGE; size < 64 * MIB; size *= 3) {
		cycle(8 * MIB, BLOCK, 2);
		pile_free(pile_up(size, size));
		free(by_calloc(size));
		free(by_calloc(2 * size));
	}
	return unused;
}

static void calloc_clears(void)
{
	finish(start(calloc_over_old_contents, NULL));
}

#define FAILS(call) (errno = 0, !(call) && errno == ENOMEM)

static void *check_edges(void *unused)
{
	/* Unknown to the compiler, which would refuse it. */
	size_t huge = strtoull("-4096", NULL, 10);
	void *(*resize)(void *, size_t) = realloc;
	char *block = strdup("kept");
	void *untouched = &huge;

	CHECK(FAILS(malloc(huge)) && FAILS(calloc(huge, 2)) && FAILS(memalign(64, huge)));
	CHECK(FAILS(reallocarray(NULL, huge, 2)));
	CHECK(FAILS(resize(block, huge)) && !strcmp(block, "kept"));
	CHECK(posix_memalign(&untouched, 3, 8) == EINVAL && untouched == &huge);
	for (size_t size = 64; size < 256 * MIB; size *= 4) {
		block = resize(block, size);
		CHECK(block && !strcmp(block, "kept") && malloc_usable_size(block) >= size);
	}
	CHECK(!resize(block, 0));

	errno = EDOM;
	free(NULL);
	cycle(8 * MIB, BLOCK, 2);
	cycle(8 * MIB, 4 * MIB, 2);
	malloc_trim(0);
	CHECK(errno == EDOM);
	return unused;
}

static void edges(void)
{
	CHECK(!errno);
	check_edges(NULL);
	errno = EDOM;
	finish(start(check_edges, NULL));
	CHECK(errno == EDOM);
}

const struct scenario family_scenarios[] = {
	{ "grow_through", grow_through },
	{ "calloc_clears", calloc_clears },
	{ "edges", edges },
	{}
};
