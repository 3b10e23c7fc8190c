// SPDX-License-Identifier: GPL-2.0
/*
 * A bin holds the pages of one CPU's recycled unmaps.
 *
 * It keeps one reference to each page, however often that is mapped and unmapped again, so
 * a working set that fits costs no more memory as time goes by. No other CPU knows of the bin
 * until it must be emptied. Then one IPI to each CPU that runs one of its processes proves
 * everything in it, and only then is anything freed.
 */
#include "base/latr.h"

#include <linux/hash.h>
#include <linux/seq_file.h>
#include <linux/smp.h>
#include <linux/xarray.h>

#include "compat/cgroup.h"
#include "compat/tlb.h"
#include "core/drain.h"
#include "core/scope.h"
#include "core/state_ring.h"
#include "features/recycle/recycle.h"
#include "unmap/unmaps.h"

#define MAX_CONTEXTS	32

/*
 * Addresses stay in quarantine until their bin is emptied, and new mappings
 * move on meanwhile. These limits keep them from scattering over the address space.
 */
#define MAX_UNMAPS	16384
/* mmap() keeps to 47 bits unless it is asked for more, whereas TASK_SIZE can have 56. */
#define MAX_SPAN	(TASK_SIZE_LOW / 64)

/* The tag of an entry that is a batch of page tables, and not a folio. */
#define TABLES		1

/**
 * struct context - one process's share of a bin
 * @unmaps: the process, which empties the bin when it exits
 * @generation: that of its last unmap
 * @tables_generation: that of its last unmap that detached page tables, or 0
 * @span: the sum of the lengths of its unmaps
 * @nr: their number
 * @pid: for debugfs
 */
struct context {
	struct latr_unmaps *unmaps;
	u64 generation, tables_generation;
	unsigned long span;
	unsigned int nr;
	pid_t pid;
};

/**
 * struct bin - what one CPU's recycled unmaps have left
 * @lock: protects the rest. It is a spinlock, because the exit, truncation and reclaim of others
 *	wait for it: under a mutex, a task that is out of CPU quota would hold them all up
 * @cpu: whose budget pays for it
 * @pages: folios and batches of page tables, by page frame number
 * @bytes: the memory that they keep
 * @charged: how much of that the budget has granted
 * @proven: whether all of @pages is proven, and only has to be freed
 * @freed: with @proven, the index up to which that is done
 * @nr: the number of @contexts
 * @contexts: the processes that may still translate to @pages
 * @keys: the hint slots of the files that @pages came from, and of the cgroups whose limits cover
 *	them. These spare the others a search
 */
struct bin {
	spinlock_t lock;
	int cpu;
	struct xarray pages;
	unsigned long bytes, charged;
	bool proven;
	unsigned long freed;
	unsigned int nr;
	struct context contexts[MAX_CONTEXTS];
	DECLARE_BITMAP(keys, 1 << LATR_HINT_BITS);
};

struct latr_share_kind latr_recycling_kind = { .size = sizeof(struct latr_recycling) };

/* Too large for the few static per-CPU pages that all modules share. */
static struct bin __percpu *bins;

#define for_each_context(context, bin) \
	for (context = (bin)->contexts; context < (bin)->contexts + (bin)->nr; context++)

static struct context *find_context(struct bin *bin, const struct latr_unmaps *unmaps)
{
	struct context *context;

	for_each_context(context, bin)
		if (context->unmaps == unmaps)
			return context;
	return NULL;
}

/* Whether a flush that was due anyway, for a ring or another bin, has covered it. */
static bool is_proven(const struct context *context)
{
	return latr_quarantine_proven(&context->unmaps->quarantine) >= context->generation &&
	       latr_tables_proven(context->unmaps, context->tables_generation);
}

static bool all_proven(const struct bin *bin)
{
	const struct context *context;

	for_each_context(context, bin)
		if (!is_proven(context))
			return false;
	return true;
}

static void flush_on_request(void *initiator)
{
	if (latr_guard(PROOF))
		latr_tlb_catch_up((long)initiator);
}

static void prove(struct bin *bin, enum latr_stat reason)
{
	struct context *context;
	struct cpumask *targets;

	preempt_disable();
	targets = latr_ring_targets();
	cpumask_clear(targets);
	for_each_context(context, bin) {
		struct mm_struct *mm = context->unmaps->share.mm;

		if (is_proven(context))
			continue;
		/*
		 * A full barrier, which pairs with the one in switch_mm_irqs_off(). So a CPU that
		 * does not have the mm loaded now flushes by itself before it runs the process.
		 */
		latr_tlb_raise(mm);
		latr_tlb_add_targets(targets, mm, true);
		__cpumask_set_cpu(smp_processor_id(), targets);
	}
	latr_count_force(current->mm, reason,
			 latr_tlb_interrupt(targets, flush_on_request, (void *)(long)smp_processor_id()));
	preempt_enable();

	for_each_context(context, bin) {
		latr_quarantine_prove(&context->unmaps->quarantine, context->generation);
		latr_spare_prove(context->unmaps, context->tables_generation);
	}
}

static void release_held(struct latr_held *held)
{
	struct latr_release release;

	release.nr = 0;
	latr_release_add(&release, held);
	latr_release_finish(&release);
}

/*
 * Free the pages of a bin that is proven. This may drop the lock for a while, and whoever takes
 * it then carries on. So the bin need not be empty on return, but all that it had before is free.
 */
static void free_proven(struct bin *bin)
{
	lockdep_assert_held(&bin->lock);
	while (bin->proven) {
		void *entry = xa_find(&bin->pages, &bin->freed, ULONG_MAX, XA_PRESENT);

		if (!entry) {
			xa_destroy(&bin->pages);
			bitmap_zero(bin->keys, 1 << LATR_HINT_BITS);
			WRITE_ONCE(bin->bytes, 0);
			latr_budget_give_back(bin->cpu, LATR_UNMAPPED_PAGES, bin->charged);
			bin->charged = 0;
			bin->proven = false;
			return;
		}
		bin->freed++;
		if (xa_pointer_tag(entry) == TABLES)
			release_held(&(struct latr_held){ .tables = xa_untag_pointer(entry) });
		else
			folio_put(entry);
		if (need_resched())
			cond_resched_lock(&bin->lock);
	}
}

static void lock_bin(struct bin *bin)
	__acquires(&bin->lock)
{
	spin_lock(&bin->lock);
	if (unlikely(bin->proven))
		free_proven(bin);
}

/* For a bin that has been proven. This may drop the lock, as free_proven() does. */
static void release(struct bin *bin)
{
	latr_assert(all_proven(bin) && !bin->proven);
	bin->nr = 0;
	bin->freed = 0;
	bin->proven = true;
	free_proven(bin);
}

static void empty(struct bin *bin, enum latr_stat reason)
{
	lockdep_assert_held(&bin->lock);
	if (bin->nr) {
		prove(bin, reason);
		release(bin);
	}
}

static struct context *enter(struct bin *bin, struct latr_unmaps *unmaps)
{
	struct context *context = find_context(bin, unmaps);

	if (context && is_proven(context) && all_proven(bin))
		release(bin);
	else if (context)
		return context;
	/* Others may have filled it again while the lock was dropped. */
	while (bin->nr == MAX_CONTEXTS)
		empty(bin, LATR_FORCED_RECYCLE);

	latr_mm_note_cpu(unmaps->share.record, bin->cpu);
	context = &bin->contexts[bin->nr++];
	*context = (struct context){ .unmaps = unmaps, .pid = task_tgid_nr(current) };
	/* For its spare page table. This also makes the bin show in the budget. */
	WRITE_ONCE(bin->bytes, bin->bytes + PAGE_SIZE);
	return context;
}

static void note_key(struct bin *bin, const void *key)
{
	if (!test_bit(latr_hint_slot(key), bin->keys))
		set_bit(latr_hint_slot(key), bin->keys);
}

static void note_payers(struct bin *bin, const struct latr_held *held)
{
	struct latr_held_walk walk = LATR_HELD_WALK(held);
	struct mem_cgroup *memcg;
	struct folio *folio;

	rcu_read_lock();
	while ((folio = latr_held_next(&walk))) {
		latr_for_each_limit(memcg, folio_memcg(folio))
			note_key(bin, memcg);
		if (held->one_payer)
			break;
	}
	rcu_read_unlock();
}

static bool insert(struct bin *bin, unsigned long frame, void *entry, unsigned long bytes)
{
	if (xa_insert(&bin->pages, frame, entry, GFP_NOWAIT | __GFP_NOWARN))
		return false;
	WRITE_ONCE(bin->bytes, bin->bytes + bytes);
	return true;
}

/*
 * Give the bin a reference of its own to each folio of @held, and move the page
 * tables there. Our reference keeps a large folio from being split. Returns
 * false if there was no memory for that.
 */
static bool keep(struct bin *bin, struct latr_held *held, unsigned long length)
{
	struct latr_held_walk walk = LATR_HELD_WALK(held);
	struct folio *folio, *previous = NULL;

	walk.tables = NULL;
	for (; (folio = latr_held_next(&walk)); previous = folio) {
		if (folio == previous)
			continue;
		if (xa_load(&bin->pages, folio_pfn(folio))) {
			latr_count(LATR_RECYCLE_REUSED);
			continue;
		}
		if (!insert(bin, folio_pfn(folio), folio, latr_folio_cost(folio, length)))
			return false;
		folio_get(folio);
	}
	if (held->tables && !insert(bin, PHYS_PFN(__pa(held->tables)),
				    xa_tag_pointer(held->tables, TABLES),
				    latr_tables_cost(held->tables)))
		return false;
	held->tables = NULL;
	return true;
}

static bool spreads_too_far(const struct context *context)
{
	return (context->nr >= MAX_UNMAPS || context->span >= MAX_SPAN) &&
	       latr_guard(RECYCLE_SPAN);
}

static bool charge(struct bin *bin)
{
	if (bin->bytes > bin->charged &&
	    !latr_budget_take(bin->cpu, LATR_UNMAPPED_PAGES, bin->bytes - bin->charged))
		return false;
	bin->charged = bin->bytes;
	return true;
}

/* Take over the pages of a munmap() whose flush was withheld. */
void latr_bin_add(struct latr_unmaps *unmaps)
{
	struct latr_recycling *recycling = latr_recycling_of(unmaps->share.record);
	const struct latr_mark *mark = &unmaps->mark;
	struct bin *bin = raw_cpu_ptr(bins);
	const struct latr_held whole = recycling->held;
	struct context *context;

	lock_bin(bin);
	context = enter(bin, unmaps);
	context->generation = mark->generation;
	if (recycling->frees_tables)
		context->tables_generation = mark->generation;
	context->span += mark->end - mark->start;
	context->nr++;

	/* The flush covers this unmap too, so its pages need not have got in. */
	if (!keep(bin, &recycling->held, mark->end - mark->start) || spreads_too_far(context) ||
	    !charge(bin)) {
		empty(bin, LATR_FORCED_RECYCLE);
	} else {
		/* The booking comes last, when a search would find the pages. */
		note_key(bin, mark->mapping);
		note_payers(bin, &whole);
		smp_mb__after_atomic(); /* Pairs with those that clear a hint or a shrinker's bit. */
		if (!latr_book_unmap(&whole, mark->mapping))
			empty(bin, LATR_FORCED_DRAIN);
	}
	spin_unlock(&bin->lock);
	release_held(&recycling->held);
}

static bool is_of_a_file(const struct latr_drain *drain)
{
	return drain->whom == LATR_FILE || drain->whom == LATR_LARGE_FOLIOS;
}

static bool entry_is_wanted(void *entry, const struct latr_drain *drain)
{
	if (xa_pointer_tag(entry) != TABLES)
		return latr_drain_wants(drain, entry);
	return latr_drain_wants_any(drain, &(struct latr_held){ .tables = xa_untag_pointer(entry) });
}

static bool is_wanted(struct bin *bin, const struct latr_drain *drain)
{
	struct context *context;
	unsigned long index;
	void *entry;

	lockdep_assert_held(&bin->lock);
	if (drain->whom == LATR_BUDGET)
		return !drain->bytes;
	if (drain->whom == LATR_EVERYBODY || is_of_a_file(drain))
		return true;
	if (drain->whom == LATR_PROCESS) {
		for_each_context(context, bin)
			if (context->unmaps->share.mm == drain->mm)
				return true;
		return false;
	}
	xa_for_each(&bin->pages, index, entry)
		if (entry_is_wanted(entry, drain))
			return true;
	return false;
}

/* A bin goes as a whole. One that has nothing for @drain stays, as emptying it flushes. */
static unsigned long visit_bins(const struct latr_drain *drain, bool give_back)
{
	const void *key = (const void *)drain->mapping ?: drain->memcg;
	unsigned long bytes = 0;
	int cpu;

	latr_for_each_drained_cpu(cpu, drain) {
		struct bin *bin = per_cpu_ptr(bins, cpu);

		if (!READ_ONCE(bin->bytes) || (key && !test_bit(latr_hint_slot(key), bin->keys)))
			continue;
		lock_bin(bin);
		if (is_wanted(bin, drain)) {
			bytes += bin->bytes;
			if (give_back)
				empty(bin, drain->whom == LATR_BUDGET ? LATR_FORCED_RECYCLE : LATR_FORCED_DRAIN);
		}
		spin_unlock(&bin->lock);
	}
	return bytes;
}

unsigned long latr_bins_hold(const struct latr_drain *drain)
{
	return visit_bins(drain, false);
}

/* The page cache keeps these pages, so none is free yet. */
unsigned long latr_bins_drain(const struct latr_drain *drain)
{
	visit_bins(drain, true);
	return 0;
}

void latr_bin_show(struct seq_file *out, int cpu)
{
	struct bin *bin = per_cpu_ptr(bins, cpu);
	struct context *context;

	spin_lock(&bin->lock);
	for_each_context(context, bin)
		seq_printf(out,
			   "  reason=recycle pid=%d unmaps=%u generation=%llu bin_bytes=%lu proven=%d\n",
			   context->pid, context->nr, context->generation, bin->bytes,
			   is_proven(context));
	spin_unlock(&bin->lock);
}

int latr_bins_init(void)
{
	int cpu;

	bins = alloc_percpu(struct bin);
	if (!bins)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct bin *bin = per_cpu_ptr(bins, cpu);

		spin_lock_init(&bin->lock);
		xa_init(&bin->pages);
		bin->cpu = cpu;
	}
	return 0;
}

void latr_bins_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		latr_assert(!per_cpu_ptr(bins, cpu)->bytes);
	free_percpu(bins);
}
