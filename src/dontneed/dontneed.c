// SPDX-License-Identifier: GPL-2.0
/*
 * The dontneed feature: MADV_DONTNEED zeroes in place, and releases later.
 *
 * A purge either succeeds here as a whole, or is handed to the kernel as a
 * whole. Doing part of it twice affects only stores that race with the call,
 * and every error but that for a hole is the kernel's own.
 *
 * zero_in_place.c clears the pages, retained.c remembers them, and
 * zero_release.c frees those that stay unused.
 */
#include "base/latr.h"

#include <linux/mm_inline.h>
#include <linux/mman.h>
#include <linux/sched/task.h>
#include <linux/uio.h>

#include "compat/mm/anon.h"
#include "compat/tlb/tlb.h"
#include "dontneed/dontneed.h"
#include "core/epoch.h"
#include "compat/hooks/hook.h"
#include "zeroes/release_first.h"
#include "zeroes/retained.h"
#include "core/scope.h"
#include "core/selftest.h"
#include "core/state_ring.h"
#include "dontneed/zero_in_place.h"

/* About as long as a shootdown takes. */
#define OVERLAP_SPINS 256

unsigned int latr_dontneed_max_kb = 256;

static bool active;

/* One system call, which may have many ranges. */
struct purge {
	struct latr_mm *record;
	bool found_page, found_hole;
};

static enum latr_stat purge_vmas(struct purge *purge, unsigned long start, unsigned long end)
{
	enum latr_stat fallback = LATR_GO_AHEAD;

	while (start < end && fallback == LATR_GO_AHEAD) {
		struct vm_area_struct *vma = find_vma(purge->record->mm, start);

		purge->found_hole |= !vma || vma->vm_start > start;
		if (!vma || vma->vm_start >= end)
			break;
		fallback = latr_zero_in_place(purge->record, vma, max(start, vma->vm_start),
					      min(end, vma->vm_end), &purge->found_page);
		start = vma->vm_end;
	}
	return fallback;
}

static enum latr_stat purge_range(struct purge *purge, unsigned long start, size_t length)
{
	unsigned long end = start + PAGE_ALIGN(length);
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	enum latr_stat fallback;

	if (length > min(READ_ONCE(latr_dontneed_max_kb) * 1024UL, latr_retained_limit()))
		return LATR_FALLBACK_TOO_LARGE;
	/* The kernel has an error for the first, and strips the tag from the second. */
	if (!PAGE_ALIGNED(start) || start >= TASK_SIZE_MAX)
		return LATR_FALLBACK_MAPPING;
	purge->record = purge->record ?: latr_mm_find(mm) ?: latr_mm_create(mm);
	if (!purge->record)
		return LATR_FALLBACK_NO_MEMORY;

	vma = latr_vma_lock(mm, start);
	if (vma && end <= vma->vm_end) {
		fallback = latr_zero_in_place(purge->record, vma, start, end, &purge->found_page);
		latr_vma_unlock(vma);
		return fallback;
	}
	if (vma)
		latr_vma_unlock(vma);

	mmap_read_lock(mm);
	fallback = purge_vmas(purge, start, end);
	mmap_read_unlock(mm);
	return fallback;
}

LATR_IMPORT(flush_tlb_batched_pending, void, struct mm_struct *);

/*
 * Reclaim or another thread's purge may have removed a PTE of our range and
 * not flushed yet. A third thread would then still reach the old page. They
 * announce that before they take the PTE's lock, which we have held since. So
 * one moment with no flush pending shows that all of theirs are done.
 *
 * Falling back instead would raise the same count, and send the next purge
 * after us.
 */
static void wait_for_other_flushes(struct mm_struct *mm)
{
	unsigned int spins;

	latr_call(flush_tlb_batched_pending)(mm);
	latr_epoch_settle(mm);
	for (spins = 0; mm_tlb_flush_pending(mm) && latr_guard(OVERLAP); spins++) {
		if (spins == OVERLAP_SPINS) {
			latr_count_force(LATR_FORCED_OVERLAP, latr_tlb_flush_mm(mm));
			return;
		}
		cpu_relax();
	}
}

/* Returns whether the purge is done. If not, the kernel must do it. */
static bool finish(const struct purge *purge, enum latr_stat fallback)
{
	if (fallback != LATR_GO_AHEAD) {
		latr_fall_back(fallback);
		return false;
	}
	wait_for_other_flushes(current->mm);
	if (purge->found_page && !purge->record->selftest) {
		latr_count(LATR_DONTNEED_ZEROED);
		latr_count_many(LATR_IPIS_AVOIDED, latr_tlb_count_targets(current->mm));
	}
	return true;
}

/* A process with one thread causes no shootdown. */
static bool purge_concerns_us(struct mm_struct *mm, int advice)
{
	struct latr_mm *record;

	if ((advice != MADV_DONTNEED && advice != MADV_DONTNEED_LOCKED) || mm != current->mm)
		return false;
	if (likely(READ_ONCE(active)))
		return atomic_read(&mm->mm_users) > 1 && latr_in_scope(mm);
	record = latr_mm_find(mm);
	return record && record->selftest;
}

static bool populates(int advice)
{
	return advice == MADV_POPULATE_READ || advice == MADV_POPULATE_WRITE;
}

LATR_ORIGINAL(do_madvise, int, struct mm_struct *, unsigned long, size_t, int);

static int advise(struct mm_struct *mm, unsigned long start, size_t length, int advice)
{
	struct purge purge = {};
	int result;

	/* A page that the program has asked for must not vanish in a later release. */
	if (populates(advice))
		latr_retained_release_mm(mm);
	if (!populates(advice) && finish(&purge, purge_range(&purge, start, length))) {
		latr_wrapper_done();
		return purge.found_hole ? -ENOMEM : 0;
	}
	/* The kernel may wait for a userfaultfd's reader. */
	latr_wrapper_linger();
	result = latr_original(do_madvise)(mm, start, length, advice);
	latr_linger_done();
	return result;
}

static bool advice_concerns_us(struct ftrace_regs *regs)
{
	struct mm_struct *mm = (void *)latr_arg(regs, 0);
	int advice = latr_arg(regs, 3);

	if (populates(advice))
		return latr_mm_retains(mm) && latr_guard(POPULATE);
	return purge_concerns_us(mm, advice) && latr_arg(regs, 2);
}

LATR_WRAPPER(do_madvise, advice_concerns_us, advise, .hot = true);

#ifdef LATR_HAVE_PROCESS_DONTNEED
LATR_IMPORT(pidfd_get_task, struct task_struct *, int, unsigned int *);

static bool is_own_process(int pidfd)
{
	unsigned int flags;
	struct task_struct *task = latr_call(pidfd_get_task)(pidfd, &flags);
	bool own;

	if (IS_ERR(task))
		return false;
	own = READ_ONCE(task->mm) == current->mm;
	put_task_struct(task);
	return own;
}

/* After a fallback the kernel reads the vector again, so that must not be purged here. */
static enum latr_stat purge_vector(struct purge *purge, struct iov_iter *ranges,
				   unsigned long vector, unsigned long vector_end)
{
	while (iov_iter_count(ranges)) {
		unsigned long start = (unsigned long)iter_iov_addr(ranges);
		size_t length = iter_iov_len(ranges);
		enum latr_stat fallback;

		if (!length || (start < vector_end && vector < start + PAGE_ALIGN(length)))
			return LATR_FALLBACK_MAPPING;
		fallback = purge_range(purge, start, length);
		if (fallback != LATR_GO_AHEAD)
			return fallback;
		if (purge->found_hole)
			return LATR_FALLBACK_MAPPING;
		iov_iter_advance(ranges, length);
	}
	return LATR_GO_AHEAD;
}

LATR_ORIGINAL(__x64_sys_process_madvise, long, const struct pt_regs *);

/* The kernel's loop over the vector is inlined, and no longer calls do_madvise(). */
static long advise_vector(const struct pt_regs *call)
{
	struct iovec few[UIO_FASTIOV], *many = few;
	struct purge purge = {};
	struct iov_iter ranges;
	long result = import_iovec(ITER_DEST, (struct iovec __user *)call->si, call->dx,
				   ARRAY_SIZE(few), &many, &ranges);
	bool done = result > 0 && is_own_process(call->di) &&
		    finish(&purge, purge_vector(&purge, &ranges, call->si,
						call->si + call->dx * sizeof(struct iovec)));

	kfree(many);
	latr_wrapper_linger();
	if (!done)
		result = latr_original(__x64_sys_process_madvise)(call);
	latr_linger_done();
	return result;
}

static bool vector_concerns_us(struct ftrace_regs *regs)
{
	const struct pt_regs *call = (void *)latr_arg(regs, 0);

	return !(unsigned int)call->r8 && purge_concerns_us(current->mm, call->r10);
}

LATR_WRAPPER(__x64_sys_process_madvise, vector_concerns_us, advise_vector);
#endif

static int start_dontneed(void)
{
	int error = latr_retained_start();

	if (!error)
		error = latr_selftest_dontneed();
	if (error)
		latr_retained_stop();
	else
		WRITE_ONCE(active, true);
	return error;
}

static void stop_dontneed(void)
{
	WRITE_ONCE(active, false);
	latr_retained_stop();
}

static struct latr_symbol *const advice_symbols[] = {
	&latr_hook(do_madvise),
	&latr_symbol(flush_tlb_batched_pending),
#ifdef LATR_HAVE_PROCESS_DONTNEED
	&latr_hook(__x64_sys_process_madvise),
	&latr_symbol(pidfd_get_task),
#endif
	NULL
};

static struct latr_symbol *const *const dontneed_tables[] = {
	advice_symbols,
	latr_release_first_symbols,
	latr_anon_symbols,
	NULL
};

static struct latr_hooks dontneed_hooks = { dontneed_tables };

struct latr_feature latr_dontneed_feature = {
	.name = "dontneed",
	.hooks = &dontneed_hooks,
	.start = start_dontneed,
	.stop = stop_dontneed,
	.shed = latr_retained_release_all,
};
