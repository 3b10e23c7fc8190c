// SPDX-License-Identifier: GPL-2.0
/*
 * Preload this to give a program a second thread, so that its munmap() and
 * madvise() calls need a shootdown and take latr's lazy paths.
 *
 * The thread runs on another CPU during each such call and for a little while
 * after it, and otherwise sleeps. It adds no mapping, takes no signal and is
 * unknown to libc, so that the program's own checks still hold.
 */
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define THREAD		(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)
#define SPINS		1000
#define MAX_YIELDS	2000

static char stack[4096] __attribute__((aligned(16)));
static atomic_int calls, awake;
static long owner;

/* libc's wrappers set errno, which the sibling shares with the thread that started it. */
static long bare(long number, long a, long b, long c, long d)
{
	register long r10 asm("r10") = d;

	asm volatile("syscall" : "+a" (number) : "D" (a), "S" (b), "d" (c), "r" (r10)
		     : "rcx", "r11", "memory");
	return number;
}

static int accompany(void *unused)
{
	(void)unused;
	for (;;) {
		int seen = calls;

		awake = 1;
		for (int spins = 0; spins < SPINS && calls == seen; spins++)
			__builtin_ia32_pause();
		if (calls != seen)
			continue;
		awake = 0;
		bare(SYS_futex, (long)&calls, FUTEX_WAIT_PRIVATE, seen, 0);
	}
	return 0;
}

static void start(void)
{
	unsigned long all = -1, old;

	awake = 0;
	bare(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&old, sizeof(all));
	if (clone(accompany, stack + sizeof(stack), THREAD, NULL) > 0)
		owner = bare(SYS_getpid, 0, 0, 0, 0);
	bare(SYS_rt_sigprocmask, SIG_SETMASK, (long)&old, 0, sizeof(old));
}

__attribute__((constructor)) static void start_in_each_process(void)
{
	pthread_atfork(NULL, NULL, start);
	start();
}

/* A child of a bare clone() has no sibling to wait for. */
static void wake(void)
{
	calls++;
	if (awake || owner != bare(SYS_getpid, 0, 0, 0, 0))
		return;
	bare(SYS_futex, (long)&calls, FUTEX_WAKE_PRIVATE, 1, 0);
	for (int yields = 0; !awake && yields < MAX_YIELDS; yields++) {
		__builtin_ia32_pause();
		bare(SYS_sched_yield, 0, 0, 0, 0);
	}
}

static int as_libc(long result)
{
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}

int munmap(void *address, size_t length)
{
	wake();
	return as_libc(bare(SYS_munmap, (long)address, length, 0, 0));
}

int madvise(void *address, size_t length, int advice)
{
	wake();
	return as_libc(bare(SYS_madvise, (long)address, length, advice, 0));
}
