// SPDX-License-Identifier: GPL-2.0
/*
 * Translate an address that QEMU's own TLB lacks: from our TLB, or else by a walk that starts at
 * the lowest cached table. The rules are those of Intel's SDM, volume 3, "Paging".
 */
#include "lab_cpu.h"

#include "accel/tcg/probe.h"
#include "exec/page-protection.h"
#include "exec/target_page.h"

#define RIGHTS		(PG_USER_MASK | PG_RW_MASK)
#define ENTRIES_IN_LINE	8

/* @error collects the bits of a page fault's error code. */
struct access {
	CPUX86State *env;
	uint64_t address;
	MMUAccessType type;
	int mode;
	int error;
};

static uint64_t size_of(const struct entry *entry)
{
	return 1ULL << entry->shift;
}

/* @bits, less the rights that the entry @above denies. */
static uint64_t restricted(uint64_t bits, uint64_t above)
{
	return (bits & (above | ~RIGHTS)) | (above & PG_NX_MASK);
}

static uint64_t reserved_bits(CPUX86State *env, int shift, bool is_page)
{
	uint64_t bits = PG_ADDRESS_MASK & (~0ULL << env_archcpu(env)->phys_bits);

	if (!(env->efer & MSR_EFER_NXE))
		bits |= PG_NX_MASK;
	if (shift > 30)
		bits |= PG_PSE_MASK;
	if (is_page)
		bits |= ((1ULL << shift) - 1) & PG_ADDRESS_MASK & ~PG_PSE_PAT_MASK;
	return bits;
}

/* What the access's mode may do with a page, as a set of PAGE_READ, PAGE_WRITE and PAGE_EXEC. */
static int allowed(struct access *access, uint64_t bits)
{
	CPUX86State *env = access->env;
	bool by_user = is_mmu_index_user(access->mode), users_page = bits & PG_USER_MASK;
	bool heeds_read_only = by_user || env->cr[0] & CR0_WP_MASK;
	int rights = PAGE_RWX, by_key = 0;

	if (by_user && !users_page)
		return 0;
	if (users_page && is_mmu_index_smap(access->mode))
		rights &= PAGE_EXEC;
	if (!(bits & PG_RW_MASK) && heeds_read_only)
		rights &= ~PAGE_WRITE;
	if (bits & PG_NX_MASK || (users_page && !by_user && env->cr[4] & CR4_SMEP_MASK))
		rights &= ~PAGE_EXEC;
	if (users_page && env->cr[4] & CR4_PKE_MASK) {
		uint32_t key = env->pkru >> 2 * ((bits & PG_PKRU_MASK) >> PG_PKRU_BIT);

		by_key = key & 1 ? PAGE_READ | PAGE_WRITE : key & 2 && heeds_read_only ? PAGE_WRITE : 0;
	}
	if (by_key & 1 << access->type)
		access->error |= PG_ERROR_PK_MASK;
	return rights & ~by_key;
}

static bool permits(struct access *access, uint64_t bits)
{
	if (allowed(access, bits) & 1 << access->type)
		return true;
	access->error |= PG_ERROR_P_MASK;
	return false;
}

/* Where the host has the entry for @address in the table that @above points to. NULL if not RAM. */
static uint64_t *slot_of(CPUX86State *env, const struct entry *above, uint64_t address)
{
	uint64_t index = address >> (above->shift - 9) & 511;
	void *slot = NULL;

	probe_access_full_mmu(env, (above->bits & PG_ADDRESS_MASK) + 8 * index, 0, MMU_DATA_STORE,
			      MMU_PHYS_IDX, &slot, NULL);
	return slot;
}

/* A CPU may cache any accessed PTE at any time. This one takes those in the line that it has read. */
static void prefetch(CPUX86State *env, uint64_t address, const uint64_t *slot, uint64_t above)
{
	const uint64_t needed = PG_PRESENT_MASK | PG_ACCESSED_MASK;
	const uint64_t forbidden = reserved_bits(env, 12, true) | PG_GLOBAL_MASK;
	int own = (address >> 12) % ENTRIES_IN_LINE;

	for (int step = -own; step < ENTRIES_IN_LINE - own; step++) {
		uint64_t bits = qatomic_read(&slot[step]);

		if (step && (bits & (needed | forbidden)) == needed)
			cache_add(env, PAGES, address + step * 4096L, 12, restricted(bits, above));
	}
}

static bool walk(struct access *access, struct entry *page)
{
	CPUX86State *env = access->env;
	struct entry table = {
		.bits = (env->cr[3] & PG_ADDRESS_MASK) | RIGHTS,
		.shift = env->cr[4] & CR4_LA57_MASK ? 57 : 48,
	};

	cache_find(env, TABLES, access->address, &table);
	for (;;) {
		uint64_t *slot = slot_of(env, &table, access->address);
		uint64_t read = slot ? qatomic_read(slot) : 0, marks = PG_ACCESSED_MASK;
		int shift = table.shift - 9;
		bool is_page = shift == 12 || read & PG_PSE_MASK;

		if (!(read & PG_PRESENT_MASK))
			return false;
		if (read & reserved_bits(env, shift, is_page)) {
			access->error |= PG_ERROR_P_MASK | PG_ERROR_RSVD_MASK;
			return false;
		}
		if (is_page && !permits(access, restricted(read, table.bits)))
			return false;
		if (is_page && access->type == MMU_DATA_STORE)
			marks |= PG_DIRTY_MASK;
		if (marks & ~read && qatomic_cmpxchg(slot, read, read | marks) != read)
			continue;

		*page = (struct entry){ .bits = restricted(read | marks, table.bits), .shift = shift };
		/* A global page belongs to no PCID. Linux has one down here only while it boots. */
		if (!is_page || !(read & PG_GLOBAL_MASK))
			cache_add(env, is_page ? PAGES : TABLES, access->address, shift, page->bits);
		if (shift == 12 && !tlb_entries)
			prefetch(env, access->address, slot, table.bits);
		if (is_page) {
			count(env, MISSES);
			return true;
		}
		table = *page;
	}
}

static bool translate(struct access *access, struct entry *page)
{
	CPUX86State *env = access->env;

	if (!cache_find(env, PAGES, access->address, page))
		return walk(access, page);
	if (!permits(access, page->bits))
		return false;
	if (access->type != MMU_DATA_STORE || page->bits & PG_DIRTY_MASK)
		return true;
	/* The first store goes to memory for the dirty bit, and so sees the entry as it is now. */
	cache_drop(env, PAGES, current_pcid(env), access->address);
	return walk(access, page);
}

/* A page fault drops what was cached for its address, so that it cannot recur for the same cause. */
static G_NORETURN void fault(struct access *access, uintptr_t caller)
{
	CPUX86State *env = access->env;

	if ((env->hflags & HF_CPL_MASK) == 3)
		cache_note_usable(env);
	cache_drop(env, TABLES, current_pcid(env), access->address);
	if (cache_drop(env, PAGES, current_pcid(env), access->address))
		tlb_flush_page(env_cpu(env), access->address);
	if (is_mmu_index_user(access->mode))
		access->error |= PG_ERROR_U_MASK;
	if (access->type == MMU_DATA_STORE)
		access->error |= PG_ERROR_W_MASK;
	if (access->type == MMU_INST_FETCH)
		access->error |= PG_ERROR_I_D_MASK;
	env->cr[2] = access->address;
	count(env, FAULTS);
	raise_exception_err_ra(env, EXCP0E_PAGE, access->error, caller);
}

static bool is_ours(const struct access *access)
{
	CPUX86State *env = access->env;

	return access->mode < MMU_PHYS_IDX && env->hflags & HF_LMA_MASK && !is_nested(env) &&
	       !(access->address >> (env->cr[4] & CR4_LA57_MASK ? 56 : 47));
}

WRAP(x86_cpu_tlb_fill);

bool __wrap_x86_cpu_tlb_fill(CPUState *cpu, vaddr address, int size, MMUAccessType type, int mode,
			     bool only_probes, uintptr_t caller)
{
	struct access access = { cpu_env(cpu), address, type, mode };
	struct entry page;
	uint64_t offset;
	int rights;

	if (!is_ours(&access))
		return __real_x86_cpu_tlb_fill(cpu, address, size, type, mode, only_probes, caller);
	if (!translate(&access, &page)) {
		if (!only_probes)
			fault(&access, caller);
		return false;
	}
	rights = allowed(&access, page.bits) & ~(page.bits & PG_DIRTY_MASK ? 0 : PAGE_WRITE);
	offset = address & (size_of(&page) - 1) & TARGET_PAGE_MASK;
	tlb_set_page_with_attrs(cpu, address & TARGET_PAGE_MASK,
				(page.bits & PG_ADDRESS_MASK & -size_of(&page)) + offset,
				cpu_get_mem_attrs(access.env), rights, mode, size_of(&page));
	return true;
}
