// SPDX-License-Identifier: GPL-2.0
/* Give parts of the kernel an interest in the test's memory. */
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "harness/harness.h"

#define TOO_LARGE (3 * MIB)

static struct io_uring_params layout;

/* Make one page the registered buffer of a new ring. Returns the ring, or -1. */
int pin_buffer(char *page)
{
	int ring;

	memset(&layout, 0, sizeof(layout));
	ring = need_call(syscall(SYS_io_uring_setup, 1, &layout), "io_uring");
	if (syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
		    &(struct iovec){ page, PAGE }, 1))
		return -1;
	return ring;
}

/* The one request of the latest ring: move its page to or from the start of @file. */
void transfer_pinned(int ring, char *page, int file, bool to_file)
{
	char *queues = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	NEED(queues != MAP_FAILED && request != MAP_FAILED);
	*request = (struct io_uring_sqe){
		.opcode = to_file ? IORING_OP_WRITE_FIXED : IORING_OP_READ_FIXED,
		.fd = file,
		.addr = (unsigned long)page,
		.len = PAGE,
	};
	*(unsigned int *)(queues + layout.sq_off.tail) = 1;
	NEED(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
	NEED(((struct io_uring_cqe *)(queues + layout.cq_off.cqes))->res == PAGE);
}

/* A device writes to the page and dirties nothing, and later reclaim comes for it. */
void check_read_survives_reclaim(char *page)
{
	int ring = pin_buffer(page);

	transfer_pinned(ring, page, memory_file(PAGE), false);
	NEED(!syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, NULL, 0));
	NEED(!madvise(page, PAGE, MADV_PAGEOUT));
	CHECK(peer_read(page) == OLD);
}

/* More resident pages than latr clears in one call. */
char *map_too_large_to_purge(void)
{
	char *memory = map_fresh(ARENA + 16 * MIB, TOO_LARGE);

	keep_pages_small(memory, TOO_LARGE);
	memset(memory, OLD, TOO_LARGE);
	/* The first pin moves a page out of the movable zone, and only a later one leaves it clean. */
	NEED(!syscall(SYS_io_uring_register, pin_buffer(memory), IORING_UNREGISTER_BUFFERS, NULL, 0));
	return memory;
}

void free_lazily_in_kernel(char *too_large)
{
	NEED(!madvise(too_large, TOO_LARGE, MADV_FREE));
}

int open_userfaultfd(void)
{
	return need_call(syscall(SYS_userfaultfd, 0), "userfaultfd");
}

/* From here on a fault raises SIGBUS: on a missing page, or with @stores, on a store to a present one. */
void trap_with(int handler, char *start, size_t length, bool stores)
{
	struct uffdio_api api = { .api = UFFD_API, .features = UFFD_FEATURE_SIGBUS };
	struct uffdio_register request = {
		.range = { (unsigned long)start, length },
		.mode = stores ? UFFDIO_REGISTER_MODE_WP : UFFDIO_REGISTER_MODE_MISSING,
	};
	struct uffdio_writeprotect protection = { request.range, UFFDIO_WRITEPROTECT_MODE_WP };

	NEED(!ioctl(handler, UFFDIO_API, &api) && !ioctl(handler, UFFDIO_REGISTER, &request));
	NEED(!stores || !ioctl(handler, UFFDIO_WRITEPROTECT, &protection));
}

void trap_missing(char *start, size_t length)
{
	trap_with(open_userfaultfd(), start, length, false);
}

unsigned long long pagemap_entry(const char *address)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	unsigned long long entry;

	NEED(pread(pagemap, &entry, 8, (unsigned long)address / PAGE * 8) == 8);
	close(pagemap);
	return entry;
}

/* Where the kernel tracks that bit, every new mapping has it. */
void need_soft_dirty(void)
{
	if (!file_has("/proc/self/smaps", " sd"))
		finish(SKIPPED, "this kernel has no soft-dirty tracking");
}

/* Negative if the page is missing. */
int node_of(char *page)
{
	int node = -1;

	need_call(syscall(SYS_move_pages, 0, 1, &page, NULL, &node, 0), "move_pages()");
	return node;
}
