// SPDX-License-Identifier: GPL-2.0
/*
 * The dontneed feature: a purge clears its pages in place, and they are released later.
 *
 * A purge is a call of MADV_DONTNEED or MADV_FREE. Unlike munmap(), it leaves its mapping in
 * place, so deferring its flush would let another thread read old data and lose its stores.
 * Instead, zero_in_place.c clears the pages and retains them (see zeroes/retained.h).
 *
 * A purge either succeeds here as a whole, or is handed to the kernel as a whole. Doing part of
 * it twice affects only stores that race with the call, and every error but that for a hole is
 * the kernel's own.
 *
 * The feature is opt-in, because one difference remains. If a purged page is touched and left
 * all zero, its release makes it missing again, which a later userfaultfd can see.
 */
#include "base/latr.h"

#include <linux/mm_inline.h>
#include <linux/mman.h>
#include <linux/sched/task.h>

#include "compat/mm/anon.h"
#include "core/budget.h"
#include "core/epoch.h"
#include "core/syscall.h"
#include "dontneed/zero_in_place.h"

/* About as long as a shootdown takes. */
#define OVERLAP_SPINS	256
/* Looking at the empty blocks of a longer range would take too long. */
#define LONGEST_RANGE	SZ_256M

LATR_FEATURE(dontneed);
LATR_COUNTER(dontneed_zeroed);
LATR_COUNTER(dontneed_released);

static unsigned int max_kb = 2048;

static const struct latr_retention purged = {
	&latr_dontneed_feature, LATR_FOR_NO_PAGE, &latr_dontneed_released
};

/*
 * These become missing too, although the kernel would have left them mapped and lazy-free.
 * The program may have written zeroes to one, and a page that it has written must not be
 * lazy-free: reclaim would discard whatever a device writes to it later.
 */
static const struct latr_retention freed = {
	&latr_dontneed_feature, LATR_FOR_LAZY_FREE, &latr_dontneed_released
};

static enum latr_stat purge_vmas(struct latr_purge *purge, unsigned long start, unsigned long end)
{
	enum latr_stat fallback = LATR_GO_AHEAD;

	while (start < end && fallback == LATR_GO_AHEAD) {
		struct vm_area_struct *vma = find_vma(current->mm, start);

		purge->found_hole |= !vma || vma->vm_start > start;
		if (!vma || vma->vm_start >= end)
			break;
		fallback = latr_zero_in_place(purge, vma, max(start, vma->vm_start),
					      min(end, vma->vm_end));
		start = vma->vm_end;
	}
	return fallback;
}

static enum latr_stat purge_range(struct latr_purge *purge, unsigned long start, size_t length)
{
	unsigned long end = start + PAGE_ALIGN(length);
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	enum latr_stat fallback;

	if (!purge->zeroes)
		return LATR_FALLBACK_NO_MEMORY;
	if (length > LONGEST_RANGE)
		return LATR_FALLBACK_TOO_LARGE;
	/* The kernel has an error for the first, and strips the tag from the second. */
	if (!PAGE_ALIGNED(start) || start >= TASK_SIZE_MAX)
		return LATR_FALLBACK_MAPPING;

	vma = latr_vma_lock(mm, start);
	if (vma && end <= vma->vm_end) {
		fallback = latr_zero_in_place(purge, vma, start, end);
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

/* NULL for any other advice. */
static const struct latr_retention *retention_for(int advice)
{
	if (advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED)
		return &purged;
	return advice == MADV_FREE ? &freed : NULL;
}

static struct latr_purge begin(int advice)
{
	unsigned long most = min(READ_ONCE(max_kb) * 1024UL, latr_account_limit(LATR_MAPPED_PAGES));

	return (struct latr_purge){
		latr_share_get(current->mm, &latr_zeroes_kind), retention_for(advice), PHYS_PFN(most)
	};
}

/* Returns whether the purge is done. If not, the kernel must do it. */
static bool finish(const struct latr_purge *purge, enum latr_stat fallback)
{
	struct latr_habit *habit = purge->zeroes ? &purge->zeroes->habits[purge->retention->stands_in] : NULL;

	if (fallback != LATR_GO_AHEAD) {
		latr_fall_back(fallback);
		if (habit)
			latr_policy_hear(habit, (struct latr_outcome){ .miss = fallback });
		return false;
	}
	wait_for_other_flushes(current->mm);
	if (purge->found) {
		latr_policy_hear(habit, purge->outcome);
		latr_counter_add(&latr_dontneed_zeroed, 1);
		if (purge->outcome.prepared)
			latr_count_many(LATR_IPIS_AVOIDED, latr_policy_audience(current->mm, habit).cpus);
	}
	return true;
}

static bool purge_pays(int advice)
{
	const struct latr_retention *retention = retention_for(advice);
	struct latr_zeroes *zeroes;
	enum latr_stat decision;

	if (!retention)
		return false;
	zeroes = latr_zeroes_of(current->mm);
	decision = latr_policy_decide(&latr_dontneed_feature, current->mm,
				      zeroes ? &zeroes->habits[retention->stands_in] : NULL);
	if (decision != LATR_GO_AHEAD)
		latr_fall_back(decision);
	return decision == LATR_GO_AHEAD;
}

#define LEFT_TO_THE_KERNEL	1

/*
 * Ends the wrapper and returns madvise()'s result. Or else returns LEFT_TO_THE_KERNEL, and the
 * wrapper lingers, as the kernel may wait for a userfaultfd's reader.
 */
static __always_inline int try_purge(unsigned long start, size_t length, int advice)
{
	struct latr_purge purge = begin(advice);

	if (finish(&purge, purge_range(&purge, start, length))) {
		latr_wrapper_done();
		return purge.found_hole ? -ENOMEM : 0;
	}
	latr_wrapper_linger();
	return LEFT_TO_THE_KERNEL;
}

LATR_ORIGINAL(do_madvise);

static int advise(struct mm_struct *mm, unsigned long start, size_t length, int advice)
{
	int result = try_purge(start, length, advice);

	if (result == LEFT_TO_THE_KERNEL) {
		result = latr_original(do_madvise)(mm, start, length, advice);
		latr_linger_done();
	}
	return result;
}

static bool advice_concerns_us(struct ftrace_regs *regs)
{
	return latr_arg(regs, do_madvise, mm) == current->mm && latr_arg(regs, do_madvise, length) &&
	       purge_pays(latr_arg(regs, do_madvise, advice));
}

LATR_WRAPPER(do_madvise, advice_concerns_us, advise, .hot = true, .optional = true,
	     .called_locally = true);

static bool call_concerns_us(struct ftrace_regs *regs)
{
	const struct latr_advice call = latr_advice(latr_arg(regs, madvise, call));

	return call.length && purge_pays(call.advice);
}

/* RHEL 9's compiler splits do_madvise(). There we wrap the system calls instead. */
#define WRAP_SYSTEM_CALL(id, ...) \
	LATR_ORIGINAL(id); \
	static long advise_by_##id(const struct pt_regs *regs) \
	{ \
		const struct latr_advice call = latr_advice(regs); \
		long result = try_purge(call.start, call.length, call.advice); \
		\
		if (result == LEFT_TO_THE_KERNEL) { \
			result = latr_original(id)(regs); \
			latr_linger_done(); \
		} \
		return result; \
	} \
	LATR_WRAPPER(id, call_concerns_us, advise_by_##id, .unless = &latr_hook(do_madvise), __VA_ARGS__)

WRAP_SYSTEM_CALL(madvise, .hot = true);
WRAP_SYSTEM_CALL(madvise_ia32, .optional = true);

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
static enum latr_stat purge_vector(struct latr_purge *purge, struct iov_iter *ranges,
				   const struct latr_vector_advice *call)
{
	unsigned long vector = (unsigned long)call->vector;
	unsigned long vector_end = vector + call->nr * sizeof(*call->vector);

	while (iov_iter_count(ranges)) {
		struct iovec range = latr_next_range(ranges);
		unsigned long start = (unsigned long)range.iov_base;
		enum latr_stat fallback;

		if (!range.iov_len || (start < vector_end && vector < start + PAGE_ALIGN(range.iov_len)))
			return LATR_FALLBACK_MAPPING;
		fallback = purge_range(purge, start, range.iov_len);
		if (fallback != LATR_GO_AHEAD)
			return fallback;
		if (purge->found_hole)
			return LATR_FALLBACK_MAPPING;
	}
	return LATR_GO_AHEAD;
}

LATR_ORIGINAL(__x64_sys_process_madvise);

/* Where process_madvise() can purge, its loop over the vector does not call do_madvise(). */
static long advise_vector(const struct pt_regs *regs)
{
	const struct latr_vector_advice call = latr_vector_advice(regs);
	struct latr_purge purge = begin(call.advice);
	struct iovec few[UIO_FASTIOV], *many = few;
	struct iov_iter ranges;
	long result = import_iovec(READ, call.vector, call.nr, ARRAY_SIZE(few), &many, &ranges);
	bool done = result > 0 && is_own_process(call.pidfd) &&
		    finish(&purge, purge_vector(&purge, &ranges, &call));

	kfree(many);
	latr_wrapper_linger();
	if (!done)
		result = latr_original(__x64_sys_process_madvise)(regs);
	latr_linger_done();
	return result;
}

static bool vector_concerns_us(struct ftrace_regs *regs)
{
	const struct latr_vector_advice call =
		latr_vector_advice(latr_arg(regs, __x64_sys_process_madvise, call));

	return LATR_PROCESS_MADVISE_PURGES && !call.flags && purge_pays(call.advice);
}

LATR_WRAPPER(__x64_sys_process_madvise, vector_concerns_us, advise_vector);

LATR_ORIGINAL(unlink_anon_vmas);

/*
 * A VMA is going. A later one can get its addresses and, by merging with a neighbour, its
 * anon_vma. A release would then take pages of that one, which were never purged. So end its
 * chunks now. A VMA that has only merged into another may keep them. mprotect()
 * unmaps nothing, so there we know; any other merge releases them early.
 */
static void end_chunks_with(struct vm_area_struct *vma)
{
	latr_original(unlink_anon_vmas)(vma);
	latr_release_range(vma->vm_mm, vma->vm_start, vma->vm_end);
	latr_wrapper_done();
}

static bool vma_may_have_chunks(struct ftrace_regs *regs)
{
	const struct vm_area_struct *vma = latr_arg(regs, unlink_anon_vmas, vma);

	/* Each chunk has a reference to its anon_vma. */
	return vma->anon_vma && atomic_read(&vma->anon_vma->refcount) > 1 &&
	       !latr_in_syscall(mprotect) &&
	       latr_may_retain_in(vma->vm_mm, vma->vm_start, vma->vm_end) && latr_guard(UNLINK);
}

LATR_WRAPPER(unlink_anon_vmas, vma_may_have_chunks, end_chunks_with, .hot = true);

static struct latr_symbol *const dontneed_symbols[] = {
	&latr_hook(do_madvise),
	&latr_hook(madvise),
	&latr_hook(madvise_ia32),
	&latr_hook(unlink_anon_vmas),
	&latr_symbol(flush_tlb_batched_pending),
	LATR_PROCESS_MADVISE_PURGES ? &latr_hook(__x64_sys_process_madvise) : NULL,
	&latr_symbol(pidfd_get_task),
	NULL
};

static const struct latr_tunable tunables[] = { { "dontneed_max_kb", &max_kb, 4, 1024 * 1024 }, {} };

struct latr_feature latr_dontneed_feature = {
	.name = "dontneed",
	.opt_in = true,
	.part = {
		.needs = LATR_NEEDS(&latr_zeroes_part),
		.hooks = LATR_TABLES(dontneed_symbols),
		.tunables = tunables,
		.counters = LATR_COUNTERS(&latr_dontneed_zeroed, &latr_dontneed_released),
		.stop = latr_release_everything,
	},
};
