// SPDX-License-Identifier: GPL-2.0
/* A process with two threads whose purge waits for a userfaultfd that nobody reads. */
#include <err.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096

static void *idle(void *unused)
{
	pause();
	return unused;
}

int main(void)
{
	char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_api api = { .api = UFFD_API, .features = UFFD_FEATURE_EVENT_REMOVE };
	struct uffdio_register request = {
		.range = { (unsigned long)page, PAGE },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	int handler = syscall(SYS_userfaultfd, 0);
	pthread_t thread;

	if (ioctl(handler, UFFDIO_API, &api) || ioctl(handler, UFFDIO_REGISTER, &request) ||
	    pthread_create(&thread, NULL, idle, NULL))
		err(1, "userfaultfd");
	madvise(page, PAGE, MADV_DONTNEED);
	errx(1, "the purge did not wait");
}
