// SPDX-License-Identifier: GPL-2.0
/*
 * The dontneed feature: a purge clears its pages in place, and they are released later.
 *
 * A purge is a call of MADV_DONTNEED or MADV_FREE. Unlike munmap(), it leaves its mapping in
 * place, so deferring its flush would let another thread read old data and lose its stores.
 * Instead, we clear the pages and retain them (see zeroes/retained.h). No translation changes,
 * so there is nothing to flush, and every thread sees the zeroes at once.
 *
 * The kernel would have given the program new pages, and left the old ones to whoever else
 * has them. So a page is cleared only if it is the program's alone, and is in the state that a
 * new page would be in after a write: small, writable, dirty, and not lazy-free.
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

#include "compat/anon.h"
#include "compat/page_table.h"
#include "core/state_ring.h"
#include "hooks/syscall.h"
#include "zeroes/retained.h"

/* About as long as a shootdown takes. */
#define OVERLAP_SPINS	256
/* Looking at the empty blocks of a longer range would take too long. */
#define LONGEST_RANGE	SZ_256M

LATR_FEATURE(dontneed);

static unsigned int max_kb = 2048;

static const struct latr_retention purged = {
	&latr_dontneed_feature, LATR_FOR_NO_PAGE, LATR_DONTNEED_RELEASED
};

/*
 * These become missing too, although the kernel would have left them mapped and lazy-free.
 * The program may have written zeroes to one, and a page that it has written must not be
 * lazy-free: reclaim would discard whatever a device writes to it later.
 */
static const struct latr_retention freed = {
	&latr_dontneed_feature, LATR_FOR_LAZY_FREE, LATR_DONTNEED_RELEASED
};

/**
 * struct purge - one system call, which may have many ranges
 * @zeroes: the process
 * @retention: for MADV_DONTNEED or for MADV_FREE
 * @most_pages: how many resident pages it may have
 * @found: how many it has had so far
 * @outcome: for the policy
 * @found_hole: whether part of a range was not mapped
 */
struct purge {
	struct latr_zeroes *zeroes;
	const struct latr_retention *retention;
	unsigned long most_pages, found;
	struct latr_outcome outcome;
	bool found_hole;
};

/* These bound the walk of a sparse range: in chunks with pages, and in page tables. */
#define MOST_PIECES	64
#define MOST_TABLES	16

/* The resident pages of one chunk. Packed, as Ubuntu allows a stack frame only 1 KiB. */
struct piece {
	unsigned long pages;
	u32 offset;	/* from the base of the plan, which LONGEST_RANGE keeps small */
} __packed;

struct plan {
	unsigned long base;
	unsigned int nr, tables;
	struct piece pieces[MOST_PIECES];
};

static bool is_lazy_free(const struct purge *purge)
{
	return purge->retention->stands_in == LATR_FOR_LAZY_FREE;
}

/* In private memory, only a page that is this process's alone is writable. */
static __always_inline bool pte_suits(pte_t pte)
{
	if (!pte_present(pte))
		return !latr_guard(SWAPPED);
	if (pte_special(pte))
		return latr_pte_is_zero_page(pte);
	return (pte_write(pte) || !latr_guard(EXCLUSIVE)) && (pte_dirty(pte) || !latr_guard(DIRTY));
}

/* MADV_FREE has nothing to do for the shared zero page, or for a page that it has marked before. */
static bool is_free_already(pte_t pte)
{
	return pte_present(pte) && (pte_special(pte) ||
				    (!pte_dirty(pte) && !folio_test_swapbacked(page_folio(pte_page(pte)))));
}

static bool any_of_eight(const pte_t *ptes)
{
	return native_pte_val(ptes[0]) | native_pte_val(ptes[1]) | native_pte_val(ptes[2]) | native_pte_val(ptes[3]) |
	       native_pte_val(ptes[4]) | native_pte_val(ptes[5]) | native_pte_val(ptes[6]) | native_pte_val(ptes[7]);
}

/* Under the table's lock, as a release makes a PTE look empty for a moment. */
static enum latr_fallback plan_table(struct purge *purge, struct plan *plan, pte_t *entry,
				 unsigned long start, unsigned long end)
{
	pte_t *first = entry, *last = entry + PHYS_PFN(end - start);
	struct piece *piece = NULL;

	for (; entry < last; entry++) {
		pte_t pte = ptep_get(entry);
		unsigned long offset;

		/* A purged stack is mostly empty. */
		if (!native_pte_val(pte) && entry + 8 <= last && !any_of_eight(entry)) {
			entry += 7;
			continue;
		}
		if (pte_none(pte) || (is_lazy_free(purge) && is_free_already(pte)))
			continue;
		if (!pte_suits(pte))
			return LATR_FALLBACK_PAGE;
		if (++purge->found > purge->most_pages)
			return LATR_FALLBACK_TOO_LARGE;

		offset = start - plan->base + (entry - first) * PAGE_SIZE;
		if (!piece || offset - piece->offset >= LATR_CHUNK_SIZE) {
			if (plan->nr == MOST_PIECES)
				return LATR_FALLBACK_TOO_LARGE;
			piece = &plan->pieces[plan->nr++];
			*piece = (struct piece){ .offset = round_down(offset, LATR_CHUNK_SIZE) };
		}
		piece->pages |= BIT(PHYS_PFN(offset - piece->offset));
	}
	return LATR_GO_AHEAD;
}

/* Find the resident pages before any is cleared, so that a purge that is too large wastes little. */
static enum latr_fallback make_plan(struct purge *purge, struct plan *plan, unsigned long start,
				unsigned long end)
{
	enum latr_fallback fallback = LATR_GO_AHEAD;
	struct latr_leaf leaf;

	plan->base = round_down(start, LATR_CHUNK_SIZE);
	plan->nr = 0;
	plan->tables = 0;
	for (; start < end && fallback == LATR_GO_AHEAD; start = pmd_addr_end(start, end)) {
		if (!latr_leaf_lock(&leaf, purge->zeroes->share.mm, start))
			continue;
		if (!latr_leaf_is_table(&leaf))
			fallback = LATR_FALLBACK_PAGE;
		else if (++plan->tables > MOST_TABLES)
			fallback = LATR_FALLBACK_TOO_LARGE;
		else
			fallback = plan_table(purge, plan, latr_leaf_pte(&leaf, start), start,
					      pmd_addr_end(start, end));
		latr_leaf_unlock(&leaf);
	}
	return fallback;
}

static bool folio_suits(const struct purge *purge, struct folio *folio,
			const struct vm_area_struct *vma)
{
	/* A reference to a large folio does not say which page it is for. */
	if (folio_test_large(folio))
		return false;
	if (PageHWPoison(&folio->page) || (!latr_folio_only_mapped(folio) && latr_guard(PINNED)))
		return false;
	/* Each MADV_FREE that the kernel does leaves this state, which a dirty PTE overrides. */
	if (!folio_test_swapbacked(folio) && !is_lazy_free(purge) && latr_guard(DIRTY))
		return false;
	return latr_folio_belongs_to(folio, vma->anon_vma) || !latr_guard(EXCLUSIVE) ||
	       !latr_guard(PLAIN_MEMORY);
}

/* Returns the pages that are retained now, or 0 if one did not suit. @fresh gets those cleared. */
static unsigned long zero_ptes(struct purge *purge, struct latr_claim *claim,
			       const struct vm_area_struct *vma, pte_t *ptes, unsigned long pages,
			       unsigned long *fresh)
{
	unsigned long rest;

	for (rest = pages; rest; rest &= rest - 1) {
		unsigned long bit = BIT(__ffs(rest));
		pte_t pte = ptep_get(ptes + __ffs(rest));
		struct folio *folio;
		bool suits, clears;

		if (pte_none(pte))
			continue;
		if (!pte_suits(pte))
			return 0;
		if (!pte_present(pte) || pte_special(pte)) {
			*fresh |= bit & claim->added;
			continue;
		}

		/* The lock keeps out reclaim, which has perhaps just found the page in use. */
		folio = page_folio(pte_page(pte));
		if (!folio_trylock(folio))
			return 0;
		suits = folio_suits(purge, folio, vma) && latr_claim_admits(claim, folio);
		/* A page that was retained and has stayed zero only has to keep waiting. */
		clears = suits && ((claim->added & bit) || !latr_page_is_zero(pte_page(pte)));
		if (clears && latr_guard(ZERO))
			clear_page(folio_address(folio));
		folio_unlock(folio);
		if (!suits)
			return 0;
		if (!clears)
			continue;
		*fresh |= bit;
		purge->outcome.prepared++;
		purge->outcome.used += !(claim->added & bit);
	}
	return pages;
}

static enum latr_fallback zero_piece(struct purge *purge, struct vm_area_struct *vma,
				 unsigned long address, unsigned long pages)
{
	unsigned long retained = 0, fresh = 0;
	struct latr_claim claim;
	enum latr_fallback fallback;
	struct latr_leaf leaf;

	fallback = latr_claim_begin(&claim, purge->retention, purge->zeroes, vma, address, pages);
	if (fallback != LATR_GO_AHEAD)
		return fallback;
	if (latr_leaf_lock(&leaf, vma->vm_mm, address)) {
		if (latr_leaf_is_table(&leaf))
			retained = zero_ptes(purge, &claim, vma, latr_leaf_pte(&leaf, address), pages, &fresh);
		latr_leaf_unlock(&leaf);
	}
	latr_claim_end(&claim, retained, fresh & retained);
	return retained ? LATR_GO_AHEAD : LATR_FALLBACK_PAGE;
}

/*
 * Make @start up to @end read as zeroes. @vma covers the range, and is locked. After a reason
 * to fall back, some of the range may be done; the kernel's own purge then gives the same result.
 */
static enum latr_fallback zero_in_place(struct purge *purge, struct vm_area_struct *vma,
					unsigned long start, unsigned long end)
{
	enum latr_fallback fallback = latr_may_retain(purge->zeroes, vma);
	struct plan plan LATR_UNINITIALIZED;
	unsigned int i;

	if (fallback == LATR_GO_AHEAD)
		fallback = make_plan(purge, &plan, start, end);
	if (fallback != LATR_GO_AHEAD)
		return fallback;
	/* Memory that has only been read has zero pages, and no reverse map to find them by. */
	if (plan.nr && !vma->anon_vma)
		return LATR_FALLBACK_MAPPING;
	if (unlikely(!READ_ONCE(purge->zeroes->has_purged)))
		WRITE_ONCE(purge->zeroes->has_purged, true);
	for (i = 0; i < plan.nr && fallback == LATR_GO_AHEAD; i++)
		fallback = zero_piece(purge, vma, plan.base + plan.pieces[i].offset, plan.pieces[i].pages);
	return fallback;
}

static enum latr_fallback purge_vmas(struct purge *purge, unsigned long start, unsigned long end)
{
	enum latr_fallback fallback = LATR_GO_AHEAD;

	while (start < end && fallback == LATR_GO_AHEAD) {
		struct vm_area_struct *vma = find_vma(current->mm, start);

		purge->found_hole |= !vma || vma->vm_start > start;
		if (!vma || vma->vm_start >= end)
			break;
		fallback = zero_in_place(purge, vma, max(start, vma->vm_start),
					      min(end, vma->vm_end));
		start = vma->vm_end;
	}
	return fallback;
}

static enum latr_fallback purge_range(struct purge *purge, unsigned long start, size_t length)
{
	unsigned long end = start + PAGE_ALIGN(length);
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	enum latr_fallback fallback;

	if (!purge->zeroes)
		return LATR_FALLBACK_NO_MEMORY;
	if (length > LONGEST_RANGE)
		return LATR_FALLBACK_TOO_LARGE;
	/* The kernel has an error for the first, and strips the tag from the second. */
	if (!PAGE_ALIGNED(start) || start >= TASK_SIZE_MAX)
		return LATR_FALLBACK_MAPPING;

	vma = latr_vma_lock(mm, start);
	if (vma && end <= vma->vm_end) {
		fallback = zero_in_place(purge, vma, start, end);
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
			latr_count_force(mm, LATR_FORCED_OVERLAP, latr_tlb_flush_mm(mm));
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

static struct purge begin(int advice)
{
	unsigned long most = min(READ_ONCE(max_kb) * 1024UL, latr_account_limit(LATR_MAPPED_PAGES));

	return (struct purge){
		latr_share_get(current->mm, &latr_zeroes_kind), retention_for(advice), PHYS_PFN(most)
	};
}

/* Returns whether the purge is done. If not, the kernel must do it. */
static bool finish(const struct purge *purge, enum latr_fallback fallback)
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
		latr_count_for(current->mm, DONTNEED_ZEROED, 1);
		if (purge->outcome.prepared)
			latr_count_for(current->mm, IPIS_AVOIDED, latr_policy_audience(current->mm, habit).cpus);
	}
	return true;
}

static bool purge_pays(int advice)
{
	const struct latr_retention *retention = retention_for(advice);
	struct latr_zeroes *zeroes;
	enum latr_fallback decision;

	if (!retention)
		return false;
	zeroes = latr_zeroes_of(current->mm);
	decision = latr_policy_decide(&latr_dontneed_feature, current->mm,
				      zeroes ? &zeroes->habits[retention->stands_in] : NULL);
	if (decision != LATR_GO_AHEAD)
		latr_fall_back(decision);
	return decision == LATR_GO_AHEAD;
}

static bool advice_concerns_us(const struct latr_advice *call)
{
	return purge_pays(call->advice);
}

static long advise(struct latr_advice *call)
{
	struct purge purge = begin(call->advice);

	if (!finish(&purge, purge_range(&purge, call->start, call->length)))
		return latr_proceed(advice, call);
	return purge.found_hole ? -ENOMEM : 0;
}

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
static enum latr_fallback purge_vector(struct purge *purge, struct iov_iter *ranges,
				   const struct latr_vector_advice *call)
{
	unsigned long vector = (unsigned long)call->vector;
	unsigned long vector_end = vector + call->nr * sizeof(*call->vector);

	while (iov_iter_count(ranges)) {
		struct iovec range = latr_next_range(ranges);
		unsigned long start = (unsigned long)range.iov_base;
		enum latr_fallback fallback;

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

static bool vector_concerns_us(const struct latr_vector_advice *call)
{
	return purge_pays(call->advice);
}

static long advise_vector(struct latr_vector_advice *call)
{
	struct purge purge = begin(call->advice);
	struct iovec few[UIO_FASTIOV], *many = few;
	struct iov_iter ranges;
	long result = import_iovec(READ, call->vector, call->nr, ARRAY_SIZE(few), &many, &ranges);
	bool done = result > 0 && is_own_process(call->pidfd) &&
		    finish(&purge, purge_vector(&purge, &ranges, call));

	kfree(many);
	return done ? result : latr_proceed(vector_advice, call);
}

/*
 * Whether a VMA that is going has surely only merged into another. mprotect() and madvise() unmap nothing.
 * mmap() unmaps only the range that it was given, but for huge pages it rounds that up.
 */
static bool has_only_merged(const struct vm_area_struct *vma)
{
	if ((latr_mmap_flags() & (MAP_ANONYMOUS | MAP_HUGETLB)) == MAP_ANONYMOUS)
		return vma->vm_start == latr_mmap_end();
	return latr_in_syscall(mprotect) || latr_in_syscall(madvise);
}

/*
 * A VMA is going. A later one can get its addresses and, by merging with a neighbour, its
 * anon_vma. A release would then take pages of that one, which were never purged. So end its
 * chunks now. One that has only merged may keep them; where we cannot tell, they go early.
 */
static void end_chunks_with(struct latr_on_vma *call)
{
	latr_proceed(vma_end, call);
	latr_release_range(call->vma->vm_mm, call->vma->vm_start, call->vma->vm_end);
}

static bool vma_may_have_chunks(const struct latr_on_vma *call)
{
	const struct vm_area_struct *vma = call->vma;
	const struct latr_zeroes *zeroes;

	/* Each chunk has a reference to its anon_vma. */
	if (atomic_read(&vma->anon_vma->refcount) == 1 || has_only_merged(vma))
		return false;
	zeroes = latr_zeroes_of(vma->vm_mm);
	return zeroes && READ_ONCE(zeroes->has_purged) &&
	       latr_may_retain_in(vma->vm_mm, vma->vm_start, vma->vm_end) && latr_guard(UNLINK);
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(advice, advice_concerns_us, advise),
	LATR_HANDLE(vector_advice, vector_concerns_us, advise_vector),
	LATR_HANDLE(vma_end, vma_may_have_chunks, end_chunks_with),
	{}
};

static struct latr_symbol *const symbols[] = {
	&latr_symbol(flush_tlb_batched_pending),
	LATR_PROCESS_MADVISE_PURGES ? &latr_symbol(pidfd_get_task) : NULL,
	NULL
};

static const struct latr_tunable tunables[] = { { "dontneed_max_kb", &max_kb, 4, 1024 * 1024 }, {} };

struct latr_feature latr_dontneed_feature = {
	.name = "dontneed",
	.opt_in = true,
	.part = {
		.needs = LATR_NEEDS(&latr_zeroes_part),
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
		.hooks.imports = LATR_IMPORTS(symbols),
		.tunables = tunables,
		.stop = latr_release_everything,
	},
};
