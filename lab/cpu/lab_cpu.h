/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The lab's CPU is QEMU's emulated x86 with a TLB that is as unforgiving as the manuals allow.
 *
 * QEMU's own TLB has no PCIDs and caches no page tables, and it forgets everything at each write
 * of CR3. It stays in front of ours, and is flushed at least as often. Ours serves the lower half
 * of the addresses in long mode; the kernel's half and nested guests are left to QEMU.
 *
 * With LAB_CPU_ENTRIES in its environment it measures instead of testing. Its TLB then has so many
 * pages and takes in no others than it is asked for, and its CPUs take turns as QEMU's do.
 *
 * No line of QEMU is changed. The linker sends the calls of each function that WRAP() names to
 * __wrap_NAME, which can go on to __real_NAME. That works only for calls from another file, and
 * ./build checks that there are some.
 */
#ifndef LAB_CPU_H
#define LAB_CPU_H

#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/cputlb.h"
#include "exec/helper-proto.h"
#include "tcg/helper-tcg.h"

#include "calls.h"

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

#define MOST_CPUS	256
#define NR_PCIDS	4096
#define ALL_PCIDS	NR_PCIDS

/* What is cached: a translation, or a pointer to a page table in a paging-structure cache. */
enum kind { PAGES, TABLES, NR_KINDS };

/**
 * struct entry - a cached page-table entry
 * @key: the first address that it covers, plus @shift
 * @shift: it covers 2^@shift bytes
 * @bits: as read from memory, but with no right that a higher level denies
 * @born: how many frees the guest had reported when it was read
 */
struct entry {
	uint64_t key, bits, born;
	int shift;
};

static inline unsigned int current_pcid(CPUX86State *env)
{
	return env->cr[4] & CR4_PCIDE_MASK ? env->cr[3] & (NR_PCIDS - 1) : 0;
}

static inline bool is_nested(CPUX86State *env)
{
	return env->hflags & HF_GUEST_MASK;
}

/* tlb.c */
extern unsigned int tlb_entries;
extern uint64_t counts[MOST_CPUS][NR_COUNTS];

#define count(env, what)	(counts[env_cpu(env)->cpu_index][what]++)

/* These leave QEMU's own TLB to their callers, except for a page that makes way. */
bool cache_find(CPUX86State *env, enum kind kind, uint64_t address, struct entry *found);
void cache_add(CPUX86State *env, enum kind kind, uint64_t address, int shift, uint64_t bits);
bool cache_drop(CPUX86State *env, enum kind kind, unsigned int pcid, uint64_t address);
void cache_empty(CPUX86State *env, enum kind kind, unsigned int pcid);
void cache_note_usable(CPUX86State *env);
void cache_audit(void);

/* dangling.c */
void frames_freed(uint64_t first, unsigned int order);
uint64_t frees_so_far(void);
bool report_if_dangling(int cpu, unsigned int pcid, enum kind kind, const struct entry *entry,
			uint64_t usable_until);

#endif /* LAB_CPU_H */
