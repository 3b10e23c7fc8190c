// SPDX-License-Identifier: GPL-2.0
/* A page that latr holds or retains costs only the cgroup and the node that it would have cost anyway. */
#include <linux/bpf.h>
#include <linux/kernel-page-flags.h>
#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "lab.h"

#define SIZE	(128 * PAGE)
#define CPUSETS	"/sys/fs/cgroup/cpusets"
#define ENTRIES	130

static void signal_turn(int end)
{
	NEED(write(end, "", 1) == 1);
}

static bool await_turn(int end)
{
	return read(end, &(char){ 0 }, 1) == 1;
}

/* Two fillings do not fit. This process has one thread, and latr holds nothing on its behalf. */
static void produce(int file, int full, int seen)
{
	put(cgroup_file("cgroup.procs"), "0");
	for (int i = 0; i < 10; i++) {
		NEED(!ftruncate(file, 0));
		fill_file(file, 2 * MIB);
		signal_turn(full);
		NEED(await_turn(seen));
	}
	_exit(PASSED);
}

TEST(cgroup_gets_back_the_pages_that_an_outsider_has_unmapped, SPARE_MACHINE, .guards = "OWN_PAYER",
	.shows = "munmap_deferred", .rounds = 1)
{
	int file = memory_file(0), full[2], seen[2];
	pid_t producer;

	hold_for_long();
	make_cgroup("3M", "0");
	NEED(!pipe(full) && !pipe(seen));
	producer = fork();
	if (!producer)
		produce(file, full[1], seen[0]);
	close(full[1]);
	while (await_turn(full[0])) {
		unmap(map_file(file, 2 * MIB, PROT_READ), 2 * MIB);
		signal_turn(seen[1]);
	}
	CHECK(child_passed(producer));
	CHECK(!oom_events());
}

/* What one of the files /proc/kpage* says of the frame behind @page. */
static unsigned long long page_record(const char *path, const char *page)
{
	unsigned long long frame = pagemap_entry(page) & ((1ULL << 55) - 1), record;
	int file = open(path, O_RDONLY);

	NEED(pread(file, &record, 8, frame * 8) == 8);
	close(file);
	return record;
}

/* The statistics of a cgroup lag, so ask about each page. */
static void check_charged_to_cgroup(char *memory)
{
	struct stat cgroup;

	NEED(!stat(site.cgroup, &cgroup));
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(page_record("/proc/kpagecgroup", memory + offset) == cgroup.st_ino);
}

static void read_each_page(char *memory, size_t length)
{
	for (size_t offset = 0; offset < length; offset += PAGE)
		CHECK(try_read(memory + offset) == 0);
}

TEST(page_read_before_a_move_is_charged_to_the_new_cgroup, KNOWN_MACHINE, .guards = "CGROUP_MOVE",
	.shows = GIVEN, .rounds = 1)
{
	char *memory = map_habitual(SIZE);

	make_cgroup("max", "0");
	read_each_page(memory, SIZE);
	join_cgroup();
	memset(memory, NEW, SIZE);
	check_charged_to_cgroup(memory);
}

TEST(page_purged_after_a_move_is_charged_to_the_new_cgroup, KNOWN_MACHINE, .guards = "OWN_CGROUP",
	.shows = "fallback_page dontneed_zeroed", .rounds = 1)
{
	char *memory = map_used(ARENA + PAGE, SIZE);

	enter_cgroup("max", "0");
	for (int i = 0; i < 2; i++) {
		purge(memory, SIZE);
		memset(memory, NEW, SIZE);
	}
	check_charged_to_cgroup(memory);
}

TEST(page_after_a_move_is_no_frame_that_was_kept_before, KNOWN_MACHINE, .guards = "KEPT_CGROUP",
	.shows = REFILLED, .rounds = 1)
{
	char *memory;

	/* A first move is slow, and would outlast the frames. */
	make_cgroup("max", "0");
	put("/sys/fs/cgroup/cgroup.procs", "0");
	memory = map_refilled(SIZE);
	join_cgroup();
	memset(memory, NEW, SIZE);
	check_charged_to_cgroup(memory);
}

/* Reading is free on the stock kernel. Here it fills chunks that were begun in another cgroup. */
TEST(pages_read_after_a_move_never_overflow_the_new_cgroup, SPARE_MACHINE, .guards = "OOM,RECLAIM",
	.shows = GIVEN, .rounds = 1)
{
	char *table = map_habitual(448 * PAGE);

	NEED(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	make_cgroup("2560K", "0");
	for (size_t page = 0; page < 448; page += 64)
		CHECK(try_read(table + page * PAGE) == 0);
	join_cgroup();
	read_each_page(table, 448 * PAGE);
	memset(map_fresh(NULL, 384 * PAGE), NEW, 384 * PAGE);
}

static long read_few_pages(void *memory)
{
	read_each_page(memory, 8 * PAGE);
	return 0;
}

static bool is_on_lru(char *page)
{
	return page_record("/proc/kpageflags", page) & 1 << KPF_LRU;
}

/* Reclaim empties only its own CPU's batch. A page in another stays charged after its release. */
TEST(page_given_for_a_read_stays_in_no_batch_of_its_cpu, KNOWN_MACHINE, .guards = "OUT_OF_BATCH",
	.shows = GIVEN, .rounds = 5)
{
	char *memory = map_habitual(8 * PAGE);
	long given = counter(GIVEN), returned = counter("zeropage_returned");

	peer_call(read_few_pages, memory);
	peer_touch(memory, 8 * PAGE);
	/* A page of the kernel's own may well be in a batch. */
	NEED(counter(GIVEN) - given >= 8 && counter("zeropage_returned") == returned);
	for (size_t offset = 0; offset < 8 * PAGE; offset += PAGE)
		CHECK(is_on_lru(memory + offset));
}

static size_t cgroup_bytes(const char *name)
{
	return number_after(cgroup_file(name), "");
}

/* The entries of such a map are charged without any reclaim. Each takes 2 KiB, or thrice that with slub_debug. */
static void check_fills_bpf_map(void (*before)(char *memory), int entries)
{
	static char value[1900];
	union bpf_attr map = {
		.map_type = BPF_MAP_TYPE_HASH, .key_size = sizeof(int), .value_size = sizeof(value),
		.max_entries = entries, .map_flags = BPF_F_NO_PREALLOC,
	};
	char *memory;
	size_t limit;
	int file;

	hold_for_long();
	enter_cgroup("max", "0");
	file = need_call(syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map)), "bpf()");
	memory = map_habitual(15 * MIB / 8);
	/* The kernel charges 64 pages ahead where they fit, so whole batches would leave one unused. */
	limit = cgroup_bytes("memory.current") + 5 * MIB / 4 + 32 * PAGE;
	put(cgroup_file("memory.max"), "%zu", limit);
	before(memory);
	for (int key = 0; key < entries; key++) {
		union bpf_attr entry = { .map_fd = file, .key = (long)&key, .value = (long)value };

		CHECK(!syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &entry, sizeof(entry)));
	}
}

/* These need no new page table, whose charge would reclaim. */
static void read_more_than_the_room(char *memory)
{
	read_each_page(memory, 15 * MIB / 8);
}

static void unmap_most_of_the_room(char *memory)
{
	size_t used = 0;

	/* The kernel charges ahead in batches, so no fixed size would leave little enough. */
	do
		memory[used++ * PAGE] = OLD;
	while (cgroup_bytes("memory.current") + 8 * PAGE < cgroup_bytes("memory.max"));
	unmap(memory, used * PAGE);
}

/* The limit comes down on frames that are kept already, and leaves less than the map needs. */
static void keep_frames_in_the_room(char *memory)
{
	(void)memory;
	put(cgroup_file("memory.max"), "max");
	NEED(falls_to_zero("retained_bytes"));
	map_refilled(2 * MIB);
	put(cgroup_file("memory.max"), "%zu", cgroup_bytes("memory.current") + 16 * PAGE);
	NEED(counter("kept_bytes") > (long)MIB);
}

TEST(kept_frames_leave_room_for_a_charge_that_cannot_reclaim, KNOWN_MACHINE, .guards = "KEPT_ROOM",
	.shows = REFILLED, .rounds = 2)
{
	check_fills_bpf_map(keep_frames_in_the_room, 4 * ENTRIES);
}

TEST(reads_leave_room_for_a_charge_that_cannot_reclaim, KNOWN_MACHINE, .guards = "RESERVE",
	.shows = GIVEN, .rounds = 1)
{
	check_fills_bpf_map(read_more_than_the_room, ENTRIES);
}

TEST(munmap_leaves_room_for_a_charge_that_cannot_reclaim, KNOWN_MACHINE, .guards = "RESERVE",
	.shows = "fallback_paused", .rounds = 3)
{
	check_fills_bpf_map(unmap_most_of_the_room, ENTRIES);
}

static long pages_allocated(void)
{
	return number_after("/proc/vmstat", "pgalloc_dma32 ") + number_after("/proc/vmstat", "pgalloc_movable ");
}

/* If the writer were preempted with those pages in hand, another thread would meet the OOM killer. */
TEST(run_of_writes_takes_no_pages_that_its_cgroup_cannot_spare, KNOWN_MACHINE, .shows = "fallback_no_memory",
	.rounds = 1)
{
	char *memory;
	long before;

	enter_cgroup("max", "0");
	memory = map_small(ARENA, MIB);
	NEED(!madvise(memory, MIB, MADV_POPULATE_READ));
	put(cgroup_file("memory.max"), "%zu", cgroup_bytes("memory.current") + 200 * PAGE);
	before = pages_allocated();
	memset(memory, NEW, 32 * PAGE);
	CHECK(pages_allocated() - before >= 32 && pages_allocated() - before < 4 * 32);
}

/* The process is in a cpuset with both nodes. Each of its two threaded children has one. */
static void enter_cpusets(void)
{
	need_second_node();
	put("/sys/fs/cgroup/cgroup.subtree_control", "+cpuset");
	mkdir(CPUSETS, 0755);
	for (int node = 0; node < 2; node++) {
		mkdir(node ? CPUSETS "/1" : CPUSETS "/0", 0755);
		put(node ? CPUSETS "/1/cgroup.type" : CPUSETS "/0/cgroup.type", "threaded");
	}
	put(CPUSETS "/cgroup.subtree_control", "+cpuset");
	put(CPUSETS "/cpuset.mems", "0-1");
	put(CPUSETS "/0/cpuset.mems", "0");
	put(CPUSETS "/1/cpuset.mems", "1");
	put(CPUSETS "/cgroup.procs", "0");
	return_to_cpus();
}

static long join_node_1(void *unused)
{
	(void)unused;
	put(CPUSETS "/1/cgroup.threads", "0");
	run_on(PEER_CPU);
	return 0;
}

static void check_on_node_1(char *memory)
{
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(node_of(memory + offset) == 1);
}

static void check_peer_writes_to_node_1(char *memory)
{
	peer_touch(memory, SIZE);
	check_on_node_1(memory);
}

/* The body's CPU is on node 0. */
TEST(page_read_by_one_thread_is_written_in_the_cpuset_of_another, SPARE_MACHINE, .guards = "CPUSETS",
	.shows = GIVEN " fallback_watched", .rounds = 1)
{
	char *memory;

	enter_cpusets();
	memory = map_habitual(SIZE + PAGE);
	read_each_page(memory + SIZE, PAGE);
	peer_call(join_node_1, NULL);
	read_each_page(memory, SIZE);
	check_peer_writes_to_node_1(memory);
}

TEST(page_read_before_a_thread_changes_cpuset_is_written_in_the_new_one, SPARE_MACHINE,
	.guards = "CGROUP_MOVE", .shows = GIVEN, .rounds = 1)
{
	char *memory;

	enter_cpusets();
	memory = map_habitual(SIZE);
	read_each_page(memory, SIZE);
	peer_call(join_node_1, NULL);
	check_peer_writes_to_node_1(memory);
}

static int write_each_page(void *memory)
{
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		__atomic_store_n((char *)memory + offset, NEW, __ATOMIC_SEQ_CST);
	return 0;
}

/* libc has no call for this. The thread only runs write_each_page(), on a stack of its own. */
static void start_thread_in(int cgroup, char *memory)
{
	struct clone_args how = {
		.flags = CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_INTO_CGROUP,
		.stack = (unsigned long)map_fresh(NULL, 4 * PAGE),
		.stack_size = 4 * PAGE,
		.cgroup = cgroup,
	};
	long result = SYS_clone3;

	asm volatile("syscall; test %%eax, %%eax; jnz 1f\n"
		     "mov %[memory], %%rdi; call *%[body]; mov %[exit], %%eax; syscall; 1:"
		     : "+a" (result)
		     : "D" (&how), "S" (sizeof(how)), [memory] "b" (memory), [body] "d" (write_each_page),
		       [exit] "i" (SYS_exit)
		     : "rcx", "r11", "memory");
	NEED(result > 0);
}

TEST(page_read_before_a_thread_is_born_in_a_cpuset_is_written_there, SPARE_MACHINE,
	.guards = "CGROUP_MOVE", .shows = GIVEN, .rounds = 1)
{
	char *memory;

	enter_cpusets();
	memory = map_habitual(SIZE);
	read_each_page(memory, SIZE);
	start_thread_in(open(CPUSETS "/1", O_DIRECTORY), memory);
	while (try_read(memory + SIZE - PAGE) != NEW)
		usleep(1000);
	check_on_node_1(memory);
}

/* Version 2 also moves the pages that are there, but later, and from a worker. */
TEST(page_read_before_its_cpuset_changes_is_written_on_the_new_node, SPARE_MACHINE,
	.shows = GIVEN " zeropage_returned", .rounds = 1)
{
	char *memory;

	enter_cpusets();
	memory = map_habitual(SIZE);
	read_each_page(memory, SIZE);
	put(CPUSETS "/cpuset.mems", "1");
	check_peer_writes_to_node_1(memory);
}
