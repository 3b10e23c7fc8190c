// SPDX-License-Identifier: GPL-2.0
/*
 * Per-CPU bins for the pages of recycled unmaps.
 *
 * A bin keeps one reference to each page, however often that is mapped and
 * unmapped again, so a working set that fits costs no more memory as time goes
 * by. No other CPU knows of the bin until it must be emptied. Then one IPI to
 * each CPU that runs one of its processes proves everything in it.
 */
#include "base/latr.h"

#include <linux/hash.h>
#include <linux/seq_file.h>
#include <linux/smp.h>
#include <linux/xarray.h>

#include "compat/tlb/local_flush.h"
#include "compat/tlb/tlb.h"
#include "core/drain/drain.h"
#include "core/mm_record.h"
#include "recycle/recycle_bin.h"
#include "core/state_ring.h"

#define MAX_CONTEXTS	32
#define FILE_HASH_BITS	12

/*
 * Addresses stay in quarantine until their bin is emptied, and new mappings
 * move on meanwhile. These limits keep them from scattering over the address space.
 */
#define MAX_UNMAPS	16384
#define MAX_SPAN	(TASK_SIZE / 64)

/* The tag of an entry that is a batch of page tables, and not a folio. */
#define TABLES		1

/**
 * struct context - one process's share of a bin
 * @record: the process, which empties the bin when it exits
 * @generation: that of its last unmap
 * @tables_generation: that of its last unmap that detached page tables, or 0
 * @span: the sum of the lengths of its unmaps
 * @unmaps: their number
 * @pid: for debugfs
 */
struct context {
	struct latr_mm *record;
	u64 generation, tables_generation;
	unsigned long span;
	unsigned int unmaps;
	pid_t pid;
};

/**
 * struct bin - what one CPU's recycled unmaps have left
 * @lock: protects the rest. Its holder never waits for memory or for another mutex
 * @cpu: whose budget pays for it
 * @pages: folios and batches of page tables, by page frame number
 * @bytes: the memory that they keep
 * @nr: the number of @contexts
 * @contexts: the processes that may still translate to @pages
 * @files: the hashes of the files that @pages came from
 */
struct bin {
	struct mutex lock;
	int cpu;
	struct xarray pages;
	unsigned long bytes;
	unsigned int nr;
	struct context contexts[MAX_CONTEXTS];
	DECLARE_BITMAP(files, 1 << FILE_HASH_BITS);
};

struct flush_request {
	const struct bin *bin;
	int initiator;
	unsigned int ipis;
};

/* Too large for the few static per-CPU pages that all modules share. */
static struct bin __percpu *bins;

/* For each hash, how many bins have it among their files. */
static atomic_t file_holders[1 << FILE_HASH_BITS];

#define for_each_context(context, bin) \
	for (context = (bin)->contexts; context < (bin)->contexts + (bin)->nr; context++)

static unsigned int file_hash(const struct address_space *mapping)
{
	return hash_ptr(mapping, FILE_HASH_BITS);
}

static struct context *find_context(struct bin *bin, const struct latr_mm *record)
{
	struct context *context;

	for_each_context(context, bin)
		if (context->record == record)
			return context;
	return NULL;
}

/* Whether a flush that was due anyway, for a ring or another bin, has covered it. */
static bool is_proven(const struct context *context)
{
	return latr_quarantine_proven(&context->record->quarantine) >= context->generation &&
	       latr_tables_proven(context->record, context->tables_generation);
}

static bool all_proven(const struct bin *bin)
{
	const struct context *context;

	for_each_context(context, bin)
		if (!is_proven(context))
			return false;
	return true;
}

/*
 * prove() has raised the generation, a full barrier that pairs with the one in
 * switch_mm_irqs_off(). So a CPU that does not have the mm loaded now flushes by
 * itself before it runs the process again.
 */
static bool owes_flush(int cpu, void *data)
{
	struct flush_request *request = data;
	const struct context *context;

	for_each_context(context, request->bin) {
		struct mm_struct *mm = context->record->mm;

		if (cpumask_test_cpu(cpu, mm_cpumask(mm)) && latr_tlb_has_loaded(cpu, mm) &&
		    !is_proven(context)) {
			request->ipis += cpu != request->initiator;
			return true;
		}
	}
	return false;
}

static void flush_on_request(void *request)
{
	if (latr_guard(PROOF))
		latr_tlb_catch_up(((struct flush_request *)request)->initiator);
}

static void prove(struct bin *bin, enum latr_stat reason)
{
	struct flush_request request = { .bin = bin };
	struct context *context;

	for_each_context(context, bin)
		if (!is_proven(context))
			latr_tlb_raise(context->record->mm);
	request.initiator = get_cpu();
	on_each_cpu_cond(owes_flush, flush_on_request, &request, true);
	put_cpu();
	if (request.ipis)
		latr_count_force(reason, request.ipis);

	for_each_context(context, bin) {
		latr_quarantine_prove(&context->record->quarantine, context->generation);
		latr_spare_prove(context->record, context->tables_generation);
	}
}

static void release_held(struct latr_held *held)
{
	struct latr_release release;

	release.nr = 0;
	latr_release_add(&release, held);
	latr_release_finish(&release);
}

/* Free what is in a bin that has been proven. */
static void release(struct bin *bin)
{
	unsigned long index;
	void *entry;

	xa_for_each(&bin->pages, index, entry) {
		if (xa_pointer_tag(entry) == TABLES)
			release_held(&(struct latr_held){ .tables = xa_untag_pointer(entry) });
		else
			folio_put(entry);
		cond_resched();
	}
	xa_destroy(&bin->pages);

	for_each_set_bit(index, bin->files, 1 << FILE_HASH_BITS)
		atomic_dec(&file_holders[index]);
	bitmap_zero(bin->files, 1 << FILE_HASH_BITS);
	bin->nr = 0;
	WRITE_ONCE(bin->bytes, 0);
	latr_budget_set_recycled(bin->cpu, 0);
}

/* Returns the bytes released. */
static unsigned long empty(struct bin *bin, enum latr_stat reason)
{
	unsigned long bytes = bin->bytes;

	if (bin->nr) {
		prove(bin, reason);
		release(bin);
	}
	return bytes;
}

static struct context *enter(struct bin *bin, struct latr_mm *record)
{
	struct context *context = find_context(bin, record);

	if (context && is_proven(context) && all_proven(bin))
		release(bin);
	else if (context)
		return context;
	else if (bin->nr == MAX_CONTEXTS)
		empty(bin, LATR_FORCED_RECYCLE);

	latr_mm_note_ring(record, bin->cpu);
	context = &bin->contexts[bin->nr++];
	*context = (struct context){ .record = record, .pid = task_tgid_nr(current) };
	/* For its spare page table. This also makes the bin show in the budget. */
	WRITE_ONCE(bin->bytes, bin->bytes + PAGE_SIZE);
	return context;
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

	for (; (folio = latr_held_next(&walk)); previous = folio) {
		unsigned int file = file_hash(READ_ONCE(folio->mapping));

		if (folio == previous)
			continue;
		if (xa_load(&bin->pages, folio_pfn(folio))) {
			latr_count(LATR_RECYCLE_REUSED);
			continue;
		}
		if (!insert(bin, folio_pfn(folio), folio, latr_folio_cost(folio, length)))
			return false;
		folio_get(folio);
		if (!__test_and_set_bit(file, bin->files))
			atomic_inc(&file_holders[file]);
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
	return (context->unmaps >= MAX_UNMAPS || context->span >= MAX_SPAN) &&
	       latr_guard(RECYCLE_SPAN);
}

/* Whether latr_bin_add() would wait here, perhaps for a task that has lost the CPU for long. */
bool latr_bin_is_busy(void)
{
	return mutex_is_locked(&this_cpu_ptr(bins)->lock);
}

/* Take over the pages of @record's mark, whose flush was withheld. May sleep. */
void latr_bin_add(struct latr_mm *record)
{
	struct bin *bin = raw_cpu_ptr(bins);
	struct latr_mark *mark = &record->mark;
	struct context *context;

	mutex_lock(&bin->lock);
	context = enter(bin, record);
	context->generation = mark->generation;
	if (mark->frees_tables)
		context->tables_generation = mark->generation;
	context->span += mark->end - mark->start;
	context->unmaps++;

	/* The flush covers this unmap too, so its pages need not have got in. */
	if (!keep(bin, &mark->held, mark->end - mark->start) || spreads_too_far(context) ||
	    !latr_budget_set_recycled(bin->cpu, bin->bytes))
		empty(bin, LATR_FORCED_RECYCLE);
	/* Under the bin's lock, so a drain that follows a pause cannot miss us. */
	else if (latr_holding_paused())
		empty(bin, LATR_FORCED_DRAIN);
	release_held(&mark->held);
	mutex_unlock(&bin->lock);
}

/* Before this CPU's ring takes @bytes. An idle process must not keep the budget from it. */
void latr_bin_give_way(unsigned long bytes)
{
	struct bin *bin = raw_cpu_ptr(bins);

	if (!READ_ONCE(bin->bytes) || latr_budget_fits(bin->cpu, bytes) || !mutex_trylock(&bin->lock))
		return;
	empty(bin, LATR_FORCED_RECYCLE);
	mutex_unlock(&bin->lock);
}

/* Empty every bin, and return the bytes released. Without @wait, pass over one that is in use. */
unsigned long latr_bins_drain(bool wait)
{
	unsigned long bytes = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		struct bin *bin = per_cpu_ptr(bins, cpu);

		if (wait)
			mutex_lock(&bin->lock);
		else if (!READ_ONCE(bin->bytes) || !mutex_trylock(&bin->lock))
			continue;
		bytes += empty(bin, LATR_FORCED_DRAIN);
		mutex_unlock(&bin->lock);
	}
	return bytes;
}

/* The process is ending. On return no bin points to @record. */
void latr_bins_leave(struct latr_mm *record)
{
	int cpu;

	for_each_cpu(cpu, latr_mm_rings(record)) {
		struct bin *bin = per_cpu_ptr(bins, cpu);

		mutex_lock(&bin->lock);
		if (find_context(bin, record))
			empty(bin, LATR_FORCED_DRAIN);
		mutex_unlock(&bin->lock);
	}
}

/* Files can share a hash, which costs only a flush. */
bool latr_bins_may_hold(const struct address_space *mapping)
{
	return READ_ONCE(mapping->nrpages) && atomic_read(&file_holders[file_hash(mapping)]);
}

void latr_bins_drop_file(const struct address_space *mapping)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct bin *bin = per_cpu_ptr(bins, cpu);

		/* The bit outlasts the pages. */
		if (!test_bit(file_hash(mapping), bin->files))
			continue;
		mutex_lock(&bin->lock);
		empty(bin, LATR_FORCED_DRAIN);
		mutex_unlock(&bin->lock);
	}
}

void latr_bin_show(struct seq_file *out, int cpu)
{
	struct bin *bin = per_cpu_ptr(bins, cpu);
	struct context *context;

	mutex_lock(&bin->lock);
	for_each_context(context, bin)
		seq_printf(out,
			   "  reason=recycle pid=%d unmaps=%u generation=%llu bin_bytes=%lu proven=%d\n",
			   context->pid, context->unmaps, context->generation, bin->bytes,
			   is_proven(context));
	mutex_unlock(&bin->lock);
}

int latr_bins_init(void)
{
	int cpu;

	bins = alloc_percpu(struct bin);
	if (!bins)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		struct bin *bin = per_cpu_ptr(bins, cpu);

		mutex_init(&bin->lock);
		xa_init(&bin->pages);
		bin->cpu = cpu;
	}
	return 0;
}

/* The bins must be empty. */
void latr_bins_exit(void)
{
	free_percpu(bins);
}
