// SPDX-License-Identifier: GPL-2.0
/*
 * Prove, on the running kernel, that a part's hooks fire and read the right arguments.
 *
 * A symbol can exist and still be inlined where it matters. So the checks enter through
 * the system calls, from a worker that has a scratch address space. They run each time
 * that their part starts, before any process can depend on it.
 *
 * A compiler inlines only within one file, as latr refuses kernels built with LTO. So a hook
 * needs a check if safety rests on it and its function has a caller in its own file, or if it
 * reads numbers whose meaning BTF cannot confirm. docs/design.md names the exceptions.
 */
#include "base/latr.h"

#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>

#include "core/mm_record.h"
#include "core/part.h"
#include "hooks/syscall.h"

#define SHARE_TRIES	10

LATR_IMPORT(mm_alloc, struct mm_struct *, void);
LATR_IMPORT(arch_pick_mmap_layout, void, struct mm_struct *, struct rlimit *);
LATR_SYSCALL(madvise);
LATR_SYSCALL(mremap);
LATR_SYSCALL(munmap);

struct latr_symbol *const latr_selftest_symbols[] = {
	&latr_symbol(mm_alloc),
	&latr_symbol(arch_pick_mmap_layout),
	latr_syscall_symbol(madvise),
	latr_syscall_symbol(mremap),
	latr_syscall_symbol(munmap),
	NULL
};

struct selftest {
	struct work_struct work;
	const struct latr_part *part;
	const char *failed;
	int error;
};

/* Under latr_control_lock. */
static bool call_failed;
const struct latr_part *latr_part_under_test;

bool latr_try(bool success)
{
	call_failed |= !success;
	return success;
}

/* Map one page, at @address unless that is 0. */
unsigned long latr_try_map(unsigned long address, unsigned long flags)
{
	address = vm_mmap(NULL, address, PAGE_SIZE, PROT_READ | PROT_WRITE,
			  flags | (address ? MAP_FIXED : 0), 0);
	return latr_try(!IS_ERR_VALUE(address)) ? address : 0;
}

/* Write to a page, and leave it all zeroes. */
bool latr_try_touch(unsigned long address)
{
	return latr_try(!put_user(0, (char __user *)address));
}

bool latr_try_unmap(unsigned long address, unsigned long length)
{
	unsigned long before = latr_syscall_pretend(__NR_munmap);
	long result = latr_syscall(munmap, address, length);

	latr_syscall_pretend(before);
	return latr_try(!result);
}

/* Give the page at @address a new @length, at @target unless that is 0. */
bool latr_try_remap(unsigned long address, unsigned long length, unsigned long flags,
		    unsigned long target)
{
	return latr_try(latr_syscall(mremap, address, PAGE_SIZE, length, flags, target) ==
			(target ?: address));
}

bool latr_try_advice(unsigned long address, int advice)
{
	return latr_try(!latr_syscall(madvise, address, PAGE_SIZE, advice));
}

/* latr_share_get() only wakes kswapd. We can afford to wait for that. */
void *latr_try_share(const struct latr_share_kind *kind)
{
	unsigned int tries;
	void *share;

	for (tries = 1; !(share = latr_share_get(current->mm, kind)) && tries < SHARE_TRIES; tries++)
		msleep(20);
	latr_try(share);
	return share;
}

static void run_checks(struct work_struct *work)
{
	struct selftest *test = container_of(work, struct selftest, work);
	const struct latr_check *check = test->part->checks;
	struct mm_struct *mm = latr_call(mm_alloc)();
	unsigned long area = SZ_1G;
	void *share = NULL;

	test->error = -ENOMEM;
	if (!mm)
		return;
	mm->task_size = TASK_SIZE;
	latr_call(arch_pick_mmap_layout)(mm, &current->signal->rlim[RLIMIT_STACK]);

	kthread_use_mm(mm);
	if (test->part->share)
		share = latr_try_share(test->part->share);
	if (share || !test->part->share) {
		test->error = 0;
		for (; check->subject && check->passes(share, area); check++)
			area += SZ_1G;
		test->failed = check->subject;
	}
	kthread_unuse_mm(mm);

	/* Our count keeps the address from being reused while we look for it. */
	mmgrab(mm);
	mmput(mm);
	if (!test->failed && !atomic_read(&mm->mm_users) && latr_mm_find(mm))
		test->failed = "exit";
	mmdrop(mm);
}

int latr_selftest(const struct latr_part *part)
{
	struct selftest test = { .part = part };

	might_sleep();
	if (!part->checks)
		return 0;
	call_failed = false;
	latr_part_under_test = part;
	INIT_WORK_ONSTACK(&test.work, run_checks);
	/* A check takes back what it has counted, and nobody must see that meanwhile. */
	mutex_lock(&latr_counters_lock);
	schedule_work(&test.work);
	flush_work(&test.work);
	mutex_unlock(&latr_counters_lock);
	destroy_work_on_stack(&test.work);

	if (test.error)
		return latr_fail(test.error, "no memory for the self-test");
	/* latr then holds nothing, so a check proves nothing. We cannot wait, as the freezer waits for us. */
	if (test.failed && READ_ONCE(latr_suspending))
		return latr_fail(-EBUSY, "the machine is being suspended; try again when it has resumed");
	if (test.failed && call_failed)
		return latr_fail(-ENOMEM, "the self-test could not try %s", test.failed);
	if (test.failed)
		return latr_fail(-EOPNOTSUPP,
				 "the self-test found that the hook for %s does not work; use a kernel that latr was tested on",
				 test.failed);
	return 0;
}
