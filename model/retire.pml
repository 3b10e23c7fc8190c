/* SPDX-License-Identifier: GPL-2.0 */
/* The retiring side of state_ring.c. */

#define owed(r, c)	MAX(ring[r].peers[c].acked, ring[r].peers[c].first)
#define may_reap(r)	(!ring[r].reaper && !ring[r].lock)
#define oldest(r)	state_at(r, ring[r].tail)
#define has_flushed(r, c) \
	(!(oldest(r).targets & BIT(c)) || !loaded(c) || \
	 MAX(cpu[c].generation, cpu[c].by_host) >= oldest(r).generation)

hidden byte proven;

inline collect_proof(r)
{
	step(collect);
	proven = ring[r].head;
	for (i : 0 .. CPUS - 1) {
		if
		:: !(ring[r].waiting & BIT(i))
		:: ring[r].waiting & BIT(i) && owed(r, i) >= ring[r].peers[i].need ->
			ring[r].waiting = ring[r].waiting & ~BIT(i);
			ring[r].peers[i].first = 0;
			ring[r].peers[i].need = 0;
			ring[r].peers[i].acked = 0
		:: else ->
			when(owed(r, i) < proven, proven = owed(r, i))
		fi
	}
	ring[r].proven = MAX(ring[r].proven, proven)
}

inline retire(r)
{
	do
	:: ring[r].tail < ring[r].proven ->
		step(retire);
		rule(PROOF, has_flushed(r, 0) && has_flushed(r, 1) && has_flushed(r, 2));
		proven = oldest(r).generation;
		if
		:: oldest(r).parks -> prove_epoch(proven)
		:: else -> quarantine_proven = MAX(quarantine_proven, proven)
		fi;
		when(oldest(r).has_spare, prove_spare(proven));
		when(oldest(r).held & ~TABLES, step(reuse_page));
		when(oldest(r).held & TABLES, step(reuse_table));
		free_frames(oldest(r).held);
		oldest(r).generation = 0;
		oldest(r).held = 0;
		oldest(r).parks = 0;
		oldest(r).has_spare = 0;
		oldest(r).targets = 0;
		ring[r].tail++
	:: else -> break
	od;
	skip
}

/* Retiring at the first moment that the code could is the worst case, so it has no step. */
inline begin_reaping(r)
{
	ring[r].reaper = 1;
	collect_proof(r);
	retire(r)
}

inline note_late(r)
{
	ring[r].late = ring[r].waiting;
	ring[r].forced_head = (ring[r].late -> ring[r].head : 0)
}

inline interrupt(r, c)
{
	if
	:: !(ring[r].late & BIT(c))
	:: ring[r].late & BIT(c) && !online(c) ->
		step(skip_offline);
		when(!guard(EXCUSE_OFFLINE), ring[r].forced_head = ring[r].proven)
	:: ring[r].late & BIT(c) && online(c) && with(HYPERCALL) ->
		step(hypercall);
		when(guard(HYPERCALL), invalidate(c, EVERYTHING); cpu[c].by_host = tlb_gen; fold(c))
	:: else ->
		step(interrupt);
		ring[r].interrupted = ring[r].interrupted | BIT(c)
	fi
}

inline force_proof(r)
{
	d_step { ring[r].late -> interrupt(r, 0); interrupt(r, 1); interrupt(r, 2) };
	d_step {
		(!ring[r].interrupted || !guard(AWAIT_IPI)) && !ring[r].lock ->
		step(forced);
		proven = (guard(EARLIER_HEAD) -> ring[r].forced_head : ring[r].head);
		for (i : 0 .. CPUS - 1) {
			when(ring[r].late & BIT(i),
			     ring[r].peers[i].first = MAX(ring[r].peers[i].first, proven))
		}
		ring[r].proven = proven;
		ring[r].late = 0;
		ring[r].forced_head = 0;
		retire(r)
	}
}

inline drain(r)
{
	if
	:: may_reap(r) && is_empty(r)
	:: d_step { may_reap(r) && !is_empty(r) -> step(drain); begin_reaping(r); note_late(r) };
	   do
	   :: force_proof(r)
	   :: atomic { !ring[r].late -> ring[r].reaper = 0; break }
	   od
	fi
}

inline drain_all()
{
	drain(0);
	drain(1)
}

inline unlock(r)
{
	ring[r].reaper = 0;
	ring[r].working = 0
}

inline force_and_rearm(r)
{
	do
	:: force_proof(r)
	:: atomic {
		!ring[r].late && !ring[r].lock && is_empty(r) ->
		ring[r].deadline_armed = 0;
		unlock(r);
		break
	   }
	:: d_step { !ring[r].late && !ring[r].lock && !is_empty(r) -> ring[r].deadline_armed = 1 };
	   atomic {
		step(rearm);
		when(guard(REARM) && guard(DEADLINE), ring[r].timer = 1);
		unlock(r);
		break
	   }
	od
}

inline fire(r)
{
	step(deadline);
	ring[r].timer = 0;
	ring[r].working = 1;
	quiet_rounds = quiet_rounds + quiet;
	begin_reaping(r)
}

/* Time is free: the timer fires at any moment, and finds the oldest state overdue or not. */
proctype deadline(bit r)
{
	do
	:: if
	   :: d_step { ring[r].timer && may_reap(r) && !quiet -> fire(r) }
	   :: d_step {
		ring[r].timer && may_reap(r) ->
		fire(r);
		when(guard(DEADLINE), step(overdue); note_late(r))
	      }
	   fi;
	   force_and_rearm(r)
	od
}

#define may_call(r)	(feature_hooks && !quiet && may_reap(r) && !is_empty(r))

inline make_room(which)
{
	step(make_room);
	r = which;
	wrapper_calls++;
	begin_reaping(r)
}

/* Any task may retire what is proven, and force the rest, whenever it likes. */
proctype any_task()
{
	bit r;

	do
	:: if
	   :: d_step { may_call(0) -> make_room(0) }
	   :: d_step { may_call(1) -> make_room(1) }
	   :: d_step { may_call(0) -> make_room(0); note_late(0) }
	   :: d_step { may_call(1) -> make_room(1); note_late(1) }
	   fi;
	   force_and_rearm(r);
	   atomic { wrapper_calls--; r = 0 }
	od
}
