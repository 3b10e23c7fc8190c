/* SPDX-License-Identifier: GPL-2.0 */
/*
 * unmap/spare_table.c. In a search with SPARE, both munmap() calls are in the block of
 * address 0, so the second can detach the table that the first has left as a spare.
 */

bit spare;
unsigned spare_generation : 3;
unsigned spare_proven : 3;

inline free_spare()
{
	free_frames(TABLE(0));
	spare = 0;
	spare_generation = 0
}

/* The munmap() has published, and its state may even have retired. */
inline keep_spare()
{
	if
	:: generation > spare_proven || !guard(SPARE_TOO_LATE) ->
		step(keep_spare);
		spare = 1;
		spare_generation = generation
	:: else -> free_spare()
	fi
}

inline prove_spare(reached)
{
	spare_proven = MAX(spare_proven, reached);
	when(spare && (spare_generation <= spare_proven || !guard(SPARE_PROOF)),
	     step(prove_spare); free_spare())
}

/* A new mapping in that block gets the table with no flush, and every CPU may cache it again. */
proctype install_spare()
{
	do
	:: d_step {
		spare && !mmap_lock ->
		step(install_spare);
		when(!guard(SPARE_BLOCK), free_frames(TABLE(0)));
		map(TABLE(0));
		spare = 0;
		spare_generation = 0
	   }
	od
}
