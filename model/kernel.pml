/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hardware, and arch/x86/mm/tlb.c.
 *
 * A TLB may fill at any time, and more entries can only break more rules. So a
 * CPU that has the mm loaded holds all that is mapped, and evicts nothing.
 */
#define CPUS		3

/* A set of translations: each address has a page, and a page table of its own. */
#define PAGE(address)	(1 << (address))
#define TABLE(address)	(4 << (address))
#define TABLES		12
#define EVERYTHING	15

#define RUNNING		0	/* a thread of the mm */
#define LAZY		1	/* a kernel thread or idle, with the mm still loaded */
#define WAKING		2	/* is_lazy is cleared, and the generation not yet read */
#define AWAY		3	/* another mm; the PCID keeps this one's entries */
#define LOADING		4	/* in mm_cpumask(), and the generation not yet read */
#define OFFLINE		5

typedef Cpu {
	unsigned mode : 3;
	unsigned tlb : 4 = EVERYTHING;
	unsigned generation : 3 = 1;
	unsigned by_host : 3;		/* the generation that a hypercall has flushed it to, which it does not know */
	unsigned irqs_off : 1;
	unsigned preempt_off : 1;
	unsigned switching : 1;		/* loaded_mm is LOADED_MM_SWITCHING */
	unsigned inbox : 2;		/* latr's: the rings that wait for this CPU */
	unsigned sweep_due : 1
}

Cpu cpu[CPUS];
unsigned tlb_gen : 3 = 1;
unsigned flush_pending : 3;
unsigned mapped : 4 = EVERYTHING;	/* what the page tables hold */
unsigned reused : 4;			/* frames that have a new owner */
bit mmap_lock, pte_lock;

#define loaded(c)	(cpu[c].mode <= WAKING)
#define online(c)	(cpu[c].mode != OFFLINE)
#define interruptible(c) (online(c) && !cpu[c].irqs_off)
#define must_flush(c, tables) \
	(cpu[c].mode == LAZY -> (tables) : cpu[c].mode != AWAY && online(c))

/* A CPU in lazy-TLB mode uses no address, but may still walk tables. */
#define usable(c) \
	(cpu[c].mode == RUNNING -> cpu[c].tlb : (loaded(c) -> cpu[c].tlb & TABLES : 0))
#define reachable	(usable(0) | usable(1) | usable(2))
#define in_use(c)	(cpu[c].mode == RUNNING -> cpu[c].tlb : 0)
#define threads_reach	(in_use(0) | in_use(1) | in_use(2))

/* Every way to be away and behind is folded into the worst one. */
inline fold(c)
{
	when(!loaded(c) && cpu[c].generation != tlb_gen,
	     cpu[c].generation = 0; cpu[c].tlb = EVERYTHING)
}

inline raise_generation()
{
	assert(tlb_gen < 7);
	tlb_gen++;
	fold(0); fold(1); fold(2)
}

inline map(translations)
{
	mapped = mapped | translations;
	for (i : 0 .. CPUS - 1) {
		when(loaded(i), cpu[i].tlb = cpu[i].tlb | mapped)
	}
	skip
}

/* A freed frame may get its next owner at once. */
#define free_frames(frames)	reused = reused | (frames)

/* INVLPG also drops every cached table. */
inline invalidate(c, range)
{
	cpu[c].tlb = cpu[c].tlb & ~(range | TABLES) | mapped
}

inline leave_mm(c)
{
	cpu[c].mode = AWAY;
	fold(c)
}

inline flush_tlb_func(c, range, wanted)
{
	if
	:: cpu[c].mode == LAZY ->
		leave_mm(c)
	:: cpu[c].mode == RUNNING && cpu[c].generation < wanted ->
		if
		:: wanted == cpu[c].generation + 1 && wanted == tlb_gen -> invalidate(c, range)
		:: else -> invalidate(c, EVERYTHING)
		fi;
		cpu[c].generation = tlb_gen
	:: else
	fi
}

inline shoot(c, range, tables)
{
	!(must_flush(c, tables) && cpu[c].irqs_off) ->
	when(must_flush(c, tables), step(shootdown); flush_tlb_func(c, range, generation))
}

/* A real flush, after the caller has raised the generation and kept it in "generation". */
inline shoot_all(range, tables)
{
	d_step { shoot(0, range, tables) };
	d_step { shoot(1, range, tables) };
	d_step { shoot(2, range, tables); generation = 0 }
}

inline flush_mm()
{
	d_step { raise_generation(); generation = tlb_gen };
	shoot_all(EVERYTHING, false)
}
