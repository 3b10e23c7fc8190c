/* SPDX-License-Identifier: GPL-2.0 */
/* epoch.c: address 1 is parked, and then touched, or taken by the kernel. */

bit parked;

inline raise_for_parking()
{
	raise_generation();
	generation = tlb_gen;
	catch_up(here, true)
}

#define pin_parker(c) d_step { \
	interruptible(c) && !cpu[c].preempt_off -> \
	here = c; \
	cpu[c].preempt_off = 1; \
	when(guard(GENERATION_FIRST), raise_for_parking()) \
}

proctype park()
{
	unsigned generation : 3;
	unsigned targets : 3;
	bit here, arm;

	d_step {
		step(join_epoch);
		parking = 1;
		when(guard(EPOCH), epoch_open = 1; flush_pending++)
	};
	d_step { step(park); parked = 1; mapped = mapped & ~PAGE(1) };
	if
	:: pin_parker(0)
	:: pin_parker(1)
	fi;
	d_step {
		!mine.lock ->
		mine.lock = 1;
		when(guard(GENERATION_FIRST), epoch_owed = generation; parking = 0)
	};
	d_step { choose_target(other(1), false) };
	d_step { choose_target(other(2), false) };
	if
	:: d_step {
		!guard(GENERATION_FIRST) ->
		raise_for_parking();
		epoch_owed = generation;
		parking = 0
	   }
	:: guard(GENERATION_FIRST)
	fi;
	if
	:: d_step { !targets -> mine.lock = 0; cpu[here].preempt_off = 0; prove_epoch(generation) }
	:: d_step { targets -> write_state(0, true) };
	   publish()
	fi;
	d_step { generation = 0; here = 0 }
}

/* pte_accessible() decides whether the kernel flushes before it frees the page. */
proctype use_parked()
{
	unsigned generation : 3;

	if
	:: d_step { parked -> step(touch); parked = 0; map(PAGE(1)) }
	:: d_step {
		parked && !flush_pending -> step(take_parked); parked = 0; free_frames(PAGE(1))
	   }
	:: d_step {
		parked && flush_pending -> parked = 0; raise_generation(); generation = tlb_gen
	   };
	   shoot_all(PAGE(1), false);
	   free_frames(PAGE(1))
	fi
}

proctype settle_epoch()
{
	unsigned generation : 3;
	unsigned covered : 3;

	d_step {
		epoch_open && (!parking || !guard(EPOCH_PARKERS)) ->
		step(settle);
		covered = epoch_owed
	};
	if
	:: d_step { guard(EPOCH_FLUSH) -> raise_generation(); generation = tlb_gen };
	   shoot_all(EVERYTHING, false)
	:: !guard(EPOCH_FLUSH)
	fi;
	d_step { prove_epoch(covered); covered = 0 }
}
