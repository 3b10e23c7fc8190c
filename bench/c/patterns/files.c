// SPDX-License-Identifier: GPL-2.0
/* Patterns that map files. Those are made in the current directory, and have no name. */
#include <fcntl.h>
#include <unistd.h>

#include "patterns.h"

/* The word of each page that holds the page's offset. */
#define LABEL 2

static int labelled_file(struct run *run)
{
	long page[PAGE / sizeof(long)] = {};

	if (run->step)
		return run->file;
	run->file = must(open(".", O_TMPFILE | O_RDWR, 0600), "O_TMPFILE");
	for (; page[LABEL] < run->size; page[LABEL] += PAGE)
		must(write(run->file, page, PAGE), "write");
	return run->file;
}

/* A search tool such as ripgrep, which maps each file for one pass. */
static void search(struct run *run)
{
	char *text = map_or_exit(run->size, PROT_READ, MAP_PRIVATE, labelled_file(run));

	for (long offset = 0; offset < run->size; offset += PAGE)
		expect(load(text + offset, LABEL) == offset);
	must(munmap(text, run->size), "munmap");
}

static void write_through_window(struct run *run, int file)
{
	char *window = map_or_exit(run->size, READ_WRITE, MAP_SHARED, file);

	fill_again(window, run);
	must(munmap(window, run->size), "munmap");
}

/* A database that appends to its log through a mapping, and then moves the mapping on. */
static void append(struct run *run)
{
	write_through_window(run, labelled_file(run));
}

/* .NET keeps its code read-only, and writes it through a second mapping. */
static void emit_code(struct run *run)
{
	if (!run->step) {
		run->file = must(memfd_create("code", 0), "memfd_create");
		must(ftruncate(run->file, run->size), "ftruncate");
		run->memory = map_or_exit(run->size, PROT_READ | PROT_EXEC, MAP_SHARED, run->file);
	}
	write_through_window(run, run->file);
	expect(load(run->memory, 1) == run->step + 1);
}

/* Wasmtime resets an instance to its module's image with a purge. */
static void reset_to_image(struct run *run)
{
	run->memory = run->memory ?: map_or_exit(run->size, READ_WRITE, MAP_PRIVATE, labelled_file(run));
	fill_new(run->memory, 2 * PAGE);
	expect(load(run->memory + PAGE, LABEL) == PAGE);
	must(madvise(run->memory, run->size, MADV_DONTNEED), "madvise");
}

/* A message queue in a mapped file, which starts the writing of each batch. */
static void enqueue(struct run *run)
{
	run->memory = run->memory ?: map_or_exit(run->size, READ_WRITE, MAP_SHARED, labelled_file(run));
	fill_again(run->memory, run);
	must(sync_file_range(run->file, 0, run->size, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE),
	     "sync_file_range");
}

/* Two jobs of fio, each with its own mapping of one file. Each writes every fourth page. */
static void write_through_two(struct run *run)
{
	struct run page = { .size = PAGE, .step = run->step };

	run->memory = run->memory ?: map_or_exit(run->size, READ_WRITE, MAP_SHARED, labelled_file(run));
	run->other = run->other ?: map_or_exit(run->size, READ_WRITE, MAP_SHARED, run->file);
	for (long offset = 0; offset < run->size; offset += 2 * PAGE)
		fill_again((offset % (4 * PAGE) ? run->other : run->memory) + offset, &page);
	must(fdatasync(run->file), "fdatasync");
}

/* Lookups in a mapped index, as Lucene does. It is meant for a cgroup that the index does not fit. */
static void look_up(struct run *run)
{
	long offset = run->step * 104729 % (run->size / PAGE) * PAGE;

	if (!run->step) {
		must(fdatasync(labelled_file(run)), "fdatasync");
		posix_fadvise(run->file, 0, 0, POSIX_FADV_DONTNEED);
		run->memory = map_or_exit(run->size, PROT_READ, MAP_SHARED, run->file);
		must(madvise(run->memory, run->size, MADV_RANDOM), "madvise");
	}
	expect(load(run->memory + offset, LABEL) == offset);
}

const struct pattern file_patterns[] = {
	{ "file_scan", search, 32 * KIB },
	{ "dirty_unmap", append, MIB },
	{ "jit_alias", emit_code, PAGE },
	{ "wasm_image", reset_to_image, 64 * KIB },
	{ "writeback", enqueue, 64 * KIB },
	{ "two_writers", write_through_two, 512 * KIB },
	{ "mapped_reads", look_up, 64 * MIB },
	{}
};
