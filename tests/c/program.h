/* SPDX-License-Identifier: GPL-2.0 */
/* What the programs in tests/ and bench/ share. They are built with -D_GNU_SOURCE. */
#ifndef LATR_PROGRAM_H
#define LATR_PROGRAM_H

#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

/* Keep the calling thread on @cpu. This fails if that CPU is offline. */
static inline bool try_pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return !sched_setaffinity(0, sizeof(set), &set);
}

static inline void pin(int cpu)
{
	if (!try_pin(cpu))
		err(1, "cannot run on CPU %d", cpu);
}

/* The result of a system call, which must not have failed. */
static inline long must(long result, const char *call)
{
	if (result == -1)
		err(2, "%s", call);
	return result;
}

static inline void *map_or_exit(size_t size, int protection, int flags, int file)
{
	return (void *)must((long)mmap(NULL, size, protection, flags, file, 0), "mmap");
}

/* This gives the process an MMU notifier. */
static inline void create_vm(void)
{
	must(ioctl(must(open("/dev/kvm", O_RDWR), "/dev/kvm"), KVM_CREATE_VM, 0), "KVM_CREATE_VM");
}

/* In nanoseconds. */
static inline double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

#endif /* LATR_PROGRAM_H */
