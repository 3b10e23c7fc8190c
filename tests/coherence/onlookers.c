// SPDX-License-Identifier: GPL-2.0
/* Give parts of the kernel an interest in the test's memory. */
#include <linux/io_uring.h>
#include <linux/kvm.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "harness.h"

static struct io_uring_params layout;

/* Make one page the registered buffer of a new ring. Returns the ring, or -1. */
int pin_buffer(char *page)
{
	int ring;

	memset(&layout, 0, sizeof(layout));
	ring = syscall(SYS_io_uring_setup, 1, &layout);
	NEED(ring >= 0);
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

static int trap(struct uffdio_range range, int mode)
{
	struct uffdio_api api = { .api = UFFD_API, .features = UFFD_FEATURE_SIGBUS };
	struct uffdio_register request = { .range = range, .mode = mode };
	int handler = syscall(SYS_userfaultfd, 0);

	NEED(!ioctl(handler, UFFDIO_API, &api) && !ioctl(handler, UFFDIO_REGISTER, &request));
	return handler;
}

/* From here on, an access to a missing page of the range faults. */
void trap_missing(char *start, size_t length)
{
	trap((struct uffdio_range){ (unsigned long)start, length }, UFFDIO_REGISTER_MODE_MISSING);
}

/* From here on, a store to a page of the range that is present now faults. */
void trap_stores(char *start, size_t length)
{
	struct uffdio_writeprotect request = {
		.range = { (unsigned long)start, length },
		.mode = UFFDIO_WRITEPROTECT_MODE_WP,
	};

	NEED(!ioctl(trap(request.range, UFFDIO_REGISTER_MODE_WP), UFFDIO_WRITEPROTECT, &request));
}

/* This gives the process an MMU notifier. */
void host_virtual_machine(void)
{
	int kvm = open("/dev/kvm", O_RDWR);

	if (kvm < 0)
		finish(SKIPPED, "this guest's CPU cannot host a virtual machine");
	NEED(ioctl(kvm, KVM_CREATE_VM, 0) >= 0);
}
