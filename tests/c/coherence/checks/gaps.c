// SPDX-License-Identifier: GPL-2.0
/* Steering costs a process at most 63 mappings and 1 MiB of page tables, whatever it keeps. */
#include "lab.h"

#define STEERED		"munmap_deferred steered fallback_map_count"
#define MOST_MAPPINGS	63
#define MOST_TABLES_KIB	1024
#define BLOCK		(16 * PAGE)

static char *map_scratch(size_t length)
{
	char *scratch = map_at(NULL, length, READ_WRITE, PRIVATE | MAP_NORESERVE, -1);

	keep_pages_small(scratch, length);
	*scratch = OLD;
	return scratch;
}

static void use_scratch(size_t length)
{
	unmap(map_scratch(length), length);
}

static int mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int lines = 0, next;

	while ((next = getc(maps)) != EOF)
		lines += next == '\n';
	fclose(maps);
	return lines;
}

/* Fill the process with mappings that cannot merge, and return how many fitted. */
static int spare_mappings(void)
{
	int count = 0;

	while (mmap(ARENA + 2 * count * PAGE, PAGE, PROT_READ, PRIVATE | MAP_FIXED, -1, 0) != MAP_FAILED)
		count++;
	unmap(ARENA, 2 * count * PAGE);
	return count;
}

/* On the stock kernel the kept blocks merge into one mapping. Steering may cost two more. */
TEST(steering_never_uses_up_the_mappings, SPARE_MACHINE, .guards = "MAP_COUNT", .shows = STEERED,
	.rounds = 1)
{
	int before, after;

	put("/proc/sys/vm/max_map_count", "400");
	before = spare_mappings();
	for (int kept = 0; kept < 200; kept++) {
		map_fresh(NULL, 2 * PAGE);
		use_scratch(PAGE);
	}
	after = spare_mappings();
	put("/proc/sys/vm/max_map_count", "65530");
	CHECK(after >= before - 3);
}

/* As Ruby's heap does: map twice the size, and trim both ends. The stock kernel merges the blocks. */
TEST(blocks_that_are_trimmed_to_their_alignment_cost_few_mappings, KNOWN_MACHINE, .guards = "MAP_COUNT",
	.shows = STEERED, .rounds = 1)
{
	int before = mappings();

	for (int kept = 0; kept < 600; kept++) {
		char *start, *block;

		use_scratch(4 * PAGE);
		start = map_fresh(NULL, 2 * BLOCK);
		block = (char *)((unsigned long)(start + BLOCK) & -BLOCK);
		unmap(start, block - start);
		if (block != start + BLOCK)
			unmap(block + BLOCK, start + BLOCK - block);
	}
	CHECK(mappings() <= before + 2 + MOST_MAPPINGS);
}

/* Two mappings that have each had a fault stay apart even when the gap between them is filled. */
TEST(gaps_that_are_filled_later_cost_few_mappings, KNOWN_MACHINE, .guards = "MAP_COUNT", .shows = STEERED,
	.rounds = 1)
{
	int before = mappings();

	for (int round = 0; round < 15; round++) {
		for (int kept = 0; kept < 10; kept++) {
			use_scratch(PAGE);
			*map_fresh(NULL, PAGE) = OLD;
		}
		/* A change of settings ends the quarantine. */
		tune("deadline_ms", 40);
		for (int kept = 0; kept < 10; kept++)
			*map_fresh(NULL, PAGE) = OLD;
	}
	CHECK(mappings() <= before + 2 + MOST_MAPPINGS);
}

/* The stock kernel closes each hole with one of the new pages. Steering goes on below its last answer. */
TEST(holes_that_steering_passes_over_cost_few_mappings, KNOWN_MACHINE, .guards = "HOLES",
	.shows = "munmap_deferred steered", .rounds = 1)
{
	char *heap = map_used(NULL, 401 * PAGE);
	int before;

	/* It would use any higher gap first, such as the one that 6.8 leaves to align the peer's stack. */
	while (map_fresh(NULL, PAGE) > heap)
		;
	before = mappings();
	hold_for_long();
	for (int hole = 0; hole < 200; hole++)
		unmap(heap + (2 * hole + 1) * PAGE, PAGE);
	map_fresh(NULL, BLOCK);
	for (int page = 0; page < 200; page++)
		map_fresh(NULL, PAGE);
	CHECK(mappings() <= before + 8 + MOST_MAPPINGS);
}

/*
 * Each scratch mapping and each block is too large for the gaps before it.
 * On the stock kernel they end up as one mapping.
 */
TEST(blocks_that_become_alike_later_cost_few_mappings, KNOWN_MACHINE, .guards = "HOLES,ANY_GAP",
	.shows = STEERED, .rounds = 1)
{
	int before = mappings();
	char *blocks[150];

	hold_for_long();
	for (int i = 0; i < 150; i++) {
		use_scratch((i + 1) * PAGE);
		blocks[i] = map_at(NULL, 160 * PAGE, i % 2 ? PROT_READ : PROT_NONE, PRIVATE, -1);
	}
	for (int i = 0; i < 150; i++)
		NEED(!mprotect(blocks[i], 160 * PAGE, PROT_READ));
	CHECK(mappings() <= before + 8 + MOST_MAPPINGS);
}

/*
 * Pages of a file at the same offset never merge. The stock kernel packs them all the same, into the
 * hole of the first scratch mapping, which is too small for the later ones.
 */
TEST(pages_kept_beside_a_sparse_mapping_cost_few_page_tables, KNOWN_MACHINE, .guards = "HOLES,ANY_GAP",
	.shows = STEERED, .rounds = 1)
{
	long before = number_after("/proc/self/status", "VmPTE");
	int file = memory_file(PAGE);

	hold_for_long();
	for (int kept = 0; kept < 250; kept++) {
		size_t length = 2048 * MIB + (kept + 1) * PAGE;
		char *scratch = map_scratch(length);

		CHECK(try_read(map_at(NULL, PAGE, PROT_READ, MAP_PRIVATE, file)) == OLD);
		unmap(scratch, length);
	}
	CHECK(number_after("/proc/self/status", "VmPTE") <= before + 16 + MOST_TABLES_KIB);
}

#define IA32_MMAP2 192

/* With the system call of a 32-bit process, and so in its part of the address space. */
static char *map_as_32_bit(size_t length, int protection)
{
	unsigned int result = IA32_MMAP2;

	asm volatile("int $0x80"
		     : "+a" (result)
		     : "b" (0), "c" (length), "d" (protection), "S" (PRIVATE | MAP_NORESERVE), "D" (-1)
		     : "r8", "r9", "r10", "r11", "memory");
	return result % PAGE ? MAP_FAILED : (char *)(unsigned long)result;
}

/* That has nearly 4 GiB, of which the program and its heap take up to the lowest one. */
TEST(steering_never_splits_a_small_address_space, KNOWN_MACHINE, .guards = "SMALL_SPACE",
	.shows = "munmap_deferred", .rounds = 5)
{
	char *first = map_as_32_bit(1536 * MIB, READ_WRITE), *kept, *large;

	keep_pages_small(first, 1536 * MIB);
	peer_write(first, OLD);
	unmap(first, 1536 * MIB);
	kept = map_as_32_bit(PAGE, READ_WRITE);
	large = map_as_32_bit(2600 * MIB, PROT_NONE);
	CHECK(large != MAP_FAILED);
	unmap(large, 2600 * MIB);
	unmap(kept, PAGE);
}
