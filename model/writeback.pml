/* SPDX-License-Identifier: GPL-2.0 */
/*
 * features/writeback.c. Address 1 maps a page of a file, and here a translation stands
 * for the right to write to it. A store through a TLB tells the kernel nothing.
 */

bit folio_dirty = 1, folio_lock;
bit unwritten;		/* the page has a store that the disk lacks */

proctype file_stores()
{
	do
	:: d_step { threads_reach & PAGE(1) -> unwritten = 1 }
	:: d_step {
		!present && !pte_lock && !folio_lock && tlb_gen < 4 ->
		step(write_fault);
		folio_dirty = 1;
		map(PAGE(1))
	   }
	od
}

/* One writer cleans this PTE for a batch, without the folio's lock. */
proctype clean_ahead()
{
	unsigned generation : 3;

	d_step {
		present && folio_dirty && !pte_lock ->
		step(clean);
		mapped = mapped & ~PAGE(1);
		pte_lock = guard(CLEAN_LOCK)
	};
	if
	:: guard(CLEAN_FLUSH) -> flush_mm()
	:: !guard(CLEAN_FLUSH)
	fi;
	d_step { when(guard(CLEAN_LOCK), pte_lock = 0) }
}

/* The kernel writes the folio, for that writer or any other. It trusts a clean PTE. */
proctype write_folio()
{
	unsigned generation : 3;

	do
	:: d_step { folio_dirty -> folio_lock = 1 };
	   if
	   :: d_step { !pte_lock && !present -> step(skip_clean) }
	   :: d_step { !pte_lock && present -> pte_lock = 1; mapped = mapped & ~PAGE(1) };
	      flush_mm();
	      pte_lock = 0
	   fi;
	   d_step { step(write_out); folio_dirty = 0; unwritten = 0; folio_lock = 0 }
	od
}
