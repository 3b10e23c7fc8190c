// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's private TLB state: whom a flush must reach, and how to flush.
 *
 * Each address space has a generation, which the kernel raises for every flush.
 * Each CPU knows the generation that it has flushed up to, and catches up when it
 * switches to that address space. So a flush needs to reach only the CPUs that have
 * the address space loaded now. We call those its targets.
 *
 * A CPU in lazy-TLB mode runs a kernel thread or is idle, and has merely kept the
 * last address space loaded. It is a target only if page tables were freed.
 */
#include "compat/built_in.h"

#include "base/latr.h"

#include <linux/sched.h>
#include <linux/sched/isolation.h>
#include <linux/tick.h>
#include <asm/tlbflush.h>

#include "base/stats.h"
#include "compat/compat.h"
#include "compat/flush_log.h"
#include "compat/symbols.h"
#include "compat/tlb.h"

/* The kernel's default for how many single invalidations are cheaper than a full flush. */
#define FEW_PAGES 33

/* Set, with preemption off, while this CPU asks the kernel for a flush of latr's own. */
static DEFINE_PER_CPU(bool, flush_is_own);

static struct latr_flush_log flush_log;

LATR_IMPORT(flush_tlb_func, void, const void *);
LATR_IMPORT(flush_tlb_mm_range, void, struct mm_struct *, unsigned long, unsigned long,
	    unsigned int, bool);
LATR_IMPORT(flush_tlb_one_user, void, unsigned long);
LATR_IMPORT(flush_tlb_multi, void, const struct cpumask *, const struct flush_tlb_info *);
LATR_DATA(cpu_tlbstate);
LATR_IMPORT(flush_tlb_local, void, void);
LATR_DATA(tlb_single_page_flush_ceiling);

struct latr_symbol *const latr_tlb_symbols[] = {
	&latr_symbol(flush_tlb_func),
	&latr_symbol(flush_tlb_mm_range),
	&latr_symbol(flush_tlb_one_user),
	&latr_symbol(flush_tlb_multi),
	&latr_symbol(cpu_tlbstate),
	NULL
};

/* Only latr_tlb_flush_locally() needs these. */
struct latr_symbol *const latr_local_flush_symbols[] = {
	&latr_symbol(flush_tlb_local),
	&latr_symbol(tlb_single_page_flush_ceiling),
	NULL
};

struct latr_flush latr_tlb_describe(const struct flush_tlb_info *info)
{
	return (struct latr_flush){
		.mm = info->mm,
		.generation = info->new_tlb_gen,
		.frees_tables = info->freed_tables,
		.is_own = raw_cpu_read(flush_is_own),
#ifdef LATR_HAVE_TRIM
		.trims = info->trim_cpumask && !latr_flushes_by_hypercall,
#endif
	};
}

/*
 * Newer kernels leave a CPU in mm_cpumask() after it has switched away. For a CPU in that mask,
 * this is a guess at whether it still has @mm loaded. It may be just about to load it.
 */
static bool seems_loaded(int cpu, const struct mm_struct *mm)
{
#ifdef LATR_HAVE_LAZY_CPUMASK
	struct tlb_state __percpu *state = (void __percpu *)latr_symbol(cpu_tlbstate).address;
	struct mm_struct *loaded = READ_ONCE(per_cpu_ptr(state, cpu)->loaded_mm);

	/* Pairs with switch_mm_irqs_off(), which clears is_lazy before loaded_mm. */
	smp_rmb();
	return loaded == mm || loaded == LOADED_MM_SWITCHING;
#else
	return true;
#endif
}

/*
 * From 6.18, a CPU shows LOADED_MM_SWITCHING before it reads the generation, with a full barrier
 * between. So one that shows another mm will see our generation on its way back, and the guess is
 * a proof. Older kernels may read the generation first, so there we trust the mask alone.
 */
static bool has_loaded(int cpu, const struct mm_struct *mm)
{
	return !LATR_SINCE(6, 18) || seems_loaded(cpu, mm);
}

/*
 * The kernel's own flush goes by that guess ever since it trims the mask, and at first could so
 * miss a CPU. 6.14.0 does, and the updates named here do not. A flush that claims to have freed
 * page tables goes to the whole mask.
 */
#if defined(LATR_HAVE_TRIM) && !LATR_SINCE(6, 18) && !LATR_SINCE_UPDATE(6, 1, 195) && \
	!LATR_SINCE_UPDATE(6, 12, 117)
#define FLUSH_CAN_MISS true
#else
/* The test build can take any kernel for such a one. */
#define FLUSH_CAN_MISS (!latr_guard(SOUND_FLUSH))
#endif

/* Why we cannot rely on a flush that the kernel has made, or NULL if we can. */
const char *latr_tlb_flush_flaw(void)
{
	return FLUSH_CAN_MISS ?
	       "this kernel's flush can miss a CPU that is switching tasks, so no flush can be spared" : NULL;
}

bool latr_tlb_is_lazy(int cpu)
{
	return READ_ONCE(per_cpu(cpu_tlbstate_shared.is_lazy, cpu));
}

/* Before 6.18, a CPU that is lazy in another mm may come back to this one with no barrier. */
static bool will_flush_when_woken(int cpu, const struct mm_struct *mm)
{
	return (LATR_SINCE(6, 18) || seems_loaded(cpu, mm)) && latr_tlb_is_lazy(cpu);
}

/* A CPU in lazy-TLB mode uses no address, but may still walk tables. */
static __always_inline bool must_flush(int cpu, const struct flush_tlb_info *info)
{
	return has_loaded(cpu, info->mm) &&
	       ((info->freed_tables && latr_guard(LAZY_TABLES)) || !will_flush_when_woken(cpu, info->mm));
}

/* The kernel's own test. It is only a guess, and serves for counting. */
static __always_inline bool is_interrupted(int cpu, const struct flush_tlb_info *info)
{
	return info->freed_tables || (!latr_tlb_is_lazy(cpu) && (!info->mm || seems_loaded(cpu, info->mm)));
}

static __always_inline bool is_set_apart(int cpu, const struct flush_tlb_info *info)
{
	return is_interrupted(cpu, info) &&
	       (tick_nohz_full_cpu(cpu) || !housekeeping_cpu(cpu, HK_TYPE_DOMAIN));
}

static __always_inline bool has_departed(int cpu, const struct flush_tlb_info *info)
{
	return !seems_loaded(cpu, info->mm);
}

/*
 * How many of @cpus, other than this one, are online and pass @test. They replace the contents of
 * @found, unless that is NULL, or with @add they join them.
 *
 * This goes by words, because with thousands of possible CPUs each step of for_each_cpu() is a call.
 */
static __always_inline unsigned int
find_others(struct cpumask *found, bool add, const struct cpumask *cpus,
	    const struct flush_tlb_info *info, bool (*test)(int, const struct flush_tlb_info *))
{
	unsigned int self = raw_smp_processor_id(), word, count = 0;

	for (word = 0; word < BITS_TO_LONGS(nr_cpu_ids); word++) {
		unsigned long rest = READ_ONCE(cpumask_bits(cpus)[word]);
		unsigned long chosen = add ? cpumask_bits(found)[word] : 0;

		for (rest &= cpumask_bits(cpu_online_mask)[word]; rest; rest &= rest - 1) {
			unsigned int cpu = word * BITS_PER_LONG + __ffs(rest);

			if (cpu != self && test(cpu, info)) {
				chosen |= BIT(__ffs(rest));
				count++;
			}
		}
		if (found)
			cpumask_bits(found)[word] = chosen;
	}
	return count;
}

/*
 * Find the targets of @info among @cpus, and return their number. The
 * caller has raised the generation, a full barrier that pairs with the one in
 * switch_mm_irqs_off(): whichever CPU we leave out will flush by itself.
 */
unsigned int latr_tlb_targets(struct cpumask *targets, const struct cpumask *cpus,
			      const struct flush_tlb_info *info)
{
	lockdep_assert_preemption_disabled();
	return find_others(targets, false, cpus, info, must_flush);
}

/* The same for a generation of @mm that latr has raised itself. This adds to @targets. */
unsigned int latr_tlb_add_targets(struct cpumask *targets, struct mm_struct *mm, bool frees_tables)
{
	const struct flush_tlb_info info = { .mm = mm, .freed_tables = frees_tables };

	lockdep_assert_preemption_disabled();
	return find_others(targets, true, mm_cpumask(mm), &info, must_flush);
}

/* How many of @cpus the kernel would interrupt for @info. */
unsigned int latr_tlb_interrupted(const struct cpumask *cpus, const struct flush_tlb_info *info)
{
	return find_others(NULL, false, cpus, info, is_interrupted);
}

/* Reclaim's batch is for no one address space, so it counts as the sender's. */
struct mm_struct *latr_tlb_flushed_mm(const struct flush_tlb_info *info)
{
	return info->mm ?: current->mm;
}

/* Whom a flush of @mm's pages would interrupt just now. This reads other CPUs' cache lines. */
struct latr_audience latr_tlb_audience(struct mm_struct *mm)
{
	const struct flush_tlb_info info = { .mm = mm };

	return (struct latr_audience){
		latr_tlb_interrupted(mm_cpumask(mm), &info),
		find_others(NULL, false, mm_cpumask(mm), &info, is_set_apart)
	};
}

/* Whether latr itself has asked for the flush that this CPU is sending. */
bool latr_tlb_flush_is_own(void)
{
	return raw_cpu_read(flush_is_own);
}

/*
 * Once a second, the kernel has a flush trim mm_cpumask(): it also interrupts the
 * CPUs that have switched away, and they take themselves out. Find those CPUs.
 */
unsigned int latr_tlb_departed(struct cpumask *departed, const struct cpumask *cpus,
			       const struct flush_tlb_info *info)
{
	return find_others(departed, false, cpus, info, has_departed);
}

/*
 * The flush to send to those CPUs in place of @info, with preemption off. The kernel's own
 * passes over the lazy ones. Where they would stay our targets for good, this one does not.
 */
const struct flush_tlb_info *latr_tlb_trimming(const struct flush_tlb_info *info)
{
	static DEFINE_PER_CPU(struct flush_tlb_info, copies);
	struct flush_tlb_info *copy = this_cpu_ptr(&copies);

	*copy = *info;
	copy->freed_tables |= !LATR_SINCE(6, 18);
	return copy;
}

/* This CPU's share of a flush that is being deferred now. */
void latr_tlb_flush_here(const struct flush_tlb_info *info)
{
	unsigned long steps = ((info->end - info->start - 1) >> info->stride_shift) + 1;
	unsigned long flags;

	if (info->end != TLB_FLUSH_ALL && steps <= FEW_PAGES)
		latr_flush_log_add(&flush_log, &(struct latr_range_flush){
			info->mm->context.ctx_id, info->new_tlb_gen, info->start, steps,
			info->stride_shift
		});
	local_irq_save(flags);
	latr_call(flush_tlb_func)(info);
	local_irq_restore(flags);
}

static struct tlb_state *state_here(void)
{
	return this_cpu_ptr((struct tlb_state __percpu *)latr_symbol(cpu_tlbstate).address);
}

/* With PTI, user mode has a PCID of its own, which INVLPG alone would miss. */
static void flush_address(unsigned long address)
{
	if (latr_guard(USER_PCID))
		latr_call(flush_tlb_one_user)(address);
	else
		asm volatile("invlpg (%0)" : : "r" (address) : "memory");
}

/*
 * If the log has every generation that this CPU lacks, and they cover few
 * pages, do all but the last as their IPIs would have, and describe the last in
 * @info. flush_tlb_func() then finds itself one generation behind. If it finds
 * more, or if we stop early, it flushes everything.
 */
static void catch_up_precisely(struct flush_tlb_info *info)
{
	struct tlb_state *state = state_here();
	struct mm_struct *mm = state->loaded_mm;
	struct latr_range_flush flush;
	unsigned int step, pages = 0;
	u64 *reached, newest;

	if (state->loaded_mm_asid >= TLB_NR_DYN_ASIDS || this_cpu_read(cpu_tlbstate_shared.is_lazy))
		return;
	reached = &state->ctxs[state->loaded_mm_asid].tlb_gen;
	newest = atomic64_read(&mm->context.tlb_gen);
	if (*reached >= newest || newest - *reached > FEW_PAGES)
		return;

	for (;; ++*reached) {
		if (!latr_flush_log_find(&flush_log, mm->context.ctx_id, *reached + 1, &flush))
			return;
		pages += flush.steps;
		if (pages > FEW_PAGES)
			return;
		if (flush.generation == newest)
			break;
		for (step = 0; step < flush.steps && latr_guard(PRECISE); step++)
			flush_address(flush.start + ((u64)step << flush.stride_shift));
	}
	info->mm = mm;
	info->start = flush.start;
	info->end = flush.start + ((u64)flush.steps << flush.stride_shift);
	info->stride_shift = flush.stride_shift;
	info->new_tlb_gen = newest;
	latr_count(LATR_SWEEPS_PRECISE);
}

/*
 * Bring this CPU up to the newest generation of the mm that it has loaded; in
 * lazy-TLB mode, let go of the mm. If @initiator is
 * another CPU, /proc/interrupts counts this as the shootdown that it is.
 */
void latr_tlb_catch_up(int initiator)
{
	struct flush_tlb_info info = {
		.end = TLB_FLUSH_ALL,
		.new_tlb_gen = TLB_GENERATION_INVALID,
		.initiating_cpu = initiator,
	};

	lockdep_assert_irqs_disabled();
	catch_up_precisely(&info);
	latr_call(flush_tlb_func)(&info);
}

/*
 * Flush a range of @mm, which this CPU has loaded, as flush_tlb_func() would,
 * and tell no other CPU. Returns the first generation that can follow the
 * changes to the page tables. Preemption must be off.
 */
u64 latr_tlb_flush_locally(struct mm_struct *mm, unsigned long start, unsigned long end,
			   unsigned int stride_shift)
{
	const unsigned long *ceiling = (void *)latr_symbol(tlb_single_page_flush_ceiling).address;
	unsigned long flags;

	local_irq_save(flags);
	if (end == TLB_FLUSH_ALL || (end - start) >> stride_shift > READ_ONCE(*ceiling))
		latr_call(flush_tlb_local)();
	else
		for (; start < end; start += 1UL << stride_shift)
			latr_call(flush_tlb_one_user)(start);
	local_irq_restore(flags);

	/* Pairs with inc_mm_tlb_gen(): whoever raises it next has the cleared entries in view. */
	smp_mb();
	return atomic64_read(&mm->context.tlb_gen) + 1;
}

/*
 * Raise the generation of @mm, which is a full barrier, and return it. No range
 * goes with it, so each CPU can reach it only by flushing all of @mm.
 */
u64 latr_tlb_raise(struct mm_struct *mm)
{
	return latr_guard(GENERATION) ? inc_mm_tlb_gen(mm) : atomic64_read(&mm->context.tlb_gen);
}

/*
 * With preemption off: raise the generation of @mm, do this CPU's share, and
 * return the generation. Each CPU that catches up from now on flushes all of @mm.
 */
u64 latr_tlb_begin_flush(struct mm_struct *mm)
{
	u64 generation = latr_tlb_raise(mm);
	unsigned long flags;

	local_irq_save(flags);
	latr_tlb_catch_up(smp_processor_id());
	local_irq_restore(flags);
	return generation;
}

/* The generation of its loaded mm that this CPU has flushed up to. */
u64 latr_tlb_generation_here(void)
{
	const struct tlb_state *state = state_here();

	lockdep_assert_irqs_disabled();
	return state->ctxs[state->loaded_mm_asid].tlb_gen;
}

/* A real flush of the small pages in a range of @mm. Returns how many CPUs it interrupts. */
unsigned int latr_tlb_flush_range(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	bool whole_mask = FLUSH_CAN_MISS && latr_guard(WHOLE_MASK);
	const struct flush_tlb_info info = { .mm = mm, .freed_tables = whole_mask };
	unsigned int ipis;

	preempt_disable();
	ipis = latr_tlb_interrupted(mm_cpumask(mm), &info);
	__this_cpu_write(flush_is_own, true);
	latr_call(flush_tlb_mm_range)(mm, start, end, PAGE_SHIFT, whole_mask);
	__this_cpu_write(flush_is_own, false);
	preempt_enable();
	return ipis;
}

/* The same for every address, and for pages of any size. */
unsigned int latr_tlb_flush_mm(struct mm_struct *mm)
{
	return latr_tlb_flush_range(mm, 0, TLB_FLUSH_ALL);
}

/* The kernel's own flush of whatever @cpus have cached. Under KVM and Hyper-V, the host may do it for them. */
static void flush_through_host(const struct cpumask *cpus)
{
	const struct flush_tlb_info info = {
		.end = TLB_FLUSH_ALL,
		.new_tlb_gen = TLB_GENERATION_INVALID,
		.initiating_cpu = smp_processor_id(),
		.freed_tables = true,
	};

	__this_cpu_write(flush_is_own, true);
	latr_call(flush_tlb_multi)(cpus, &info);
	__this_cpu_write(flush_is_own, false);
}

/*
 * Run @flush, which calls latr_tlb_catch_up(), on each of @cpus, and wait.
 * Returns how many other CPUs that interrupts, and may change @cpus.
 *
 * A vCPU that its host has preempted would keep us waiting until it runs again. So the host
 * flushes that one before it next runs, and @flush does not run there. Hyper-V does not say
 * which vCPUs are preempted, so there one hypercall serves all the others.
 */
unsigned int latr_tlb_interrupt(struct cpumask *cpus, smp_call_func_t flush, void *argument)
{
	bool here = __test_and_clear_bit(smp_processor_id(), cpumask_bits(cpus));
	unsigned int others;
	int cpu;

	lockdep_assert_preemption_disabled();
	cpumask_and(cpus, cpus, cpu_online_mask);
	for_each_cpu(cpu, cpus) {
		if (vcpu_is_preempted(cpu) && latr_guard(PREEMPTED)) {
			flush_through_host(cpumask_of(cpu));
			__cpumask_clear_cpu(cpu, cpus);
		}
	}
	others = cpumask_weight(cpus);
	if (latr_flushes_by_hypercall && others) {
		if (latr_guard(HYPERCALL))
			flush_through_host(cpus);
		cpumask_clear(cpus);
	}
	if (here)
		__cpumask_set_cpu(smp_processor_id(), cpus);
	on_each_cpu_mask(cpus, flush, argument, true);
	return others;
}
