/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One address space with two addresses, on three CPUs. docs/model.md has the
 * bounds, and steps.md maps each step() to its function.
 *
 * Each d_step is indivisible, and anything can happen between two of them.
 * Variables are zeroed once they are dead, so that equal states look equal.
 */
c_decl {
\#include "probes.h"
}

/* Whether this search has a part, and whether it has kept a guard. */
#define with(part)		c_expr { (MODEL_IS_SET("WITH_" #part)) }
#define guard(name)		c_expr { (!MODEL_IS_SET("WITHOUT_" #name)) }
#define step(name)		c_code { MODEL_STEP(#name); }
#define rule(name, holds)	assert((holds) || c_expr { (MODEL_BROKEN(#name)) })

#define BIT(n)			(1 << (n))
#define MAX(a, b)		((a) > (b) -> (a) : (b))
#define when(condition, action)	if :: (condition) -> action :: else fi

/* An index for loops that begin and end inside one d_step. */
hidden byte i;

#include "kernel.pml"
#include "state.pml"
#include "spare.pml"
#include "retire.pml"
#include "cpu.pml"
#include "publish.pml"
#include "munmap.pml"
#include "dontneed.pml"
#include "writeback.pml"
#include "park.pml"
#include "unload.pml"
#include "rules.pml"

/* The three processors are active from the start. */
init
{
	atomic {
		when(!with(NO_MUNMAP), run munmap());
		when(with(MMAP), run mmap());
		when(with(DEADLINE), run deadline(0));
		when(with(DEADLINE) && (with(TWO_RINGS) || with(PARK)), run deadline(1));
		when(with(DRAINS), run any_task());
		when(with(HOTPLUG), run hotplug());
		when(with(PURGE), run stores(); run purge(); run release());
		when(with(FIRST_READ), begin_empty(); run stores(); run first_read(); run release());
		when(with(WRITEBACK), run file_stores(); run clean_ahead(); run write_folio());
		when(with(SPARE), run install_spare());
		when(with(KERNEL_PURGE), run kernel_purge());
		when(with(PARK), run park(); run use_parked());
		when(with(SETTLE), run settle_epoch());
		when(with(UNLOAD), run unload());
		run rules()
	}
}
