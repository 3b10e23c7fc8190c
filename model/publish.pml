/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The publishing side of state_ring.c. The caller has preemption off on CPU
 * "here", and has the locals "generation", "targets" and "arm".
 */
#define mine		ring[here]
#define other(n)	((here + n) % CPUS)

inline choose_target(c, tables)
{
	step(choose_target);
	when(must_flush(c, tables && guard(LAZY_TABLES)) &&
	     (!cpu[c].switching || guard(SWITCHING)),
	     targets = targets | BIT(c))
}

inline write_state(frames, for_parking)
{
	step(write_state);
	state_at(here, mine.head).generation = generation;
	state_at(here, mine.head).held = frames;
	state_at(here, mine.head).parks = for_parking;
	state_at(here, mine.head).targets = targets;
	arm = !mine.deadline_armed
}

inline write_head()
{
	step(write_head);
	mine.head++
}

inline set_inbox(c)
{
	step(set_inbox);
	cpu[c].inbox = cpu[c].inbox | BIT(here)
}

inline set_flag(c)
{
	step(set_flag);
	cpu[c].sweep_due = 1
}

#define sequence	(mine.head - guard(HEAD_FIRST))

inline note_debt(c)
{
	when(!(mine.waiting & BIT(c)) || !guard(OLDEST_DEBT), mine.peers[c].first = sequence);
	mine.waiting = mine.waiting | BIT(c);
	mine.peers[c].need = sequence + 1;
	targets = targets & ~BIT(c)
}

#define next_target	(targets & 1 -> 0 : (targets & 2 -> 1 : 2))

inline publish()
{
	d_step { when(guard(HEAD_FIRST), write_head()) };
	do
	:: d_step {
		targets && cpu[next_target].inbox & BIT(here) ->
		step(inbox_already_set);
		i = next_target;
		note_debt(i)
	   }
	:: d_step {
		targets && !(cpu[next_target].inbox & BIT(here)) ->
		i = next_target;
		if
		:: guard(INBOX_FIRST) -> set_inbox(i)
		:: else -> set_flag(i)
		fi
	   };
	   d_step {
		i = next_target;
		if
		:: guard(INBOX_FIRST) -> set_flag(i)
		:: else -> set_inbox(i)
		fi;
		note_debt(i)
	   }
	:: atomic {
		!targets ->
		when(!guard(HEAD_FIRST), write_head());
		mine.deadline_armed = 1;
		mine.lock = 0;
		break
	   }
	od;
	atomic {
		when(arm && guard(ARM), step(arm); mine.timer = 1);
		arm = 0;
		cpu[here].preempt_off = 0
	}
}
