/* SPDX-License-Identifier: GPL-2.0 */
/* features/dontneed.c, features/zeropage.c and zeroes/, with a program that uses address 1. */

/* Sets of values. A purge counts as a store of zeroes. */
#define ZEROES		1
#define DATA		2

#define OURS		1	/* bits of "purging" and "raced" */
#define KERNELS		2

unsigned first_frame : 2 = DATA;
unsigned second_frame : 2 = ZEROES;
unsigned allowed : 2 = DATA;	/* what a load may return */
unsigned raced : 2;		/* the purges that a store has overlapped */
bit pinned;
bit was_read, zero_page;	/* the kernel would have mapped its zero page; and we have */

#define in_vma		(!(unmapped & PAGE(1)))
#define present		(mapped & PAGE(1))
#define fault_gives	(present -> first_frame : (refaulted -> second_frame : ZEROES))
/* A fault waits for the PTE's lock. */
#define loads_give	((threads_reach & PAGE(1) -> first_frame : 0) | \
			 (pte_lock && !present -> 0 : fault_gives))

inline store(frame)
{
	frame = DATA;
	allowed = (purging -> DATA | ZEROES : DATA);
	raced = purging
}

inline begin_purge(whose)
{
	purging = purging | whose;
	allowed = allowed | ZEROES
}

inline end_purge(whose)
{
	when(!(raced & whose), allowed = ZEROES);
	raced = raced & ~whose;
	purging = purging & ~whose
}

#define may_use		(in_vma && !quiet)

/* Threads store whenever they can, and a device writes to a page that it has pinned. */
proctype stores()
{
	do
	:: d_step { may_use && threads_reach & PAGE(1) -> step(store); store(first_frame) }
	:: d_step {
		may_use && !present && !pte_lock -> step(fault); refaulted = 1; store(second_frame)
	   }
	:: d_step { may_use && with(PIN) && present && !purging -> step(pin); pinned = 1 }
	:: d_step { may_use && pinned -> store(first_frame); pinned = 0 }
	od
}

/* Another thread's purge that went to the kernel. A pin keeps the frame, but not its address. */
proctype kernel_purge()
{
	unsigned generation : 3;

	d_step { may_use -> begin_purge(KERNELS); flush_pending++ };
	if
	:: d_step { !pte_lock && !present -> second_frame = ZEROES }
	:: d_step { !pte_lock && present -> step(zap); mapped = mapped & ~PAGE(1); pinned = 0 };
	   d_step { raise_generation(); generation = tlb_gen };
	   shoot_all(PAGE(1), false);
	   free_frames(PAGE(1))
	fi;
	d_step { flush_pending--; end_purge(KERNELS) }
}

proctype purge()
{
	unsigned generation : 3;

	d_step {
		may_use && feature_hooks && !retained_lock && (may_retain || !guard(CLAIM)) ->
		step(claim);
		begin_purge(OURS);
		wrapper_calls++;
		retained_lock = 1
	};
	if
	/* The kernel's purge follows, which is kernel_purge(). */
	:: d_step {
		!pte_lock && present && pinned && guard(PINNED) ->
		step(refuse_pinned);
		retained_lock = 0;
		raced = raced | OURS
	   }
	:: d_step {
		!pte_lock && !(present && pinned && guard(PINNED)) ->
		step(zero);
		rule(STOCK, !(present && pinned));
		when(present && guard(ZERO), first_frame = ZEROES);
		second_frame = ZEROES;
		retained = present != 0;
		retained_lock = 0
	   };
	   if
	   :: !flush_pending || !guard(OVERLAP)
	   :: d_step { flush_pending && guard(OVERLAP) -> step(overlap) };
	      flush_mm()
	   fi
	fi;
	d_step { end_purge(OURS); wrapper_calls-- }
}

/* A search with FIRST_READ starts before address 1 has a page. */
inline begin_empty()
{
	mapped = mapped & ~PAGE(1);
	cpu[0].tlb = mapped; cpu[1].tlb = mapped; cpu[2].tlb = mapped;
	allowed = ZEROES
}

/* A read fault gets a page of its own, unless a write fault comes between its two steps. */
proctype first_read()
{
	d_step {
		may_use && !refaulted && feature_hooks && !retained_lock && may_retain ->
		wrapper_calls++;
		retained_lock = 1
	};
	d_step {
		when(!refaulted || !guard(STILL_EMPTY),
		     step(give_page); first_frame = ZEROES; map(PAGE(1)); retained = 1; was_read = 1);
		retained_lock = 0;
		wrapper_calls--
	}
}

#define unused		(first_frame == ZEROES && !(pinned && guard(RELEASE_PINNED)))

/* Ageing, reclaim, fork() or unloading starts this, at any time. */
proctype release()
{
	unsigned generation : 3;

	do
	:: d_step {
		retained && !retained_lock && !pte_lock && !(present && unused) ->
		step(keep);
		retained = 0
	   }
	:: d_step {
		retained && !retained_lock && !pte_lock && present && unused ->
		step(look);
		retained_lock = 1;
		pte_lock = 1
	   };
	   d_step {
		step(take_pte);
		mapped = mapped & ~PAGE(1);
		when(!guard(HOLD_PTE_LOCK), pte_lock = 0)
	   };
	   if
	   :: d_step { guard(RELEASE_FLUSH) -> raise_generation(); generation = tlb_gen };
	      shoot_all(EVERYTHING, false)
	   :: !guard(RELEASE_FLUSH)
	   fi;
	   d_step {
		if
		:: unused || !guard(RECHECK) ->
			step(release);
			when(!pinned, free_frames(PAGE(1)));
			when(was_read && guard(BACK_TO_ZERO_PAGE), step(map_zero_page); zero_page = 1)
		:: else -> step(put_back); map(PAGE(1))
		fi;
		pte_lock = 0;
		retained = 0;
		retained_lock = 0
	   }
	od
}
