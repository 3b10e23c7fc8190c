/* SPDX-License-Identifier: GPL-2.0 */
/* The module's data, and the few operations on it that several processes share. */

/* A search publishes at most twice, so CPUs 0 and 1 stand for any two. */
#define RINGS		2
#define SLOTS		(with(ONE_SLOT) -> 1 : 2)

typedef Deferred {
	unsigned generation : 3;
	unsigned held : 4;
	unsigned parks : 1;
	unsigned has_spare : 1;
	unsigned targets : 3
}

typedef Peer {
	unsigned first : 2;
	unsigned need : 2;
	unsigned acked : 2
}

typedef Ring {
	unsigned head : 2;
	unsigned proven : 2;
	unsigned tail : 2;
	unsigned waiting : 3;
	unsigned late : 3;
	unsigned forced_head : 2;	/* the head that @late applies to */
	unsigned interrupted : 3;	/* CPUs that have yet to finish force_proof()'s IPI */
	unsigned lock : 1;
	unsigned reaper : 1;
	unsigned deadline_armed : 1;
	unsigned timer : 1;
	unsigned working : 1;
	Deferred states[2];
	Peer peers[CPUS]
}

Ring ring[RINGS];
#define state_at(r, seq)	ring[r].states[(seq) % SLOTS]
#define has_slot(r)		(ring[r].head - ring[r].tail < SLOTS)
#define is_empty(r)		(ring[r].head == ring[r].tail)
#define rings_empty		(is_empty(0) && is_empty(1))

/* Two bits for each generation: the page that it flushed, or 0 if the log lacks it. */
unsigned flush_log : 16;
#define logged(n)	(flush_log >> 2 * (n) & 3)

typedef RangeSet {
	unsigned addresses : 2;
	unsigned generation : 3
}

RangeSet young, old;
unsigned quarantine_proven : 3;
#define quarantined(address)	((young.addresses | old.addresses) & PAGE(address))

/* Parking's epoch. */
bit epoch_open, parking;
unsigned epoch_owed : 3;
unsigned epoch_proven : 3;

/* What unloading takes away, in this order, and what it waits for. */
bit marking = 1, may_retain = 1, feature_hooks = 1, hotplug_hook = 1, sweep_hooks = 1, unloaded;
bit marked, in_rcu, hotplugging, retained, retained_lock;
unsigned wrapper_calls : 2;

/* From here on no CPU switches, ticks or comes online, as if idle or nohz_full for good. */
bit quiet;
unsigned quiet_rounds : 3;	/* runs of the deadline since then */

/* Addresses whose munmap() has begun, and has returned; and those that are mapped again. */
unsigned unmapped : 2;
unsigned returned : 2;
unsigned remapped : 2;

inline prove_epoch(reached)
{
	epoch_proven = MAX(epoch_proven, reached);
	when(epoch_open && (!parking || !guard(EPOCH_PARKERS)) && epoch_proven >= epoch_owed,
	     step(end_epoch); epoch_open = 0; flush_pending--)
}
