// SPDX-License-Identifier: GPL-2.0
/*
 * Per-CPU rings of deferred flushes: publish, sweep, retire.
 *
 * A state stands for one flush that other CPUs, its targets, still owe. It holds whatever
 * must not be reused before then, such as the pages of a munmap(). To publish a state, a CPU
 * appends it to its own ring and sets its bit in the inbox of each target. No IPI is sent.
 *
 * A target sweeps at its next tick or context switch. It notes the head of each ring in
 * its inbox, flushes its TLB, and then acknowledges those heads. So a CPU that has acknowledged
 * a head has flushed after every state below that head was published.
 *
 * A state is proven once each of its targets has acknowledged it. To retire a state is to free
 * what it held. Only proven states retire, oldest first, and never because time has passed. The
 * next publisher on the ring normally retires them, once it has dropped its locks, and otherwise a
 * worker does.
 *
 * A target that is idle or has no tick may never sweep. So at the deadline, or when the ring or
 * the budget is full, one IPI to each late target proves everything that is pending.
 */
#include "base/latr.h"

#include <linux/log2.h>
#include <linux/moduleparam.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "base/trace.h"
#include "compat/tlb.h"
#include "core/drain.h"
#include "core/scope.h"
#include "core/state_ring.h"

/* The most states that one munmap() retires for others, to bound its latency. */
#define RETIRE_BATCH 64
/* A batch ends early once it holds this much. */
#define RETIRE_BYTES SZ_2M

/* With no deadline, the worker still comes by at this pace for states that are proven. */
#define PATIENT_JIFFIES (HZ / 4)

/**
 * struct peer - what one target owes one ring, as sequence numbers of states
 * @first: the oldest state that names this target, since it last owed nothing
 * @need: the first state after the last that names it
 * @seen: the ring's head when the target began its latest sweep
 * @acked: the same, once that sweep has flushed
 *
 * The target owes a flush for the states from max(@first, @acked) up to @need.
 * The ring's lock protects the first two. Only the target writes the others.
 */
struct peer {
	u64 first, need;
	u64 seen, acked;
};

/**
 * struct ring - the states that one CPU has published
 * @states: ring_states of them, indexed by sequence number
 * @peers: one for each possible CPU
 * @cpu: the publisher
 * @lock: protects the publisher's side, which is the fields down to @waiting
 * @head: the sequence number of the next state
 * @bytes_in: the memory of all states ever published
 * @accounts: the rest of this CPU's budget that is in use, by pages that features keep outside the ring
 * @busy: whether this CPU is in latr_busy_cpus, the only ones that a drain looks at
 * @deadline_armed: whether @deadline will run
 * @waiting: the peers that may owe a flush
 * @reaper: protects the retiring side, which is the fields down to @late. It is a spinlock
 *	because any user's munmap() takes it: under a mutex, a task that is starved of
 *	CPU time would hold up everybody's states
 * @tail: the oldest state that has not retired
 * @proven: the oldest state for which a target may still owe a flush
 * @bytes_out: the memory of all states that have retired
 * @retirer: the task that is releasing states just now, or NULL
 * @retiring: their memory
 * @late: the peers that owed a flush at the last look
 * @deadline: retires states when no publisher comes by to do so
 * @errand: retires them at the end of a publisher's system call
 * @acknowledged: a hint that @proven can advance
 *
 * Sequence numbers never wrap, and @tail <= @proven <= @head.
 */
struct ring {
	struct latr_state *states;
	struct peer *peers;
	int cpu;

	raw_spinlock_t lock;
	u64 head;
	u64 bytes_in;
	unsigned long accounts[LATR_NR_ACCOUNTS];
	bool busy, deadline_armed;
	cpumask_var_t waiting;

	spinlock_t reaper;
	u64 tail, proven;
	u64 bytes_out;
	struct task_struct *retirer;
	unsigned long retiring;
	cpumask_var_t late;

	struct delayed_work deadline;
	struct latr_errand errand;
	bool acknowledged;
};

/* The rings that wait for one CPU, and those that its sweep in progress is for. */
struct inbox {
	cpumask_var_t rings;
	cpumask_var_t sweeping;
};

static DEFINE_PER_CPU_ALIGNED(struct ring, rings);
static DEFINE_PER_CPU_ALIGNED(struct inbox, inboxes);
DEFINE_PER_CPU(bool, latr_sweep_due);
DEFINE_PER_CPU(cpumask_var_t, latr_targets);
struct workqueue_struct *latr_workqueue;
struct cpumask latr_busy_cpus __read_mostly;

static unsigned int ring_states = 512;
module_param(ring_states, uint, 0444);
MODULE_PARM_DESC(ring_states, "States in each CPU's ring: a power of two from 16 to 16384");

unsigned int latr_deadline_ms = 40;
unsigned int latr_budget_kb = 4096;

static __always_inline struct latr_state *state_at(struct ring *ring, u64 seq)
{
	return &ring->states[seq & (ring_states - 1)];
}

static __always_inline u64 pending_states(struct ring *ring)
{
	/* Pairs with retire(): whoever sees the new tail may overwrite the slot. */
	u64 tail = smp_load_acquire(&ring->tail);

	return READ_ONCE(ring->head) - tail;
}

static __always_inline bool has_slot(struct ring *ring)
{
	return pending_states(ring) < ring_states;
}

static __always_inline u64 held_bytes(struct ring *ring)
{
	/* Pairs with retire(). Reading this first keeps the difference from going negative. */
	u64 out = smp_load_acquire(&ring->bytes_out);

	return READ_ONCE(ring->bytes_in) - out;
}

static __always_inline u64 used_bytes(struct ring *ring)
{
	return held_bytes(ring) + READ_ONCE(ring->accounts[LATR_MAPPED_PAGES]) +
	       READ_ONCE(ring->accounts[LATR_UNMAPPED_PAGES]) + READ_ONCE(ring->accounts[LATR_KEPT_FRAMES]);
}

static __always_inline bool fits_budget(struct ring *ring, unsigned long bytes)
{
	return used_bytes(ring) + bytes <= latr_budget();
}

static __always_inline bool has_room(struct ring *ring, unsigned long bytes)
{
	return has_slot(ring) && fits_budget(ring, bytes);
}

/* The same, once the kept frames have made way. */
static bool can_have_room(struct ring *ring, unsigned long bytes)
{
	return has_slot(ring) &&
	       used_bytes(ring) + bytes <= latr_budget() + READ_ONCE(ring->accounts[LATR_KEPT_FRAMES]);
}

static __always_inline bool may_retire(struct ring *ring)
{
	return READ_ONCE(ring->acknowledged) || READ_ONCE(ring->tail) != READ_ONCE(ring->proven);
}

static __always_inline void mark_busy(struct ring *ring)
{
	lockdep_assert_held(&ring->lock);
	if (likely(ring->busy))
		return;
	ring->busy = true;
	cpumask_set_cpu(ring->cpu, &latr_busy_cpus);
	/* Pairs with latr_pause(), by which a drain stops new states: it sees this CPU as busy, or we see it. */
	smp_mb__after_atomic();
}

static __always_inline void mark_idle_if_empty(struct ring *ring)
{
	lockdep_assert_held(&ring->lock);
	if (ring->busy && !pending_states(ring) && !used_bytes(ring)) {
		ring->busy = false;
		cpumask_clear_cpu(ring->cpu, &latr_busy_cpus);
	}
}

static __always_inline unsigned long deadline_jiffies(void)
{
	return msecs_to_jiffies(READ_ONCE(latr_deadline_ms)) ?: PATIENT_JIFFIES;
}

/* Publishing */

/*
 * Lock this CPU's ring and return its next state, or NULL if @bytes do not
 * fit. Either way the caller must publish or cancel. To publish, it first
 * fills in the state and latr_ring_targets().
 */
struct latr_state *latr_ring_reserve(unsigned long bytes)
	__acquires(&ring->lock)
{
	struct ring *ring = this_cpu_ptr(&rings);

	lockdep_assert_preemption_disabled();
	raw_spin_lock(&ring->lock);
	mark_busy(ring);
	return has_room(ring, bytes) ? state_at(ring, ring->head) : NULL;
}

void latr_ring_cancel(void)
	__releases(&ring->lock)
{
	raw_spin_unlock(&this_cpu_ptr(&rings)->lock);
}

/* Returns whether the kernel would have sent @target an IPI for this state. */
static bool notify(struct ring *ring, int target, u64 seq, bool frees_tables)
{
	struct cpumask *inbox = per_cpu(inboxes, target).rings;
	bool news = !READ_ONCE(per_cpu(latr_sweep_due, target));

	if (!__test_and_set_bit(target, cpumask_bits(ring->waiting)))
		ring->peers[target].first = seq;
	ring->peers[target].need = seq + 1;
	if (!cpumask_test_cpu(ring->cpu, inbox) && !cpumask_test_and_set_cpu(ring->cpu, inbox))
		WRITE_ONCE(per_cpu(latr_sweep_due, target), true);
	/* The kernel's first IPI makes an idle CPU drop the address space, so it gets no second. */
	return !frees_tables || news || !latr_tlb_is_lazy(target);
}

void latr_ring_publish(void)
	__releases(&ring->lock)
{
	struct ring *ring = this_cpu_ptr(&rings);
	u64 seq = ring->head;
	struct latr_state *state = state_at(ring, seq);
	bool arm = !ring->deadline_armed;
	unsigned long word, rest, spared = 0;

	lockdep_assert_held(&ring->lock);
	latr_assert(state->targets);
	state->published = jiffies;
	state->pid = task_tgid_nr(current);
	latr_count(state->kind->counter);
	trace_latr_publish(seq, state->start, state->end, state->bytes, state->targets);

	WRITE_ONCE(ring->bytes_in, ring->bytes_in + state->bytes);
	/*
	 * Pairs with the xchg() of a sweep. If we find our bit still
	 * set in an inbox, the sweep that clears it will see this head.
	 */
	xchg(&ring->head, seq + 1);

	/* With thousands of possible CPUs, for_each_cpu() costs a call for each step. */
	for (word = 0; word < BITS_TO_LONGS(nr_cpu_ids); word++)
		for (rest = cpumask_bits(latr_ring_targets())[word]; rest; rest &= rest - 1)
			spared += notify(ring, word * BITS_PER_LONG + __ffs(rest), seq,
					 state->frees_tables);
	latr_count_for(state->mm, IPIS_AVOIDED, spared);
	latr_tally(state->mm, LATR_TALLY_MUNMAP_DEFERRED, state->kind->counter == LATR_MUNMAP_DEFERRED);
	ring->deadline_armed = true;
	raw_spin_unlock(&ring->lock);

	if (arm)
		mod_delayed_work(latr_workqueue, &ring->deadline, deadline_jiffies());
}

/* Sweeping */

/* Snapshot, flush, acknowledge; never free. */
static void sweep_for(int initiator)
{
	struct inbox *inbox = this_cpu_ptr(&inboxes);
	int self = smp_processor_id();
	unsigned int word;
	int cpu;

	lockdep_assert_irqs_disabled();
	__this_cpu_write(latr_sweep_due, false);
	for (word = 0; word < BITS_TO_LONGS(nr_cpu_ids); word++)
		cpumask_bits(inbox->sweeping)[word] = xchg(&cpumask_bits(inbox->rings)[word], 0);

	for_each_cpu(cpu, inbox->sweeping) {
		struct ring *ring = per_cpu_ptr(&rings, cpu);

		/* Pairs with latr_ring_publish(): the flush sees these states' generations. */
		ring->peers[self].seen = smp_load_acquire(&ring->head);
	}

	if (latr_guard(PROOF))
		latr_tlb_catch_up(initiator);

	for_each_cpu(cpu, inbox->sweeping) {
		struct ring *ring = per_cpu_ptr(&rings, cpu);
		struct peer *peer = &ring->peers[self];

		latr_assert(peer->seen >= peer->acked);
		/* Pairs with collect_proof(): the flush comes before any freeing. */
		smp_store_release(&peer->acked, peer->seen);
		WRITE_ONCE(ring->acknowledged, true);
		trace_latr_sweep(cpu, peer->seen);
	}
	latr_count(LATR_SWEEPS);
}

void latr_ring_sweep(void)
{
	sweep_for(smp_processor_id());
}

/* Retiring */

/*
 * Advance @ring->proven to the oldest state that some target still owes, and
 * note those targets in @ring->late. Returns the head that this applies to.
 */
static u64 collect_proof(struct ring *ring)
{
	u64 head, proven;
	int cpu;

	lockdep_assert_held(&ring->reaper);
	WRITE_ONCE(ring->acknowledged, false);
	raw_spin_lock(&ring->lock);
	head = ring->head;
	latr_assert(ring->tail <= ring->proven && ring->proven <= head);
	latr_assert(head - ring->tail <= ring_states);
	proven = head;
	for_each_cpu(cpu, ring->waiting) {
		struct peer *peer = &ring->peers[cpu];
		/* Pairs with sweep_for(). */
		u64 acked = smp_load_acquire(&peer->acked);
		u64 owed = max(acked, peer->first);

		latr_assert(acked <= head && peer->need <= head);
		if (owed >= peer->need)
			__cpumask_clear_cpu(cpu, ring->waiting);
		else
			proven = min(proven, owed);
	}
	cpumask_copy(ring->late, ring->waiting);
	raw_spin_unlock(&ring->lock);

	WRITE_ONCE(ring->proven, max(ring->proven, proven));
	return head;
}

static void sweep_on_request(void *initiator)
{
	sweep_for((long)initiator);
}

/* Prove everything published so far, with one IPI to each late target. */
static void force_proof(struct ring *ring, enum latr_stat reason)
{
	u64 head = collect_proof(ring);
	int cpu;

	if (cpumask_empty(ring->late))
		return;

	preempt_disable();
	latr_count_force(current->mm, reason,
			 latr_tlb_interrupt(ring->late, sweep_on_request, (void *)(long)smp_processor_id()));
	preempt_enable();

	/*
	 * Two kinds of target have not acknowledged, and yet owe nothing: an offline CPU
	 * starts afresh, and a vCPU may have been flushed by its host.
	 */
	raw_spin_lock(&ring->lock);
	for_each_cpu(cpu, ring->waiting)
		ring->peers[cpu].first = max(ring->peers[cpu].first, head);
	raw_spin_unlock(&ring->lock);
	WRITE_ONCE(ring->proven, head);
}

/*
 * Release up to @limit proven states, and return the bytes that they held.
 * Between batches the reaper lock may be dropped, and others may carry on.
 */
static unsigned long retire(struct ring *ring, unsigned int limit)
{
	u64 end = min(ring->proven, ring->tail + limit);
	unsigned long total = 0;

	lockdep_assert_held(&ring->reaper);
	while (ring->tail < end) {
		struct latr_state *first = state_at(ring, ring->tail);
		unsigned int most = min_t(u64, end - ring->tail,
					  ring->states + ring_states - first);
		unsigned long bytes = 0;
		unsigned int nr;

		for (nr = 0; nr < min_t(unsigned int, most, RETIRE_BATCH); nr++) {
			if (first[nr].kind != first->kind || bytes >= RETIRE_BYTES)
				break;
			bytes += first[nr].bytes;
		}
		latr_assert(ring->tail + nr <= ring->proven && bytes <= held_bytes(ring));
		ring->retiring = bytes;
		WRITE_ONCE(ring->retirer, current);
		first->kind->release(first, nr);
		WRITE_ONCE(ring->retirer, NULL);

		/* Pairs with held_bytes(). */
		smp_store_release(&ring->bytes_out, ring->bytes_out + bytes);
		/* Pairs with pending_states(). */
		smp_store_release(&ring->tail, ring->tail + nr);
		latr_count_many(LATR_RETIRED, nr);
		trace_latr_retire(ring->cpu, ring->tail);
		total += bytes;
		cond_resched_lock(&ring->reaper);
	}
	return total;
}

/* Jiffies until the oldest state of a ring that is not empty becomes overdue. */
static unsigned long time_left(struct ring *ring)
{
	unsigned long age = jiffies - state_at(ring, ring->tail)->published;

	if (!READ_ONCE(latr_deadline_ms))
		return PATIENT_JIFFIES;
	return deadline_jiffies() - min(age, deadline_jiffies());
}

/* Set the timer for the oldest state; with none, leave it to the next publisher. */
static void rearm_deadline(struct ring *ring)
{
	bool pending;

	raw_spin_lock(&ring->lock);
	pending = ring->tail != ring->head;
	ring->deadline_armed = pending;
	mark_idle_if_empty(ring);
	raw_spin_unlock(&ring->lock);
	if (pending)
		mod_delayed_work(latr_workqueue, &ring->deadline, time_left(ring));
}

static void deadline_work(struct work_struct *work)
{
	struct ring *ring = container_of(to_delayed_work(work), struct ring, deadline);
	u64 head;

	spin_lock(&ring->reaper);
	head = collect_proof(ring);
	retire(ring, ring_states);
	if (ring->tail < head && !time_left(ring) && latr_guard(DEADLINE)) {
		force_proof(ring, LATR_FORCED_DEADLINE);
		retire(ring, ring_states);
	}
	if (latr_guard(DEADLINE))
		rearm_deadline(ring);
	spin_unlock(&ring->reaper);
}

/* Have kept frames make way for @bytes. That interrupts nobody. */
static void evict_kept_frames(struct ring *ring, unsigned long bytes)
{
	s64 lacking = used_bytes(ring) + bytes - latr_budget();

	if (lacking > 0 && READ_ONCE(ring->accounts[LATR_KEPT_FRAMES]) && latr_guard(KEPT_YIELD))
		latr_drain(&(struct latr_drain){ LATR_BUDGET, .bytes = lacking, .cpus = cpumask_of(ring->cpu) });
}

/* The caller is likely to hold the mmap lock, so retire no more than @bytes need. */
static bool retire_for(struct ring *ring, unsigned long bytes)
{
	while (!can_have_room(ring, bytes)) {
		if (ring->tail == ring->proven)
			return false;
		retire(ring, 1);
	}
	return true;
}

static noinline void make_room(struct ring *ring, unsigned long bytes)
{
	bool enough = can_have_room(ring, bytes);

	if (!enough) {
		spin_lock(&ring->reaper);
		collect_proof(ring);
		enough = retire_for(ring, bytes);
		spin_unlock(&ring->reaper);
	}
	if (!enough) {
		/* Recycled pages may stay for good, but an idle process must not keep the budget from a busy one. */
		if (!fits_budget(ring, bytes) && READ_ONCE(ring->accounts[LATR_UNMAPPED_PAGES]))
			latr_drain(&(struct latr_drain){ LATR_BUDGET, .cpus = cpumask_of(ring->cpu) });
		spin_lock(&ring->reaper);
		if (!can_have_room(ring, bytes))
			force_proof(ring, has_slot(ring) ? LATR_FORCED_BUDGET : LATR_FORCED_RING_FULL);
		retire_for(ring, bytes);
		spin_unlock(&ring->reaper);
	}
	/* What has retired may have been kept, so this comes last. */
	evict_kept_frames(ring, bytes);
}

/* Before taking @bytes of this CPU's budget: retire states if they do not fit, by force if need be. */
void latr_ring_make_room(unsigned long bytes)
{
	struct ring *ring = raw_cpu_ptr(&rings);

	latr_assert_may_sleep();
	if (unlikely(!has_room(ring, bytes)))
		make_room(ring, bytes);
}

/* The same, as far as freeing kept frames can do it. */
void latr_budget_evict(unsigned long bytes)
{
	evict_kept_frames(raw_cpu_ptr(&rings), bytes);
}

static void retire_proven(struct latr_errand *errand)
{
	struct ring *ring = container_of(errand, struct ring, errand);

	if (!spin_trylock(&ring->reaper))
		return;
	collect_proof(ring);
	retire(ring, RETIRE_BATCH);
	if (ring->tail == ring->proven)
		rearm_deadline(ring);
	spin_unlock(&ring->reaper);
}

/*
 * Retire what is proven in this CPU's ring: at the end of the caller's system call, or at once for a
 * kernel thread. A busy publisher thus keeps the worker asleep.
 */
void latr_ring_tidy(void)
{
	struct ring *ring = raw_cpu_ptr(&rings);

	if (unlikely(may_retire(ring)))
		latr_errand_give(&ring->errand);
}

/* After a change of the deadline: let go of the old timers. An empty ring may still have one. */
void latr_rings_reset_deadlines(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct ring *ring = per_cpu_ptr(&rings, cpu);

		spin_lock(&ring->reaper);
		rearm_deadline(ring);
		spin_unlock(&ring->reaper);
	}
}

/*
 * Draining: retiring the states that somebody is short of, as core/drain.h describes.
 *
 * A ring is forced, with IPIs, only if it has such a state and some target has not flushed for it
 * yet. States retire in order, so the older states of that ring go too.
 */

/* A state that is being published now is included, as its publisher has the lock. */
static u64 settled_head(struct ring *ring)
{
	u64 head;

	raw_spin_lock(&ring->lock);
	head = ring->head;
	mark_idle_if_empty(ring);
	raw_spin_unlock(&ring->lock);
	return head;
}

static bool is_wanted(const struct latr_drain *drain, struct latr_state *state)
{
	if (drain->whom == LATR_EVERYBODY)
		return true;
	if (drain->whom == LATR_PROCESS)
		return state->mm == drain->mm;
	return latr_drain_wants_any(drain, &state->held);
}

/**
 * struct wanted - the states that a drain is for
 * @bytes: their memory, in which each counts at least 1
 * @anonymous: how much of that is free for certain once they retire
 * @end: the state after the last of them, in the ring that was searched last
 */
struct wanted {
	unsigned long bytes, anonymous;
	u64 end;
};

static void find_wanted(struct ring *ring, const struct latr_drain *drain, struct wanted *wanted)
{
	u64 seq, head = settled_head(ring);

	lockdep_assert_held(&ring->reaper);
	wanted->end = 0;
	for (seq = ring->tail; seq < head; seq = max(seq + 1, ring->tail)) {
		struct latr_state *state = state_at(ring, seq);

		if (is_wanted(drain, state)) {
			wanted->bytes += state->bytes ?: 1;
			wanted->anonymous += state->of_file ? 0 : state->bytes;
			wanted->end = seq + 1;
		}
		if (need_resched())
			cond_resched_lock(&ring->reaper);
	}
}

/* What is proven costs nobody an interrupt, so it goes at once. */
unsigned long latr_rings_hold(const struct latr_drain *drain)
{
	struct wanted wanted = {};
	int cpu;

	might_sleep();
	latr_for_each_drained_cpu(cpu, drain) {
		struct ring *ring = per_cpu_ptr(&rings, cpu);

		spin_lock(&ring->reaper);
		if (may_retire(ring)) {
			collect_proof(ring);
			retire(ring, ring_states);
		}
		find_wanted(ring, drain, &wanted);
		spin_unlock(&ring->reaper);
	}
	return wanted.bytes;
}

unsigned long latr_rings_drain(const struct latr_drain *drain)
{
	struct wanted wanted = {};
	int cpu;

	might_sleep();
	/* latr_ring_make_room() has seen to the ring already. */
	if (drain->whom == LATR_BUDGET)
		return 0;
	latr_for_each_drained_cpu(cpu, drain) {
		struct ring *ring = per_cpu_ptr(&rings, cpu);

		spin_lock(&ring->reaper);
		find_wanted(ring, drain, &wanted);
		if (wanted.end > ring->tail) {
			collect_proof(ring);
			if (ring->proven < wanted.end)
				force_proof(ring, LATR_FORCED_DRAIN);
			retire(ring, ring_states);
		}
		spin_unlock(&ring->reaper);
	}
	return wanted.anonymous;
}

void latr_ring_show(struct seq_file *out, int cpu)
{
	struct ring *ring = per_cpu_ptr(&rings, cpu);
	u64 seq, head;

	spin_lock(&ring->reaper);
	head = collect_proof(ring);
	seq_printf(out, "cpu=%d size=%u head=%llu tail=%llu held_bytes=%llu waiting_for=%*pbl\n",
		   cpu, ring_states, head, ring->tail, held_bytes(ring),
		   cpumask_pr_args(ring->late));
	for (seq = ring->tail; seq < head; seq = max(seq + 1, ring->tail)) {
		const struct latr_state *state = state_at(ring, seq);

		seq_printf(out,
			   "  seq=%llu reason=%s pid=%d range=%lx-%lx generation=%llu targets=%u bytes=%u age_ms=%u proven=%d\n",
			   seq, state->kind->name, state->pid, state->start, state->end,
			   state->generation, state->targets, state->bytes,
			   jiffies_to_msecs(jiffies - state->published), seq < ring->proven);
		cond_resched_lock(&ring->reaper);
	}
	spin_unlock(&ring->reaper);
}

/* The budget's accounts, and the gauges that sysfs shows */

/* Add @bytes to an account of @cpu, if they fit both that and the whole budget. */
bool latr_budget_take(int cpu, enum latr_account account, unsigned long bytes)
{
	struct ring *ring = per_cpu_ptr(&rings, cpu);
	unsigned long total;
	bool fits;

	raw_spin_lock(&ring->lock);
	total = ring->accounts[account] + bytes;
	fits = (total <= latr_account_limit(account) && fits_budget(ring, bytes)) ||
	       !latr_guard(ACCOUNT);
	if (fits) {
		mark_busy(ring);
		WRITE_ONCE(ring->accounts[account], total);
	}
	raw_spin_unlock(&ring->lock);
	return fits;
}

/* Add as much of @bytes as is spare to the kept frames of @cpu, and return that. */
unsigned long latr_budget_take_spare(int cpu, unsigned long bytes)
{
	struct ring *ring = per_cpu_ptr(&rings, cpu);
	s64 spare;

	raw_spin_lock(&ring->lock);
	/* The frames may come from the states that the caller is releasing, and then count only once. */
	spare = latr_budget() - used_bytes(ring) + (READ_ONCE(ring->retirer) == current ? ring->retiring : 0);
	if (latr_guard(KEPT_BUDGET))
		bytes = clamp_t(s64, spare, 0, bytes) & PAGE_MASK;
	mark_busy(ring);
	WRITE_ONCE(ring->accounts[LATR_KEPT_FRAMES], ring->accounts[LATR_KEPT_FRAMES] + bytes);
	mark_idle_if_empty(ring);
	raw_spin_unlock(&ring->lock);
	return bytes;
}

void latr_budget_give_back(int cpu, enum latr_account account, unsigned long bytes)
{
	struct ring *ring = per_cpu_ptr(&rings, cpu);

	raw_spin_lock(&ring->lock);
	latr_assert(bytes <= ring->accounts[account]);
	WRITE_ONCE(ring->accounts[account], ring->accounts[account] - bytes);
	mark_idle_if_empty(ring);
	raw_spin_unlock(&ring->lock);
}

#define sum_over_rings(ring, value) ({ \
	u64 sum = 0; \
	int cpu; \
	\
	for_each_cpu(cpu, &latr_busy_cpus) { \
		struct ring *ring = per_cpu_ptr(&rings, cpu); \
		\
		sum += (value); \
	} \
	sum; \
})

/* The unmapped pages of a CPU wait for one flush, and so count as one state. */
u64 latr_gauge_pending_states(void)
{
	return sum_over_rings(ring, pending_states(ring) +
				    !!READ_ONCE(ring->accounts[LATR_UNMAPPED_PAGES]));
}

u64 latr_gauge_held_bytes(void)
{
	return sum_over_rings(ring, held_bytes(ring) + READ_ONCE(ring->accounts[LATR_UNMAPPED_PAGES]));
}

u64 latr_gauge_retained_bytes(void)
{
	return sum_over_rings(ring, READ_ONCE(ring->accounts[LATR_MAPPED_PAGES]));
}

u64 latr_gauge_kept_bytes(void)
{
	return sum_over_rings(ring, READ_ONCE(ring->accounts[LATR_KEPT_FRAMES]));
}

static bool allocate_ring(int cpu)
{
	struct inbox *inbox = per_cpu_ptr(&inboxes, cpu);
	struct ring *ring = per_cpu_ptr(&rings, cpu);
	int node = cpu_to_node(cpu);

	ring->states = kvzalloc_node(ring_states * sizeof(*ring->states), GFP_KERNEL, node);
	ring->peers = kvzalloc_node(nr_cpu_ids * sizeof(*ring->peers), GFP_KERNEL, node);
	return ring->states && ring->peers &&
	       zalloc_cpumask_var_node(&ring->waiting, GFP_KERNEL, node) &&
	       zalloc_cpumask_var_node(&per_cpu(latr_targets, cpu), GFP_KERNEL, node) &&
	       zalloc_cpumask_var_node(&ring->late, GFP_KERNEL, node) &&
	       zalloc_cpumask_var_node(&inbox->rings, GFP_KERNEL, node) &&
	       zalloc_cpumask_var_node(&inbox->sweeping, GFP_KERNEL, node);
}

int latr_rings_init(void)
{
	bool allocated = true;
	int cpu;

	if (!is_power_of_2(ring_states) || ring_states < 16 || ring_states > 16384)
		return latr_fail(-EINVAL, "ring_states must be a power of two from 16 to 16384");

	/* Unbound, so that a busy or isolated CPU cannot keep its own pages held. */
	latr_workqueue = alloc_workqueue("latr", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!latr_workqueue)
		return -ENOMEM;

	for_each_possible_cpu(cpu) {
		struct ring *ring = per_cpu_ptr(&rings, cpu);

		ring->cpu = cpu;
		raw_spin_lock_init(&ring->lock);
		spin_lock_init(&ring->reaper);
		INIT_DELAYED_WORK(&ring->deadline, deadline_work);
		ring->errand.run = retire_proven;
		allocated = allocated && allocate_ring(cpu);
	}
	if (allocated)
		return 0;
	latr_rings_exit();
	return -ENOMEM;
}

/* The rings must be empty, and no sweep may be running. */
void latr_rings_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct inbox *inbox = per_cpu_ptr(&inboxes, cpu);
		struct ring *ring = per_cpu_ptr(&rings, cpu);

		cancel_delayed_work_sync(&ring->deadline);
		latr_assert(!pending_states(ring) && !used_bytes(ring));
		kvfree(ring->states);
		kvfree(ring->peers);
		free_cpumask_var(ring->waiting);
		free_cpumask_var(per_cpu(latr_targets, cpu));
		free_cpumask_var(ring->late);
		free_cpumask_var(inbox->rings);
		free_cpumask_var(inbox->sweeping);
	}
	destroy_workqueue(latr_workqueue);
}
