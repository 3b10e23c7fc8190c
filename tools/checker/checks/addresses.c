// SPDX-License-Identifier: GPL-2.0
/* Rule 2: no address gets a new translation while a CPU may hold the old one. */
#include <asm/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>

#include "harness/steps.h"

#define STACK_TOP	(ARENA + 8 * MIB)

static char *leave_stale(char *address)
{
	address = map_used(address, PAGE);
	unmap(address, PAGE);
	return address;
}

/* Both threads see one page at @address, and neither loses a store. */
static void check_shared_view(char *address)
{
	*address = NEW;
	CHECK(peer_read(address) == NEW);
	CHECK(peer_write(address, STORED) == STORED);
	CHECK(try_read(address) == STORED);
}

static void check_and_unmap(char *address)
{
	CHECK(address != MAP_FAILED);
	check_shared_view(address);
	unmap(address, PAGE);
}

TEST(mmap_after_munmap_sees_new_page, NOTHING, .guards = "STEER,MMAP", .shows = "munmap_deferred")
{
	leave_stale(NULL);
	check_and_unmap(map_fresh(NULL, PAGE));
}

TEST(mmap_is_steered_and_needs_no_flush, NOTHING, .guards = "STEER",
	.shows = "munmap_deferred steered")
{
	long flushes = counter("forced_backstop");

	need_steering();
	leave_stale(NULL);
	check_and_unmap(map_fresh(NULL, PAGE));
	CHECK(counter("forced_backstop") == flushes);
}

/* Take the rest of the lowest block in use, so that the search goes on in one with no page table. */
static void fill_lowest_block(void)
{
	char *filler = mmap(NULL, HUGE + PAGE, PROT_NONE, PRIVATE, -1, 0), *plug;

	NEED(filler != MAP_FAILED);
	/* 6.8 aligns any mapping of that size, and would use the gaps above those first. */
	do {
		plug = mmap(NULL, 64 * PAGE, PROT_NONE, PRIVATE, -1, 0);
		NEED(plug != MAP_FAILED);
	} while (plug > filler);
	munmap(plug, 64 * PAGE);
	munmap(filler, -(unsigned long)filler % HUGE);
}

TEST(reused_page_table_shows_only_the_new_mapping, NOTHING, .guards = "MMAP,STEER",
	.shows = "munmap_deferred tables_reused", .rounds = 400)
{
	static bool filled;
	char *memory;

	need_steering();
	if (!filled)
		fill_lowest_block();
	filled = true;
	memory = map_fresh(NULL, 64 * PAGE);
	CHECK(peer_read(memory) == 0);
	check_shared_view(memory);
	unmap(memory, 64 * PAGE);
}

/* Steering walks down, one mapping at a time. Returns the last, which is gone. */
static char *walk_down(void)
{
	char *last = NULL;

	for (int call = 0; call < 6; call++) {
		last = map_fresh(NULL, 8 * PAGE);
		*last = OLD;
		unmap(last, 8 * PAGE);
	}
	return last;
}

static void next_mapping_must_spare(char *live)
{
	char *next;

	*live = STORED;
	next = map_fresh(NULL, 8 * PAGE);
	CHECK(*live == STORED);
	unmap(next, 8 * PAGE);
	unmap(live, PAGE);
}

TEST(steering_never_lands_on_a_live_mapping, NOTHING, .shows = "steered")
{
	char *live = mmap(walk_down() - PAGE, PAGE, READ_WRITE, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0);

	need_steering();
	if (live != MAP_FAILED)
		next_mapping_must_spare(live);
}

TEST(mmap_succeeds_when_only_a_stale_address_is_free, NOTHING, .guards = "MMAP", .shows = BACKSTOP)
{
	static char *hole;

	if (!hole) {
		hole = map_fresh((char *)(1800 * MIB), PAGE);
		for (size_t size = 1024 * MIB; size >= PAGE; size /= 2)
			while (mmap(NULL, size, PROT_NONE, PRIVATE | MAP_32BIT, -1, 0) != MAP_FAILED)
				;
	}
	leave_stale(hole);
	check_and_unmap(mmap(NULL, PAGE, READ_WRITE, PRIVATE | MAP_32BIT, -1, 0));
}

TEST(munmap_that_starts_in_a_hole_is_deferred, NOTHING, .guards = "MMAP", .shows = BACKSTOP)
{
	map_used(ARENA + PAGE, PAGE);
	unmap(ARENA, 2 * PAGE);
	check_shared_view(map_fresh(ARENA + PAGE, PAGE));
	/* Not a munmap(), so that the one above is the only one. */
	map_at(ARENA + PAGE, PAGE, PROT_NONE, PRIVATE, -1);
}

TEST(map_fixed_onto_unmapped_range_sees_new_page, NOTHING, .guards = "MMAP", .shows = BACKSTOP)
{
	check_and_unmap(map_fresh(leave_stale(NULL), PAGE));
}

TEST(hint_onto_unmapped_range_is_taken_and_sees_new_page, NOTHING, .guards = "MMAP",
	.shows = BACKSTOP)
{
	CHECK(mmap(leave_stale(ARENA), PAGE, READ_WRITE, PRIVATE, -1, 0) == ARENA);
	check_and_unmap(ARENA);
}

TEST(shmat_onto_unmapped_range_sees_new_page, NOTHING, .guards = "MMAP", .shows = BACKSTOP)
{
	int segment = shmget(IPC_PRIVATE, PAGE, 0600);

	NEED(segment >= 0);
	CHECK(shmat(segment, leave_stale(ARENA), 0) == ARENA);
	shmctl(segment, IPC_RMID, NULL);
	check_shared_view(ARENA);
	shmdt(ARENA);
}

TEST(brk_onto_unmapped_range_sees_new_page, NOTHING, .guards = "BRK", .shows = BACKSTOP)
{
	char *end = (char *)(((unsigned long)sbrk(0) + PAGE - 1) & -PAGE);

	NEED(!brk(end));
	CHECK(!brk(leave_stale(end) + PAGE));
	check_shared_view(end);
}

TEST(mremap_onto_unmapped_range_sees_new_page, NOTHING, .guards = "MREMAP_MOVE", .shows = BACKSTOP)
{
	/* Untouched, so that the move itself has nothing to flush. */
	char *source = map_fresh(NULL, PAGE);

	check_and_unmap(mremap(source, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			       leave_stale(ARENA)));
}

TEST(mremap_growing_over_unmapped_range_sees_new_page, NOTHING, .guards = "MREMAP_GROW",
	.shows = BACKSTOP)
{
	map_used(ARENA, 2 * PAGE);
	unmap(ARENA + PAGE, PAGE);
	CHECK(mremap(ARENA, PAGE, 2 * PAGE, 0) == ARENA);
	check_shared_view(ARENA + PAGE);
	unmap(ARENA, 2 * PAGE);
}

static void map_stack(void)
{
	*map_at(STACK_TOP, PAGE, READ_WRITE, PRIVATE | MAP_GROWSDOWN, -1) = NEW;
}

/* Leave a stale page two below a stack, with nothing in between. */
static char *leave_stale_below_stack(void)
{
	char *fence = map_fresh(STACK_TOP - PAGE, PAGE);

	/* latr remembers where it found no stack, and must notice the new one. */
	leave_stale(NULL);
	map_stack();
	leave_stale(fence - PAGE);
	unmap(fence, PAGE);
	return fence - PAGE;
}

static void check_peer_grows_stack(char *address)
{
	CHECK(peer_write(address, STORED) == STORED);
	CHECK(try_read(address) == STORED);
	unmap(address, STACK_TOP + PAGE - address);
}

TEST(stack_growing_over_unmapped_range_sees_new_page, NOTHING, .guards = "STACK_REACH,STACK_GROW",
	.shows = BACKSTOP)
{
	char *address = leave_stale_below_stack();

	check_shared_view(address);
	unmap(address, 3 * PAGE);
}

TEST(store_that_should_grow_a_stack_is_not_lost, NOTHING, .guards = "STACK_REACH",
	.shows = BACKSTOP " fallback_stack")
{
	check_peer_grows_stack(leave_stale_below_stack());
}

TEST(store_that_should_grow_a_new_stack_is_not_lost, NOTHING, .guards = "STACK_REACH",
	.shows = BACKSTOP)
{
	char *address = leave_stale(STACK_TOP - PAGE);

	map_stack();
	check_peer_grows_stack(address);
}

static void limit_stacks(size_t size)
{
	NEED(!setrlimit(RLIMIT_STACK, &(struct rlimit){ size, RLIM_INFINITY }));
}

/* As in a static program on a kernel that puts the vDSO above the stack. */
TEST(highest_mapping_below_a_stack_is_deferred, NOTHING, .shows = "munmap_deferred")
{
	long refused = counter("fallback_stack");

	limit_stacks(MIB);
	map_stack();
	leave_stale(ARENA);
	CHECK(counter("fallback_stack") == refused);
}

TEST(store_that_should_grow_a_stack_to_its_new_limit_is_not_lost, NOTHING, .guards = "STACK_LIMIT",
	.shows = BACKSTOP)
{
	limit_stacks(MIB);
	map_stack();
	leave_stale(ARENA);
	limit_stacks(16 * MIB);
	check_peer_grows_stack(ARENA);
}

TEST(store_that_should_grow_a_stack_to_a_limit_set_from_outside_is_not_lost, NOTHING,
	.guards = "STACK_LIMIT", .shows = BACKSTOP, .rounds = 10)
{
	struct rlimit limit;
	int go[2], done[2];
	char byte = 0;
	pid_t child;

	limit_stacks(MIB);
	NEED(!getrlimit(RLIMIT_STACK, &limit) && !pipe(go) && !pipe(done));
	limit.rlim_cur = 16 * MIB;
	child = fork();
	if (!child)
		_exit(read(go[0], &byte, 1) != 1 || prlimit(getppid(), RLIMIT_STACK, &limit, NULL) ||
		      write(done[1], &byte, 1) != 1);
	map_stack();
	leave_stale(ARENA);
	NEED(write(go[1], &byte, 1) == 1 && read(done[0], &byte, 1) == 1);
	check_peer_grows_stack(ARENA);
	NEED(child_passed(child));
}

#ifdef __x86_64__
/* Unmap the vDSO and its data pages, and return the offset of its code among them. */
static size_t unmap_vdso(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char *start, *end, *first = NULL, line[256];
	size_t offset = 0;

	while (!offset && fgets(line, sizeof(line), maps)) {
		NEED(sscanf(line, "%p-%p", &start, &end) == 2);
		if (!first && strstr(line, "[vvar"))
			first = start;
		if (strstr(line, "[vdso]"))
			offset = start - first;
	}
	fclose(maps);
	if (!offset)
		finish(SKIPPED, "this kernel maps no vDSO");
	need_call(munmap(first, end - first), "unmapping the vDSO");
	return offset;
}

TEST(vdso_onto_unmapped_range_sees_new_page, NOTHING, .guards = "SPECIAL", .shows = BACKSTOP)
{
	char *code = leave_stale(ARENA + unmap_vdso());

	NEED(syscall(SYS_arch_prctl, ARCH_MAP_VDSO_64, ARENA) >= 0);
	CHECK(peer_read(code + 1) == 'E');
}
#endif
