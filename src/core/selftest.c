// SPDX-License-Identifier: GPL-2.0
/*
 * Prove, on the running kernel, that each hook that safety rests on fires and
 * reads the right arguments. A symbol can exist and still be inlined where it
 * matters, so we enter through the system calls, in a scratch address space.
 */
#include "base/latr.h"

#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/mman.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>
#include <asm/unistd.h>

#include "core/drain/drain.h"
#include "core/mm_record.h"
#include "core/selftest.h"
#include "compat/hooks/symbols.h"

LATR_IMPORT(mm_alloc, struct mm_struct *, void);
LATR_IMPORT(arch_pick_mmap_layout, void, struct mm_struct *, struct rlimit *);
LATR_IMPORT(_install_special_mapping, struct vm_area_struct *, struct mm_struct *,
	    unsigned long, unsigned long, unsigned long, const struct vm_special_mapping *);
LATR_IMPORT(__x64_sys_brk, long, const struct pt_regs *);
LATR_IMPORT(__x64_sys_madvise, long, const struct pt_regs *);
LATR_IMPORT(__x64_sys_mincore, long, const struct pt_regs *);
LATR_IMPORT(__x64_sys_mremap, long, const struct pt_regs *);
LATR_IMPORT(__x64_sys_munmap, long, const struct pt_regs *);

struct latr_symbol *const latr_selftest_symbols[] = {
	&latr_symbol(mm_alloc),
	&latr_symbol(arch_pick_mmap_layout),
	&latr_symbol(_install_special_mapping),
	&latr_symbol(__x64_sys_brk),
	&latr_symbol(__x64_sys_madvise),
	&latr_symbol(__x64_sys_mincore),
	&latr_symbol(__x64_sys_mremap),
	&latr_symbol(__x64_sys_munmap),
	NULL
};

/* Each check has a gigabyte of its own. */
#define AREA(n)		((n) * (unsigned long)SZ_1G)
#define PRIVATE		(MAP_PRIVATE | MAP_ANONYMOUS)

#define RECORD_TRIES	10

struct selftest {
	struct work_struct work;
	bool dontneed;
	const char *failed;
	int error;
};

/* A check whose own call fails says nothing about its hook. Under latr_control_lock. */
static bool call_failed;

static bool worked(bool success)
{
	call_failed |= !success;
	return success;
}

/* Returns 0 on failure. */
static unsigned long map(unsigned long address, unsigned long flags)
{
	address = vm_mmap(NULL, address, PAGE_SIZE, PROT_READ | PROT_WRITE,
			  flags | (address ? MAP_FIXED : 0), 0);
	return worked(!IS_ERR_VALUE(address)) ? address : 0;
}

static bool touch(unsigned long address)
{
	return worked(!put_user(1, (char __user *)address));
}

static bool reads_zero(unsigned long address)
{
	char byte;

	return worked(!get_user(byte, (char __user *)address)) && !byte;
}

static bool unmap(unsigned long address, unsigned long length)
{
	struct pt_regs *own = task_pt_regs(current);
	struct pt_regs regs = { .di = address, .si = length };
	unsigned long syscall = own->orig_ax;
	long result;

	own->orig_ax = __NR_munmap;
	result = latr_call(__x64_sys_munmap)(&regs);
	own->orig_ax = syscall;
	return worked(!result);
}

static bool remap(unsigned long address, unsigned long length, unsigned long flags,
		  unsigned long target)
{
	struct pt_regs regs = { .di = address, .si = PAGE_SIZE, .dx = length, .r10 = flags,
				.r8 = target };

	return worked(latr_call(__x64_sys_mremap)(&regs) == (target ?: address));
}

/* Quarantine one page for good. Only a backstop that covers it lifts that. */
static void set_trap(struct latr_mm *record, unsigned long address)
{
	latr_quarantine_add(&record->quarantine, address, address + PAGE_SIZE, S64_MAX);
}

static bool sprung(struct latr_mm *record)
{
	return latr_quarantine_empty(&record->quarantine);
}

static bool mmap_flushes(struct latr_mm *record)
{
	set_trap(record, AREA(1));
	return map(AREA(1), PRIVATE) && sprung(record);
}

static bool brk_flushes(struct latr_mm *record)
{
	struct pt_regs regs = { .di = AREA(2) + PAGE_SIZE };
	struct mm_struct *mm = record->mm;

	mm->start_brk = AREA(2);
	mm->brk = AREA(2);
	set_trap(record, AREA(2));
	return worked(latr_call(__x64_sys_brk)(&regs) == regs.di) && sprung(record);
}

static bool mremap_growth_flushes(struct latr_mm *record)
{
	map(AREA(3), PRIVATE);
	set_trap(record, AREA(3) + PAGE_SIZE);
	return remap(AREA(3), 2 * PAGE_SIZE, 0, 0) && sprung(record);
}

static bool mremap_move_flushes(struct latr_mm *record)
{
	unsigned long target = AREA(4) + SZ_1M;

	map(AREA(4), PRIVATE);
	set_trap(record, target);
	return remap(AREA(4), PAGE_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, target) && sprung(record);
}

static bool special_mapping_flushes(struct latr_mm *record)
{
	static struct page *no_pages[1];
	static const struct vm_special_mapping special = { .name = "[latr]", .pages = no_pages };
	struct vm_area_struct *vma;

	set_trap(record, AREA(5));
	mmap_write_lock(record->mm);
	vma = latr_call(_install_special_mapping)(record->mm, AREA(5), PAGE_SIZE, 0, &special);
	mmap_write_unlock(record->mm);
	return worked(!IS_ERR(vma)) && sprung(record);
}

static bool new_stack_flushes(struct latr_mm *record)
{
	set_trap(record, AREA(6));
	return map(AREA(7), PRIVATE | MAP_GROWSDOWN) && sprung(record);
}

static bool stack_growth_flushes(struct latr_mm *record)
{
	unsigned long below = AREA(7) - PAGE_SIZE;

	set_trap(record, below);
	return touch(below) && sprung(record);
}

static bool mmap_is_steered(struct latr_mm *record)
{
	unsigned long first = map(0, PRIVATE), second;

	if (!first || !unmap(first, PAGE_SIZE))
		return false;
	set_trap(record, first);
	second = map(0, PRIVATE);
	latr_quarantine_clear(&record->quarantine);
	return second && second != first;
}

/* The second of two VMAs must be judged, and the mark must end with the call. */
static bool munmap_is_marked(struct latr_mm *record)
{
	const struct latr_mark *mark = &record->mark;

	map(AREA(8), PRIVATE);
	map(AREA(8) + PAGE_SIZE, MAP_SHARED | MAP_ANONYMOUS);
	return unmap(AREA(8), 2 * PAGE_SIZE) && mark->start == AREA(8) &&
	       mark->end == AREA(8) + 2 * PAGE_SIZE &&
	       mark->fallback == LATR_FALLBACK_SHARED_WRITE && !mark->task;
}

static const char *munmap_failure(struct latr_mm *record)
{
	if (!munmap_is_marked(record))
		return "munmap";
	if (!mmap_flushes(record))
		return "mmap";
	if (!brk_flushes(record))
		return "brk";
	if (!mremap_growth_flushes(record))
		return "mremap in place";
	if (!mremap_move_flushes(record))
		return "mremap to a new address";
	if (!special_mapping_flushes(record))
		return "the kernel's own mappings";
	if (!new_stack_flushes(record) || !stack_growth_flushes(record))
		return "stack growth";
	if (!mmap_is_steered(record))
		return "the search for free addresses";
	return NULL;
}

/* The second page takes the answer of mincore(). */
static const char *dontneed_failure(struct latr_mm *record)
{
	struct pt_regs purge = { .di = AREA(1), .si = PAGE_SIZE, .dx = MADV_DONTNEED };
	struct pt_regs look = { .di = AREA(1), .si = PAGE_SIZE, .dx = AREA(2) };

	map(AREA(1), PRIVATE);
	map(AREA(2), PRIVATE);
	if (!touch(AREA(1)) || !worked(!latr_call(__x64_sys_madvise)(&purge)) ||
	    (cpumask_empty(latr_mm_retaining(record)) && !latr_holding_paused()) ||
	    !reads_zero(AREA(1)))
		return "madvise";
	/* Had the purge fallen back, that read would have mapped the page of zeroes. */
	if (!worked(!latr_call(__x64_sys_madvise)(&purge) && !latr_call(__x64_sys_mincore)(&look)) ||
	    !reads_zero(AREA(2)))
		return "mincore";
	return NULL;
}

/* latr_mm_create() only wakes kswapd. We can afford to wait for that. */
static struct latr_mm *create_record(struct mm_struct *mm)
{
	struct latr_mm *record;
	unsigned int tries;

	for (tries = 1; !(record = latr_mm_create(mm)) && tries < RECORD_TRIES; tries++)
		msleep(20);
	return record;
}

static void run_checks(struct work_struct *work)
{
	struct selftest *test = container_of(work, struct selftest, work);
	struct mm_struct *mm = latr_call(mm_alloc)();
	struct latr_mm *record;

	test->error = -ENOMEM;
	if (!mm)
		return;
	mm->task_size = TASK_SIZE;
	latr_call(arch_pick_mmap_layout)(mm, &current->signal->rlim[RLIMIT_STACK]);

	record = create_record(mm);
	if (record) {
		test->error = 0;
		record->selftest = true;
		kthread_use_mm(mm);
		test->failed = test->dontneed ? dontneed_failure(record) : munmap_failure(record);
		kthread_unuse_mm(mm);
	}

	/* Our count keeps the address from being reused while we look for it. */
	mmgrab(mm);
	mmput(mm);
	if (!test->failed && !atomic_read(&mm->mm_users) && latr_mm_find(mm))
		test->failed = "exit";
	mmdrop(mm);
}

static int selftest(bool dontneed)
{
	struct selftest test = { .dontneed = dontneed };

	call_failed = false;
	INIT_WORK_ONSTACK(&test.work, run_checks);
	schedule_work(&test.work);
	flush_work(&test.work);
	destroy_work_on_stack(&test.work);

	if (test.error)
		return latr_fail(test.error, "no memory for the self-test");
	if (test.failed && call_failed)
		return latr_fail(-ENOMEM, "the self-test could not try %s", test.failed);
	if (test.failed)
		return latr_fail(-EOPNOTSUPP,
				 "the self-test found that the hook for %s does not work; use a kernel that latr was tested on",
				 test.failed);
	return 0;
}

int latr_selftest_munmap(void)
{
	return selftest(false);
}

int latr_selftest_dontneed(void)
{
	return selftest(true);
}
