// SPDX-License-Identifier: GPL-2.0
/* Each member of the malloc family keeps its contract, and is counted. */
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

/*
 * Leave slack in this arena, and let the main one grow through @member. Only a
 * member that is counted makes the slack go before it returns.
 */
static void *leave_slack(void *barrier)
{
	cycle(8 * MIB, BLOCK, 1);
	pthread_barrier_wait(barrier);
	return stay(NULL);
}

static void grow_through(const char *name, void *(*member)(size_t))
{
	static pthread_barrier_t barrier;
	long before = rss_mib();

	allocate = malloc;
	pthread_barrier_init(&barrier, NULL, 2);
	start(leave_slack, &barrier);
	pthread_barrier_wait(&barrier);
	allocate = member;
	pile_up(4 * MIB, 65536);
	printf("%s=%ld\n", name, rss_mib() - before);
}

static void members_are_counted(void)
{
	grow_through("malloc", malloc);
	grow_through("calloc", by_calloc);
	grow_through("realloc", by_realloc);
	grow_through("reallocarray", by_reallocarray);
	grow_through("memalign", by_memalign);
	grow_through("aligned_alloc", by_aligned_alloc);
	grow_through("posix_memalign", by_posix_memalign);
	grow_through("valloc", by_valloc);
	grow_through("pvalloc", by_pvalloc);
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
	{ "members_are_counted", members_are_counted },
	{ "edges", edges },
	{}
};
