/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The rules that must hold in every state. Those about one moment are asserted
 * there: PROOF in retire(), STOCK and the second half of STORES where a call ends.
 */
#define always(name, holds)	d_step { !(holds) -> rule(name, false) }
#define in_the_end(name, holds)	atomic { timeout && !(holds) -> rule(name, false) }

#define old_translations	(remapped | remapped << 2 & ~mapped)
#define module_idle	(rings_empty && !retained && !spare && !wrapper_calls && no_sweeps && \
			 no_workers && !ring[0].timer && !ring[1].timer)
#define paid(r, c)	(!(ring[r].waiting & BIT(c)) || owed(r, c) >= ring[r].peers[c].need)
#define all_paid(r)	(paid(r, 0) && paid(r, 1) && paid(r, 2))

/* This starts last, so that a search tries it first. */
proctype rules()
{
	do
	:: always(FRAMES, !(reachable & reused))
	:: always(ADDRESSES, !(threads_reach & old_translations))
	:: always(STORES, !(with(PURGE) || with(FIRST_READ)) || !in_vma || !(loads_give & ~allowed))
	:: always(STORES, !unwritten || folio_dirty)
	:: always(STOCK, !was_read || pte_lock || present || zero_page)
	:: always(UNLOAD, !unloaded || module_idle)
	/* With no tick and no switch to help, the deadline alone must retire everything. */
	:: d_step { with(QUIET) && !quiet && !rings_empty -> step(go_quiet); quiet = 1 }
	:: always(RETIRES, quiet_rounds <= 4)
	:: in_the_end(RETIRES, !quiet || rings_empty && !epoch_open)
	/* With no deadline to help, ticks alone must acknowledge everything. */
	:: in_the_end(SWEEPS, quiet || all_paid(0) && all_paid(1))
	od
}
