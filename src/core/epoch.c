// SPDX-License-Identifier: GPL-2.0
/*
 * Epochs keep the kernel safe while PTEs are parked and not yet flushed.
 *
 * To park a PTE is to make it PROT_NONE ahead of time, with the flush deferred. The
 * kernel sends no shootdown when it later removes a PROT_NONE entry, because it takes
 * it that no TLB holds one. That is false until every CPU has flushed.
 *
 * An epoch is that time, for one address space. Throughout, we keep the address space's
 * tlb_flush_pending one higher. The kernel then treats a PROT_NONE entry as one that a TLB
 * may hold, and flushes for itself before it frees, moves or protects the page. Safety
 * rests on that count alone. Ending an epoch early only saves those flushes.
 */
#include "base/latr.h"

#include <linux/hash.h>
#include <linux/mm_inline.h>
#include <linux/sched/mm.h>

#include "compat/tlb.h"
#include "core/drain.h"
#include "core/scope.h"
#include "core/state_ring.h"

#define SLOT_BITS 10

/* By then every busy target has had a tick. */
#define COLLECT_JIFFIES 2

/**
 * struct latr_epoch - the slot of one address space
 * @lock: protects the rest
 * @mm: whose slot it is, with a reference, while it has users
 * @users: parkers, states, and flushes in progress
 * @parkers: tasks that may be parking PTEs now
 * @open: whether we have raised tlb_flush_pending
 * @owed: the generation whose flush covers all that is parked
 * @proven: the newest generation that every CPU is known to have reached
 */
struct latr_epoch {
	raw_spinlock_t lock;
	struct mm_struct *mm;
	unsigned int users, parkers;
	bool open;
	u64 owed, proven;
};

static struct latr_epoch slots[1 << SLOT_BITS];
static DEFINE_PER_CPU(struct delayed_work, collectors);

static struct latr_epoch *slot_of(const struct mm_struct *mm)
{
	return &slots[hash_ptr(mm, SLOT_BITS)];
}

/*
 * Call this before taking the lock of a PTE to park, and end with
 * latr_epoch_publish() or latr_epoch_leave(). Returns NULL if another address
 * space has the slot.
 */
struct latr_epoch *latr_epoch_join(struct mm_struct *mm)
{
	struct latr_epoch *epoch = slot_of(mm);

	raw_spin_lock(&epoch->lock);
	if (!epoch->users) {
		mmgrab(mm);
		WRITE_ONCE(epoch->mm, mm);
		epoch->owed = 0;
		epoch->proven = 0;
	} else if (epoch->mm != mm) {
		raw_spin_unlock(&epoch->lock);
		latr_fall_back(LATR_FALLBACK_BUSY);
		return NULL;
	}
	epoch->users++;
	epoch->parkers++;
	if (!epoch->open && latr_guard(EPOCH)) {
		inc_tlb_flush_pending(mm);
		WRITE_ONCE(epoch->open, true);
	}
	raw_spin_unlock(&epoch->lock);
	return epoch;
}

/* Note that every CPU has reached @generation, and give up one use of the slot. */
static void prove_and_put(struct latr_epoch *epoch, u64 generation)
{
	struct mm_struct *mm = epoch->mm;
	bool last;

	raw_spin_lock(&epoch->lock);
	latr_assert(epoch->users > epoch->parkers);
	epoch->proven = max(epoch->proven, generation);
	if (epoch->open && !epoch->parkers && epoch->proven >= epoch->owed) {
		dec_tlb_flush_pending(mm);
		WRITE_ONCE(epoch->open, false);
	}
	last = !--epoch->users;
	/* Whoever is owed a flush keeps a use of the slot, so the last has closed the epoch. */
	latr_assert(!last || !epoch->open);
	raw_spin_unlock(&epoch->lock);
	if (last)
		mmdrop(mm);
}

static void stop_parking(struct latr_epoch *epoch, u64 owed)
{
	raw_spin_lock(&epoch->lock);
	epoch->owed = max(epoch->owed, owed);
	latr_assert(epoch->parkers);
	epoch->parkers--;
	raw_spin_unlock(&epoch->lock);
}

/* For a caller that has parked nothing. */
void latr_epoch_leave(struct latr_epoch *epoch)
{
	stop_parking(epoch, 0);
	prove_and_put(epoch, 0);
}

static void flush_and_put(struct latr_epoch *epoch, u64 generation)
{
	if (latr_guard(EPOCH_FLUSH))
		latr_count_force(epoch->mm, LATR_FORCED_EPOCH, latr_tlb_flush_mm(epoch->mm));
	prove_and_put(epoch, generation);
}

/* Turn the flush of what the caller has parked into a state. Never sleeps. */
void latr_epoch_publish(struct latr_epoch *epoch, const struct latr_state_kind *kind,
			unsigned long start, unsigned long end)
{
	struct latr_state *state;
	unsigned int nr_targets;
	u64 generation;

	preempt_disable();
	generation = latr_tlb_begin_flush(epoch->mm);
	stop_parking(epoch, generation);
	state = latr_ring_reserve(0);
	cpumask_clear(latr_ring_targets());
	nr_targets = latr_tlb_add_targets(latr_ring_targets(), epoch->mm, false);
	if (state && nr_targets) {
		*state = (struct latr_state){
			.kind = kind, .mm = epoch->mm, .owner = epoch,
			.start = start, .end = end, .generation = generation, .targets = nr_targets,
		};
		latr_ring_publish();
		schedule_delayed_work_on(smp_processor_id(), this_cpu_ptr(&collectors),
					 COLLECT_JIFFIES);
		preempt_enable();
		return;
	}
	latr_ring_cancel();
	preempt_enable();
	if (nr_targets)
		flush_and_put(epoch, generation);
	else
		prove_and_put(epoch, generation);
}

void latr_epoch_release(struct latr_state *states, unsigned int nr)
{
	struct latr_state *state;

	for (state = states; state < states + nr; state++)
		prove_and_put(state->owner, state->generation);
}

bool latr_epoch_is_open(const struct mm_struct *mm)
{
	const struct latr_epoch *epoch = slot_of(mm);

	return READ_ONCE(epoch->open) && READ_ONCE(epoch->mm) == mm;
}

/* Whether a flush of @mm is pending that is no epoch's, as during MADV_PAGEOUT. */
bool latr_other_flush_pending(struct mm_struct *mm)
{
	return atomic_read(&mm->tlb_flush_pending) > latr_epoch_is_open(mm);
}

/*
 * End the epoch of @mm, if any, with one real flush. Returns false, and does
 * nothing, while somebody is parking. Works under a PTE's lock.
 */
bool latr_epoch_settle(const struct mm_struct *mm)
{
	struct latr_epoch *epoch = slot_of(mm);
	bool open, busy;
	u64 owed;

	if (!latr_epoch_is_open(mm))
		return true;
	raw_spin_lock(&epoch->lock);
	open = epoch->open && epoch->mm == mm;
	busy = open && epoch->parkers;
	owed = epoch->owed;
	if (open && !busy)
		epoch->users++;
	raw_spin_unlock(&epoch->lock);
	if (open && !busy)
		flush_and_put(epoch, owed);
	return !busy;
}

/* An open epoch makes every unmap a full flush, so do not leave it to the deadline. */
static void collect(struct work_struct *work)
{
	latr_ring_tidy();
}

void latr_epochs_init(void)
{
	unsigned int i;
	int cpu;

	for (i = 0; i < ARRAY_SIZE(slots); i++)
		raw_spin_lock_init(&slots[i].lock);
	for_each_possible_cpu(cpu)
		INIT_DELAYED_WORK(per_cpu_ptr(&collectors, cpu), collect);
}

/* End every epoch that has been published. */
void latr_epochs_drain(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		cancel_delayed_work_sync(per_cpu_ptr(&collectors, cpu));
	latr_rings_drain(&(struct latr_drain){ LATR_EVERYBODY });
}
