// SPDX-License-Identifier: GPL-2.0
/*
 * With -icount the guest's clock counts instructions, and its CPUs take turns on one thread of
 * the host. Then a busy host changes nothing that the guest can see. But QEMU ends a turn only at
 * a PAUSE or a timer, so that no race is ever run. Here turns are short, and of random length.
 */
#include "lab_cpu.h"

#include "accel/tcg/tcg-accel-ops-icount.h"
#include "exec/icount.h"
#include "system/cpus.h"

/* In instructions. Turns are spread evenly over the powers of two between these. */
#define SHORTEST_TURN	256
#define DOUBLINGS	6
/* For a CPU that has no other to race with. */
#define LONG_TURN	50000
/* No block of translated code is longer. */
#define LONGEST_BLOCK	512

WRAP(icount_percpu_budget);

int64_t __wrap_icount_percpu_budget(int cpus)
{
	int shortest = SHORTEST_TURN << lrand48() % DOUBLINGS, busy = 0;
	CPUState *cpu;

	if (tlb_entries)
		return __real_icount_percpu_budget(cpus);
	CPU_FOREACH(cpu)
		busy += !cpu_thread_is_idle(cpu);
	return MIN(__real_icount_percpu_budget(cpus),
		   busy > 1 ? shortest + lrand48() % shortest : LONG_TURN);
}

/* A thread whose registers are what they were a turn ago is spinning, and may as well be slow. */
WRAP(icount_prepare_for_run);

void __wrap_icount_prepare_for_run(CPUState *cpu, int64_t turn)
{
	static target_ulong before[MOST_CPUS][CPU_NB_EREGS];
	CPUX86State *env = cpu_env(cpu);

	__real_icount_prepare_for_run(cpu, turn);
	if (!tlb_entries && (env->hflags & HF_CPL_MASK) == 3 &&
	    !memcmp(before[cpu->cpu_index], env->regs, sizeof(env->regs)))
		cpu->neg.icount_decr.u16.low = MIN(cpu->neg.icount_decr.u16.low, LONGEST_BLOCK);
	memcpy(before[cpu->cpu_index], env->regs, sizeof(env->regs));
}

/* The time that is left of a turn passes, although no instruction uses it. */
static void end_turn(CPUState *cpu)
{
	if (!tlb_entries)
		cpu->neg.icount_decr.u16.low = 0;
}

/* To end a turn within a block, QEMU would translate that block anew for each length. */
WRAP(icount_update);

void __wrap_icount_update(CPUState *cpu)
{
	if (cpu->neg.icount_decr.u16.low < LONGEST_BLOCK)
		end_turn(cpu);
	__real_icount_update(cpu);
}

/* So waiting costs the host little: time flies while CPUs spin, and other threads get to run. */
WRAP(helper_pause);

void __wrap_helper_pause(CPUX86State *env)
{
	if (icount_enabled())
		end_turn(env_cpu(env));
	else
		g_thread_yield();
	__real_helper_pause(env);
}
