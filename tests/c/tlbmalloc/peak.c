// SPDX-License-Identifier: GPL-2.0
/* Programs that need little memory on glibc, and much more if all that they free is held. */
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "scenario.h"

#define POOL 8
#define JOB (20 * MIB)

static sem_t go[POOL], done;
static void (*job)(void);

static void *work_when_told(void *turn)
{
	while (!sem_wait(turn)) {
		job();
		sem_post(&done);
	}
	return NULL;
}

/* Have each of the pool's first @threads run @function, one after another. */
static void in_turns(void (*function)(void), int threads, int rounds)
{
	static int started;

	for (; started < threads; started++) {
		sem_init(&go[started], 0, 0);
		start(work_when_told, &go[started]);
	}
	job = function;
	for (int turn = 0; turn < threads * rounds; turn++) {
		sem_post(&go[turn % threads]);
		CHECK(!sem_wait(&done));
	}
}

static void report_peak(void)
{
	printf("peak_mib=%f\n", status("VmHWM:") / 1024.0);
}

static void given_job(void)
{
	cycle(atol(arguments[0]) * MIB, atol(arguments[1]), 2);
}

static void usual_job(void)
{
	cycle(JOB, BLOCK, 2);
}

/* Arguments: MiB, block size. */
static void turns(void)
{
	in_turns(given_job, POOL, 2);
	report_peak();
}

/* Bytes in use would be a poor measure of what this program needs. */
static void turns_beside_untouched_block(void)
{
	CHECK(malloc(2048 * MIB));
	turns();
}

/* The RSS says nothing until the last allocation is over. */
static void allocate_then_write(void)
{
	char *blocks[3 * JOB / BLOCK];
	int count = sizeof(blocks) / sizeof(*blocks);

	for (int i = 0; i < count; i++)
		blocks[i] = malloc(BLOCK);
	for (int i = 0; i < count; i++)
		memset(blocks[i], 1, BLOCK);
	while (count--)
		free(blocks[count]);
}

static void turns_that_write_late(void)
{
	in_turns(allocate_then_write, POOL, 3);
	report_peak();
}

/* Its last block outlives each job, as a result would. */
static void job_with_result(void)
{
	static __thread void *result;

	free(result);
	cycle(150 * MIB, BLOCK, 1);
	result = malloc(4 * PAGE);
}

static void turns_that_leave_a_result(void)
{
	in_turns(job_with_result, 4, 2);
	report_peak();
}

static void sparse_table(void)
{
	char *table = calloc(1, 40 * MIB);

	CHECK(table && !table[MIB]);
	*table = 1;
}

static void sparse_tables_in_new_threads(void)
{
	in_turns(usual_job, 2, 3);
	in_turns(sparse_table, POOL, 1);
	report_peak();
}

static void job_then_sparse_buffer(void)
{
	usual_job();
	CHECK(arguments[0][0] == 'c' ? calloc(1, JOB - MIB) : malloc(JOB - MIB));
}

/* glibc maps each buffer. The argument is malloc or calloc. */
static void sparse_buffers_after_jobs(void)
{
	in_turns(job_then_sparse_buffer, POOL, 1);
	report_peak();
}

/* In the main arena, glibc gets fresh memory for each round, and clears none of it. */
static void rounds_of_sparse_tables(void)
{
	char *tables[48];

	start(stay, NULL);
	free(malloc(5 * MIB));
	for (int round = 0; round < 8; round++) {
		for (int i = 0; i < 48; i++)
			tables[i] = calloc(4, MIB);
		for (int i = 48; i--;)
			free(tables[i]);
	}
	report_peak();
}

static void *map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

/* Arguments: MiB, block size, and the MiB in each of the mappings that follow. */
static void job_then_own_mappings(void)
{
	long each = atol(arguments[2]) * MIB;

	in_turns(given_job, 1, 1);
	for (long left = atol(arguments[0]) * MIB; left > 0; left -= each)
		memset(map(each), 1, each);
	report_peak();
}

/* No call tells that this memory is about to be used. Arguments: MiB, block size. */
static void job_then_reserved_memory(void)
{
	long size = atol(arguments[0]) * MIB;
	void *reserved = map(size);

	in_turns(given_job, 1, 1);
	memset(reserved, 1, size);
	report_peak();
}

static void *allocate_little(void *unused)
{
	CHECK(calloc(1, 3 * PAGE));
	sem_post(&done);
	return stay(unused);
}

static void idle_arenas_with_huge_pages(void)
{
	pthread_attr_t small;
	pthread_t thread;

	prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
	in_turns(usual_job, 2, 3);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 16 * PAGE);
	for (int i = 0; i < 60; i++) {
		CHECK(!pthread_create(&thread, &small, allocate_little, NULL));
		CHECK(!sem_wait(&done));
	}
	report_peak();
}

const struct scenario peak_scenarios[] = {
	{ "turns", turns },
	{ "turns_beside_untouched_block", turns_beside_untouched_block },
	{ "turns_that_write_late", turns_that_write_late },
	{ "turns_that_leave_a_result", turns_that_leave_a_result },
	{ "sparse_tables_in_new_threads", sparse_tables_in_new_threads },
	{ "sparse_buffers_after_jobs", sparse_buffers_after_jobs },
	{ "rounds_of_sparse_tables", rounds_of_sparse_tables },
	{ "job_then_own_mappings", job_then_own_mappings },
	{ "job_then_reserved_memory", job_then_reserved_memory },
	{ "idle_arenas_with_huge_pages", idle_arenas_with_huge_pages },
	{}
};
