// SPDX-License-Identifier: GPL-2.0
/*
 * The writeback feature: one shootdown for a batch of dirty mapped pages.
 *
 * Before the kernel writes a folio, folio_mkclean() write-protects each of its PTEs, with one
 * shootdown for each. When writeback reaches a mapped folio, we clean the PTEs of the dirty
 * folios that it will write next as well, under one flush. The kernel then
 * finds them clean, and skips them.
 *
 * A page that is cleaned and then not written costs its writer a fault. So a batch keeps to the
 * range and the amount that this writeback has asked for, which do_writepages() tells us.
 */
#include "base/latr.h"

#include <linux/hash.h>
#include <linux/magic.h>
#include <linux/writeback.h>

#include "compat/page_table.h"
#include "compat/parking.h"
#include "core/policy.h"
#include "features/writeback.h"

LATR_FEATURE(writeback);

/*
 * Clean the PTEs of many dirty pages under one flush.
 *
 * To clean a PTE is to make it read-only and clear its dirty bit, so that the next store
 * faults and dirties the folio again. The kernel does that before it writes a folio, and skips a
 * PTE that is clean already. It looks under the PTE's lock, and takes it that no TLB can
 * still write through a clean PTE.
 *
 * So the invariant is that no lock of a PTE that we have cleaned is dropped before the flush is
 * done and the folio has been marked dirty. Stores that get through before the flush land in a
 * folio that is dirty and has yet to be written. Later ones fault.
 */

/* The PTEs of one VMA that share a flush, from @start up to @end. @any says that there has been one. */
struct cleaning {
	struct vm_area_struct *vma;
	struct latr_leaf_locks leaves;
	unsigned long start, end;
	unsigned int ptes;
	bool any;
};

static void flush_and_unlock(struct cleaning *cleaning)
{
	if (cleaning->ptes && latr_guard(CLEAN_FLUSH)) {
		unsigned int ipis = latr_tlb_flush_range(cleaning->vma->vm_mm, cleaning->start,
							 cleaning->end);

		latr_count_for(cleaning->vma->vm_mm, IPIS_AVOIDED, cleaning->ptes * ipis);
		latr_count_force(cleaning->vma->vm_mm, LATR_FORCED_BATCH, ipis);
	}
	latr_count_many(LATR_WRITEBACK_CLEANED, cleaning->ptes);
	cleaning->ptes = 0;
	latr_leaves_unlock(&cleaning->leaves);
}

/* @last is the folio that the caller has marked dirty last. */
static void clean_pte(struct cleaning *cleaning, pte_t *pte, unsigned long address, struct folio **last)
{
	struct vm_area_struct *vma = cleaning->vma;
	pte_t old = ptep_get(pte);
	struct folio *folio;

	/* Parked PTEs have epochs of their own, and are left to the kernel. */
	if (!(pte_flags(old) & _PAGE_PRESENT) || pte_special(old) || (!pte_dirty(old) && !pte_write(old)))
		return;
	/* A clean folio is not about to be written, and marking it dirty would need its lock. */
	folio = page_folio(pte_page(old));
	if (folio->mapping != vma->vm_file->f_mapping || !folio_test_dirty(folio))
		return;

	old = ptep_modify_prot_start(vma, address, pte);
	ptep_modify_prot_commit(vma, address, pte, old, pte_mkclean(pte_wrprotect(old)));
	/* The kernel would do this too, so that the filesystem writes every block of the folio. */
	if (folio != *last)
		folio_mark_dirty(folio);
	*last = folio;

	if (!cleaning->ptes++)
		cleaning->start = address;
	cleaning->end = address + PAGE_SIZE;
	cleaning->any = true;
}

static void clean_range(struct cleaning *cleaning, unsigned long address, unsigned long end)
{
	while (address < end) {
		unsigned long next = pmd_addr_end(address, end);
		struct folio *last = NULL;
		enum latr_leaf_hold hold;
		struct latr_leaf leaf;

		hold = latr_leaf_hold(&cleaning->leaves, &leaf, cleaning->vma->vm_mm, address);
		if (hold == LATR_LEAF_BUSY) {
			flush_and_unlock(cleaning);
			continue;
		}
		/* A huge entry takes one flush for all its pages as it is. */
		if (hold == LATR_LEAF_HELD && latr_leaf_is_table(&leaf))
			for (; address < next; address += PAGE_SIZE)
				clean_pte(cleaning, latr_leaf_pte(&leaf, address), address, &last);
		address = next;
	}
}

/* The kernel tells MMU notifiers of each folio that it is about to write, even if its PTE is clean. */
static bool vma_suits(struct vm_area_struct *vma)
{
	return (vma->vm_flags & (VM_SHARED | VM_MAYWRITE)) == (VM_SHARED | VM_MAYWRITE) &&
	       !(vma->vm_flags & ~LATR_PLAIN_VM_FLAGS) && !latr_device_walks_tables(vma->vm_mm) &&
	       latr_policy_allows(&latr_writeback_feature, vma->vm_mm) && latr_policy_expects_shootdown(vma->vm_mm);
}

struct visit {
	const struct latr_dirty_runs *dirty;
	bool worthwhile;
};

/* The lock of the file's reverse map keeps @vma and its page tables in place. */
static bool clean_mapping(struct folio *folio, struct vm_area_struct *vma, unsigned long address,
			  void *argument)
{
	pgoff_t first = vma->vm_pgoff, end = first + vma_pages(vma);
	struct cleaning cleaning = { vma };
	struct visit *visit = argument;
	unsigned int i;

	if (!vma_suits(vma))
		return true;
	for (i = 0; i < visit->dirty->nr; i++) {
		pgoff_t from = max(visit->dirty->base + visit->dirty->runs[i].first, first);
		pgoff_t to = min(visit->dirty->base + visit->dirty->runs[i].end, end);

		if (from < to)
			clean_range(&cleaning, vma->vm_start + PFN_PHYS(from - first),
				    vma->vm_start + PFN_PHYS(to - first));
	}
	flush_and_unlock(&cleaning);
	visit->worthwhile |= cleaning.any;
	return true;
}

/*
 * Clean the @dirty pages in each VMA that covers the locked @folio, the first of them. Each of those
 * pages may have been written through another. Returns false if no PTE needed it.
 */
static bool clean_ahead(struct folio *folio, const struct latr_dirty_runs *dirty)
{
	struct visit visit = { dirty };
	struct rmap_walk_control control = { .rmap_one = clean_mapping, .arg = &visit };

	might_sleep();
	latr_rmap_walk(folio, &control);
	return visit.worthwhile;
}

/* Finding the batches */

/* Folios to leave to the kernel, after one for which a batch could save nothing. */
#define BACK_OFF	32
#define WRITER_BITS	8

/**
 * struct writer - a task inside do_writepages(). Only that task uses the entry
 * @task: that task, or NULL if the entry is free
 * @mapping: the file
 * @control: what it has been asked to write
 * @done: the first page of the last batch
 * @done_end: the page after that batch
 * @skip: folios to leave alone
 */
struct writer {
	struct task_struct *task;
	const struct address_space *mapping;
	const struct writeback_control *control;
	pgoff_t done, done_end;
	unsigned int skip;
} ____cacheline_aligned;

static struct writer writers[1 << WRITER_BITS];

static struct writer *own_entry(void)
{
	return &writers[hash_ptr(current, WRITER_BITS)];
}

static int note_writer(struct latr_writeback *call)
{
	struct writer *writer = own_entry();
	bool noted = !cmpxchg(&writer->task, NULL, current);
	int result;

	if (noted) {
		writer->mapping = call->mapping;
		writer->control = call->control;
		writer->done = 0;
		writer->done_end = 0;
		writer->skip = 0;
	} else {
		latr_fall_back(LATR_FALLBACK_BUSY);
	}
	result = latr_proceed(writeback, call);
	if (noted)
		/* Pairs with the cmpxchg() of the entry's next user. */
		smp_store_release(&writer->task, NULL);
	return result;
}

/* The filesystems whose way of dirtying a folio we have read. */
static bool is_known(const struct inode *inode)
{
	unsigned long magic = inode->i_sb->s_magic;

	return S_ISREG(inode->i_mode) && !IS_DAX(inode) &&
	       (magic == EXT4_SUPER_MAGIC || magic == XFS_SUPER_MAGIC || magic == BTRFS_SUPER_MAGIC);
}

static bool file_is_mapped(const struct latr_writeback *call)
{
	return mapping_writably_mapped(call->mapping) && is_known(call->mapping->host);
}

static bool add_run(struct latr_dirty_runs *dirty, pgoff_t first, pgoff_t end)
{
	first -= dirty->base;
	end -= dirty->base;
	if (end > U32_MAX)
		return false;
	if (dirty->nr && dirty->runs[dirty->nr - 1].end >= first) {
		dirty->runs[dirty->nr - 1].end = max_t(u32, dirty->runs[dirty->nr - 1].end, end);
		return true;
	}
	if (dirty->nr == LATR_BATCH_RUNS)
		return false;
	dirty->runs[dirty->nr].first = first;
	dirty->runs[dirty->nr++].end = end;
	return true;
}

/*
 * List @first and the folios that will be written after it. Returns their pages. We take no
 * reference, so each is only a guess, which clean_pte() checks under the PTE's lock.
 */
static long find_dirty(struct latr_dirty_runs *dirty, struct folio *first,
		       const struct writeback_control *control)
{
	bool syncs = control->sync_mode == WB_SYNC_ALL;
	xa_mark_t mark = syncs || control->tagged_writepages ? PAGECACHE_TAG_TOWRITE : PAGECACHE_TAG_DIRTY;
	pgoff_t last = control->range_cyclic ? ULONG_MAX : control->range_end >> PAGE_SHIFT;
	unsigned long most = latr_batch_bound(syncs, control->nr_to_write);
	struct address_space *mapping = first->mapping;
	long pages = folio_nr_pages(first);
	XA_STATE(place, &mapping->i_pages, first->index + pages);
	struct folio *folio;

	dirty->base = first->index;
	dirty->nr = 0;
	add_run(dirty, first->index, first->index + pages);
	if (place.xa_index > last && latr_guard(CLEAN_RANGE))
		return pages;

	rcu_read_lock();
	xas_for_each_marked(&place, folio, latr_guard(CLEAN_RANGE) ? last : ULONG_MAX, mark) {
		unsigned long size;

		if (xas_retry(&place, folio) || xa_is_value(folio))
			continue;
		/* Without a reference the folio may be anything, but the tree knows its size. */
		size = mapping_large_folio_support(mapping) ?
		       1UL << xa_get_order(&mapping->i_pages, place.xa_index) : 1;
		if (pages + size > most || !add_run(dirty, place.xa_index, place.xa_index + size))
			break;
		pages += size;
	}
	rcu_read_unlock();
	return pages;
}

static void before_cleaning(const struct latr_on_folio *call)
{
	struct writer *writer = own_entry();
	struct latr_dirty_runs dirty;

	if (find_dirty(&dirty, call->folio, writer->control) == 1)
		return;
	if (clean_ahead(call->folio, &dirty)) {
		writer->done = dirty.base;
		writer->done_end = dirty.base + dirty.runs[dirty.nr - 1].end;
	} else {
		writer->skip = BACK_OFF;
	}
}

static bool folio_begins_batch(const struct latr_on_folio *call)
{
	struct folio *folio = call->folio;
	struct writer *writer = own_entry();

	if (READ_ONCE(writer->task) != current || folio->mapping != writer->mapping ||
	    (folio->index >= writer->done && folio->index < writer->done_end) || !folio_mapped(folio))
		return false;
	if (writer->skip) {
		writer->skip--;
		return false;
	}
	return true;
}

static struct latr_subscriber subscribers[] = {
	LATR_HANDLE(writeback, file_is_mapped, note_writer),
	LATR_HANDLE(cleaning, folio_begins_batch, before_cleaning),
	{}
};

struct latr_feature latr_writeback_feature = {
	.name = "writeback",
	.part = {
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
		.hooks.imports = LATR_IMPORTS(latr_rmap_symbols),
	},
};
