// SPDX-License-Identifier: GPL-2.0
/* A virtual machine, which has page tables and a TLB of its own, runs on the memory that latr works on. */
#include <linux/kvm.h>
#include <linux/mempolicy.h>
#include <sys/ioctl.h>

#include "lab.h"

#define KSM_RUN		"/sys/kernel/mm/ksm/run"
#define SIZE		BATCH_SIZE
/* The guest has its code at address 0, and sees ARENA here. */
#define DATA		PAGE

/* In real mode: `mov al, [bx]; hlt`, and then `mov [bx], al; hlt`. */
enum entry { LOAD = 0, STORE = 3 };
static const unsigned char code[] = { 0x8a, 0x07, 0xf4, 0x88, 0x07, 0xf4 };

static int vcpu;

static void add_memory(int machine, unsigned int slot, unsigned long place, char *memory, size_t length)
{
	struct kvm_userspace_memory_region region = { slot, 0, place, length, (unsigned long)memory };

	NEED(!ioctl(machine, KVM_SET_USER_MEMORY_REGION, &region));
}

static void start_guest(void)
{
	char *text;
	int machine;

	if (vcpu)
		return;
	machine = host_virtual_machine();
	text = map_at(NULL, PAGE, READ_WRITE, PRIVATE | MAP_LOCKED, -1);
	add_memory(machine, 0, 0, memcpy(text, code, sizeof(code)), PAGE);
	add_memory(machine, 1, DATA, ARENA, SIZE);
	vcpu = ioctl(machine, KVM_CREATE_VCPU, 0);
	NEED(vcpu > 0);
}

/* Returns the byte that the guest has loaded or stored, or FAULT. */
static int run_guest(enum entry entry, char *address, char value)
{
	struct kvm_regs registers = { .rip = entry, .rax = value, .rflags = 2 };
	struct kvm_sregs segments;

	NEED(!ioctl(vcpu, KVM_GET_SREGS, &segments));
	segments.cs.base = 0;
	segments.ds.base = DATA + (address - ARENA);
	NEED(!ioctl(vcpu, KVM_SET_SREGS, &segments) && !ioctl(vcpu, KVM_SET_REGS, &registers));
	if (ioctl(vcpu, KVM_RUN, 0)) {
		NEED(errno == EFAULT);
		return FAULT;
	}
	NEED(!ioctl(vcpu, KVM_GET_REGS, &registers) && registers.rip == entry + 3U);
	return (char)registers.rax;
}

static int guest_read(char *address)
{
	return run_guest(LOAD, address, 0);
}

/* The guest finds @old in each page, and its store of @new reaches the host's other thread. */
static void check_each_page(char old, char new)
{
	for (char *page = ARENA; page < ARENA + SIZE; page += PAGE) {
		CHECK(guest_read(page) == old && run_guest(STORE, page, new) == new);
		CHECK(peer_read(page) == new);
	}
}

TEST(guest_faults_on_memory_that_was_unmapped, SPARE_MACHINE, .shows = "munmap_deferred", .rounds = 10)
{
	long refused = counter("fallback_notifier");

	start_guest();
	CHECK(guest_read(map_used(ARENA, PAGE)) == OLD);
	unmap(ARENA, PAGE);
	CHECK(guest_read(ARENA) == FAULT && counter("fallback_notifier") == refused);
}

TEST(guest_gets_kept_frames_as_zeroes, SPARE_MACHINE, .guards = "KEPT_CLEAR", .shows = REFILLED, .rounds = 2)
{
	start_guest();
	*map_small(ARENA + SIZE, PAGE) = OLD;
	map_refilled(SIZE);
	map_small(ARENA, SIZE);
	for (char *page = ARENA; page < ARENA + SIZE; page += PAGE)
		CHECK(run_guest(STORE, page, NEW) == NEW && guest_read(page + 1) == 0);
}

TEST(guest_reads_right_through_swap, SPARE_MACHINE, .shows = "parking_deferred", .rounds = 2)
{
	enter_own_cgroup();
	start_guest();
	map_used(ARENA, SIZE);
	check_each_page(OLD, NEW);
	for (int batch = 0; batch < 20 && resident(ARENA + SIZE / 2); batch++)
		reclaim_a_batch();
	NEED(!resident(ARENA + SIZE / 2));
	take_freed_frames();
	check_each_page(NEW, STORED);
}

TEST(guest_reads_right_through_ksm, SPARE_MACHINE, .shows = "migrate_parked", .rounds = 1)
{
	need_parking();
	start_guest();
	NEED(!madvise(map_used(ARENA, SIZE), SIZE, MADV_MERGEABLE));
	check_each_page(OLD, NEW);
	put(KSM_RUN, "1");
	/* ksmd parks only while a thread of ours is on another CPU, so neither of them sleeps. */
	while (number_after("/proc/self/ksm_merging_pages", "") < (long)(SIZE / PAGE))
		CHECK(guest_read(ARENA) == NEW);
	put(KSM_RUN, "0");
	take_freed_frames();
	check_each_page(NEW, STORED);
}

TEST(guest_reads_right_through_numa_balancing, SPARE_MACHINE, .shows = "numa_deferred", .rounds = 1)
{
	char *page = map_used(ARENA, PAGE), value = OLD;
	long cpus = number_after(WORKER_CPUS, "");
	time_t end = time(NULL) + 20 * slowdown();
	int node = 1, status;
	bool right = true;

	need_parking();
	need_second_node();
	start_guest();
	NEED(!syscall(SYS_move_pages, 0, 1, &page, &node, &status, MPOL_MF_MOVE));
	put(WORKER_CPUS, "1");
	put(BALANCING, "1");
	while (node && right && time(NULL) < end) {
		right = guest_read(page) == value;
		value ^= 1;
		right &= run_guest(STORE, page, value) == value;
		node = node_of(page);
	}
	put(WORKER_CPUS, "%ld", cpus);
	CHECK(right && guest_read(page) == value && peer_read(page) == value);
	NEED(!node);
}

TEST(store_of_a_guest_after_a_sync_reaches_the_disk, SPARE_MACHINE, .shows = CLEANED, .rounds = 2)
{
	char *copy = map_used(NULL, SIZE);
	int file = disk_file(SIZE);

	start_guest();
	map_at(ARENA, SIZE, READ_WRITE, MAP_SHARED, file);
	check_each_page(OLD, NEW);
	NEED(!msync(ARENA, SIZE, MS_SYNC));
	check_each_page(NEW, STORED);
	NEED(!fcntl(file, F_SETFL, O_DIRECT) && pread(file, copy, SIZE, 0) == SIZE);
	for (size_t offset = 0; offset < SIZE; offset += PAGE)
		CHECK(copy[offset] == STORED);
	close(file);
}
