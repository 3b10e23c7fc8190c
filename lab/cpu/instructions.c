// SPDX-License-Identifier: GPL-2.0
/*
 * What each instruction does to the TLB: the least that Intel's SDM, volume 3, "Operations that
 * Invalidate TLBs and Paging-Structure Caches", allows. Two variables of the environment add
 * what AMD's CPUs have:
 *
 *   LAB_CPU_TCE      INVLPG drops only the tables of its own address, as with EFER.TCE
 *   LAB_CPU_INVLPGB  the CPU offers INVLPGB and TLBSYNC
 */
#include "lab_cpu.h"

#include "accel/tcg/cpu-ldst.h"
#include "accel/tcg/cpu-loop.h"

#define CR3_KEEP_TLB		(1ULL << 63)
#define CPUID_INVLPGB		(1U << 3)
#define MOST_EXTRA_PAGES	7

static bool has_tce, has_invlpgb;

static __attribute__((constructor)) void read_options(void)
{
	has_tce = getenv("LAB_CPU_TCE");
	has_invlpgb = getenv("LAB_CPU_INVLPGB");
}

static void drop_pcid(CPUX86State *env, unsigned int pcid)
{
	cache_empty(env, PAGES, pcid);
	cache_empty(env, TABLES, pcid);
}

WRAP(helper_write_crN);

void __wrap_helper_write_crN(CPUX86State *env, int number, target_ulong value)
{
	uint64_t changed = number <= 4 ? env->cr[number] ^ value : 0;
	bool tagged = env->cr[4] & CR4_PCIDE_MASK;

	if (is_nested(env)) {
		/* It has no entries here. */
	} else if (number == 3) {
		if (!tagged || !(value & CR3_KEEP_TLB))
			drop_pcid(env, tagged ? value & (NR_PCIDS - 1) : 0);
	} else if ((number == 0 && changed & CR0_PG_MASK) ||
		   (number == 4 && changed & (CR4_PGE_MASK | (~value & CR4_PCIDE_MASK)))) {
		drop_pcid(env, ALL_PCIDS);
		tlb_flush(env_cpu(env));
	} else if (number == 4 && changed & (CR4_PAE_MASK | (value & CR4_SMEP_MASK))) {
		drop_pcid(env, current_pcid(env));
	}
	__real_helper_write_crN(env, number, number == 3 && tagged ? value & ~CR3_KEEP_TLB : value);
}

/* INVLPG */
WRAP(helper_flush_page);

void __wrap_helper_flush_page(CPUX86State *env, target_ulong address)
{
	if (!is_nested(env)) {
		cache_drop(env, PAGES, current_pcid(env), address);
		if (has_tce)
			cache_drop(env, TABLES, current_pcid(env), address);
		else
			cache_empty(env, TABLES, current_pcid(env));
	}
	__real_helper_flush_page(env, address);
}

static void invpcid(CPUX86State *env, uint64_t type, uint64_t descriptor)
{
	uint64_t pcid = cpu_ldq_le_data(env, descriptor), address = cpu_ldq_le_data(env, descriptor + 8);

	if (type > 3 || pcid >= NR_PCIDS)
		raise_exception_err(env, EXCP0D_GPF, 0);
	if (type == 0) {
		cache_drop(env, PAGES, pcid, address);
		cache_drop(env, TABLES, pcid, address);
	} else {
		drop_pcid(env, type == 1 ? pcid : ALL_PCIDS);
	}
	/* QEMU's own TLB has entries only for the current PCID. */
	if (type == 0 && pcid == current_pcid(env))
		tlb_flush_page(env_cpu(env), address);
	else if (type > 1 || pcid == current_pcid(env))
		tlb_flush(env_cpu(env));
}

/* AMD's manual, volume 3, has the operands. Linux names user addresses only together with a PCID. */
static void receive_invlpgb(CPUX86State *env, uint64_t rax, uint32_t ecx, uint32_t edx)
{
	bool by_address = rax & 1, by_pcid = rax & 2, keeps_tables = rax & 16;
	unsigned int pcid = by_pcid ? edx >> 16 & (NR_PCIDS - 1) : ALL_PCIDS;

	if (by_address && by_pcid) {
		for (uint64_t page = 0; page <= (ecx & 0xffff); page++) {
			uint64_t address = rax + (page << (ecx >> 31 ? 21 : 12));

			cache_drop(env, PAGES, pcid, address);
			if (!keeps_tables)
				cache_drop(env, TABLES, pcid, address);
		}
	} else if (!by_address || (int64_t)rax >= 0) {
		drop_pcid(env, pcid);
	}
}

/* It is done before the next instruction, so TLBSYNC has nothing to wait for. */
static void invlpgb(CPUX86State *env)
{
	CPUState *cpu;

	CPU_FOREACH(cpu)
		receive_invlpgb(cpu_env(cpu), env->regs[R_EAX], env->regs[R_ECX], env->regs[R_EDX]);
	tlb_flush_all_cpus_synced(env_cpu(env));
}

/* Step over these bytes, if the instruction goes on with them. */
static bool takes(CPUX86State *env, uint64_t *next, const char *bytes)
{
	size_t length = strlen(bytes);

	for (size_t i = 0; i < length; i++)
		if (cpu_ldub_data(env, *next + i) != (uint8_t)bytes[i])
			return false;
	*next += length;
	return true;
}

/* The address that a ModRM byte and the bytes after it name, in 64-bit mode. */
static uint64_t memory_operand(CPUX86State *env, uint64_t *next, int rex, int modrm)
{
	int mod = modrm >> 6, base = modrm & 7;
	bool has_sib = base == 4;
	uint64_t address = 0;

	if (has_sib) {
		int sib = cpu_ldub_data(env, (*next)++), index = (sib >> 3 & 7) | (rex & 2) << 2;

		base = sib & 7;
		if (index != R_ESP)
			address = env->regs[index] << (sib >> 6);
	}
	if (mod == 1) {
		address += cpu_ldsb_data(env, (*next)++);
	} else if (mod == 2 || base == 5) {
		address += (int32_t)cpu_ldl_le_data(env, *next);
		*next += 4;
	}
	if (mod || base != 5)
		return address + env->regs[base | (rex & 1) << 3];
	return has_sib ? address : address + *next;
}

/* Carry out the instruction at RIP if it is one that QEMU lacks, and move past it. */
static bool emulate(CPUX86State *env)
{
	uint64_t next = env->eip;
	int rex = 0, modrm;

	if (has_invlpgb && takes(env, &next, "\x0f\x01\xfe")) {
		invlpgb(env);
	} else if (has_invlpgb && takes(env, &next, "\x0f\x01\xff")) {
		/* TLBSYNC */
	} else {
		if (!takes(env, &next, "\x66"))
			return false;
		if ((cpu_ldub_data(env, next) & 0xf0) == 0x40)
			rex = cpu_ldub_data(env, next++);
		if (!takes(env, &next, "\x0f\x38\x82"))
			return false;
		modrm = cpu_ldub_data(env, next++);
		invpcid(env, env->regs[(modrm >> 3 & 7) | (rex & 4) << 1],
			memory_operand(env, &next, rex, modrm));
	}
	env->eip = next;
	return true;
}

WRAP(helper_raise_exception);

void __wrap_helper_raise_exception(CPUX86State *env, int exception)
{
	if (exception == EXCP06_ILLOP && (env->hflags & (HF_CS64_MASK | HF_CPL_MASK)) == HF_CS64_MASK &&
	    emulate(env))
		cpu_loop_exit_noexc(env_cpu(env));
	__real_helper_raise_exception(env, exception);
}

WRAP(helper_cpuid);

void __wrap_helper_cpuid(CPUX86State *env)
{
	uint32_t leaf = env->regs[R_EAX], what = env->regs[R_EBX], cpu = env->regs[R_ECX];

	/* QEMU has struck these from the model by now, as ones that it cannot emulate. */
	env->features[FEAT_1_ECX] |= CPUID_EXT_PCID;
	env->features[FEAT_7_0_EBX] |= CPUID_7_0_EBX_INVPCID;
	if (leaf == LEAF_FREED)
		frames_freed((uint32_t)env->regs[R_EBX], env->regs[R_ECX]);
	else if (leaf == LEAF_AUDIT)
		cache_audit();
	__real_helper_cpuid(env);
	if (leaf == LEAF_COUNT && what < NR_COUNTS && cpu < MOST_CPUS) {
		env->regs[R_EAX] = (uint32_t)counts[cpu][what];
		env->regs[R_EDX] = counts[cpu][what] >> 32;
	}
	if (leaf == 0x80000008 && has_invlpgb) {
		env->regs[R_EBX] |= CPUID_INVLPGB;
		env->regs[R_EDX] |= MOST_EXTRA_PAGES;
	}
}

/* A thread that gets no interrupt before it gives up its CPU makes a system call. */
WRAP(helper_syscall);

void __wrap_helper_syscall(CPUX86State *env, int length)
{
	if (!is_nested(env))
		cache_note_usable(env);
	__real_helper_syscall(env, length);
}

WRAP(do_interrupt_x86_hardirq);

void __wrap_do_interrupt_x86_hardirq(CPUX86State *env, int vector, int is_hardware)
{
	/* An NMI can arrive in the middle of a flush or of a switch. */
	if (!is_nested(env) && vector != EXCP02_NMI)
		cache_note_usable(env);
	__real_do_interrupt_x86_hardirq(env, vector, is_hardware);
}
