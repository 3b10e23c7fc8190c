/* SPDX-License-Identifier: GPL-2.0 */
/* lazy_free.c and unmap/: munmap(), and mmap() after it. */

#define PRIVATE		0
#define SHARED_FILE	1	/* writable */
#define DRIVER		2
#define NOTIFIED	3	/* a device walks the mm's page tables */
#define OTHER_CALL	4	/* mremap(), brk() or MAP_FIXED */

#define deferrable(kind) (kind == PRIVATE || \
	kind == SHARED_FILE && !guard(SHARED_WRITE) || kind == DRIVER && !guard(RECOGNISE) || \
	kind == NOTIFIED && !guard(WALKER) || kind == OTHER_CALL && !guard(ONLY_MUNMAP))

/* Purges of address 1 that are under way, and whether a fault has given it a second frame. */
unsigned purging : 2;
bit refaulted;

inline expire()
{
	do
	:: old.addresses && (old.generation <= quarantine_proven || !guard(EXPIRY)) ->
		step(expire);
		old.addresses = young.addresses; old.generation = young.generation;
		young.addresses = 0; young.generation = 0
	:: else -> break
	od;
	skip
}

inline quarantine_add()
{
	step(quarantine);
	expire();
	if
	:: old.addresses ->
		young.addresses = young.addresses | PAGE(address);
		young.generation = generation
	:: else ->
		old.addresses = PAGE(address);
		old.generation = generation
	fi
}

#define may_unmap(a)	(!mmap_lock && !(unmapped & PAGE(a)))
#define range		(nested -> EVERYTHING : PAGE(address))
#define frees_tables	(nested || gathered & TABLES)
#define may_run_on(c)	(cpu[c].mode == RUNNING && interruptible(c) && !cpu[c].preempt_off)

inline begin_flush(c)
{
	step(raise);
	here = c;
	cpu[c].preempt_off = 1;
	nested = flush_pending > 1;
	raise_generation();
	generation = tlb_gen
}

inline defer_flush()
{
	if
	:: d_step { gathered && defer && may_run_on(0) -> begin_flush(0) }
	:: d_step { gathered && defer && may_run_on(1) && with(TWO_RINGS) && returned ->
		    begin_flush(1) }
	fi;
	if
	:: d_step {
		!mine.lock && !has_slot(here) && guard(ROOM) ->
		step(no_room);
		cpu[here].preempt_off = 0
	   };
	   shoot_all(range, frees_tables)
	:: d_step {
		!mine.lock && (has_slot(here) || !guard(ROOM)) && interruptible(here) ->
		step(flush_here);
		mine.lock = 1;
		when(!nested, flush_log = flush_log | PAGE(address) << 2 * generation);
		when(guard(FLUSH_HERE), flush_tlb_func(here, range, generation))
	   };
	   d_step { choose_target(other(1), frees_tables) };
	   d_step { choose_target(other(2), frees_tables) };
	   if
	   :: d_step {
		!targets ->
		step(no_targets);
		mine.lock = 0;
		cpu[here].preempt_off = 0;
		generation = 0
	      }
	   :: d_step {
		targets ->
		when(!guard(LOCKED_QUARANTINE), mmap_lock = 0);
		when(!guard(FRAMES), free_frames(gathered));
		took_table = with(SPARE) && gathered & TABLES;
		when(took_table, gathered = gathered & ~TABLES);
		write_state(gathered, false);
		state_at(here, mine.head).has_spare = took_table;
		gathered = 0
	      };
	      publish()
	   fi
	fi
}

/* The mmap lock puts these calls in a row, so one process stands for every thread. */
proctype munmap()
{
	unsigned generation : 3;
	unsigned targets : 3;
	unsigned gathered : 4;
	unsigned kind : 3;
	bit address, here, arm, defer, nested, wrapped, took_table;

	do
	:: atomic {
		if
		:: !unmapped && !with(SAME_PAGE) && !mmap_lock
		:: may_unmap(1) && !purging && !refaulted &&
		   (with(SAME_PAGE) || unmapped && with(SECOND)) -> address = 1
		fi;
		if
		:: kind = PRIVATE
		:: with(KINDS) -> kind = SHARED_FILE
		:: with(KINDS) -> kind = DRIVER
		:: with(KINDS) -> kind = NOTIFIED
		:: with(KINDS) -> kind = OTHER_CALL
		fi;
		step(judge);
		mmap_lock = 1;
		unmapped = unmapped | PAGE(address);
		wrapped = feature_hooks;
		wrapper_calls = wrapper_calls + wrapped;
		in_rcu = wrapped && marking
	   };
	   d_step { when(in_rcu, step(mark); marked = 1; defer = deferrable(kind); in_rcu = 0) };
	   atomic {
		!pte_lock || address == 0 ->
		step(clear_pte);
		flush_pending++;
		if
		:: gathered = mapped & PAGE(address)
		:: with(TABLES_TOO) -> gathered = mapped &
			(PAGE(address) | TABLE((with(SPARE) -> 0 : address)))
		fi;
		mapped = mapped & ~gathered
	   };
	   if
	   :: !gathered
	   :: defer_flush()
	   :: d_step {
		gathered && !defer ->
		step(fall_back);
		nested = flush_pending > 1;
		raise_generation();
		generation = tlb_gen
	      };
	      shoot_all(range, frees_tables)
	   fi;
	   d_step {
		free_frames(gathered);
		flush_pending--;
		when(generation, quarantine_add());
		when(took_table, keep_spare(); took_table = 0);
		marked = 0;
		generation = 0; gathered = 0; nested = 0; here = 0; defer = 0
	   };
	   d_step {
		step(return);
		rule(STORES, kind != SHARED_FILE || !(threads_reach & PAGE(address)));
		rule(STOCK, kind <= SHARED_FILE || !(threads_reach & PAGE(address)));
		wrapper_calls = wrapper_calls - wrapped;
		returned = returned | PAGE(address);
		mmap_lock = 0;
		kind = 0; address = 0; wrapped = 0
	   }
	od
}

#undef range

#define begin_mmap(a) d_step { \
	!mmap_lock && unmapped & ~remapped & PAGE(a) && \
	(!with(LATE_MMAP) || a == 0 && returned == 3) -> \
	mmap_lock = 1; \
	address = a; \
	when(feature_hooks && guard(MMAP) && quarantined(a), expire(); hit = quarantined(a) != 0) \
}

/*
 * Steering only saves flushes, so this asks for the very address that was unmapped.
 * LATE_MMAP takes only the first, after both calls: the second's state may prove it.
 */
proctype mmap()
{
	unsigned generation : 3;
	bit address, hit;

	do
	:: if
	   :: begin_mmap(0)
	   :: begin_mmap(1)
	   fi;
	   do
	   :: d_step { hit -> step(backstop); raise_generation(); generation = tlb_gen };
	      shoot_all(EVERYTHING, false);
	      d_step {
		young.addresses = 0; young.generation = 0;
		old.addresses = 0; old.generation = 0;
		hit = 0
	      }
	   :: atomic {
		!hit ->
		step(reuse_address);
		when(!rings_empty, step(reuse_address_early));
		remapped = remapped | PAGE(address);
		mmap_lock = 0;
		address = 0;
		break
	      }
	   od
	od
}
