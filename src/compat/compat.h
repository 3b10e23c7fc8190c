/* SPDX-License-Identifier: GPL-2.0 */
/* Names and small interfaces that differ between kernel series. */
#ifndef LATR_COMPAT_H
#define LATR_COMPAT_H

#include <linux/ftrace.h>
#include <linux/mm.h>
#include <linux/version.h>

#if !defined(CONFIG_X86_64) || !defined(CONFIG_SMP)
#error "latr needs an x86-64 kernel with CONFIG_SMP"
#endif
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0) && !defined(RHEL_RELEASE_CODE)
#error "latr needs Linux 6.1 or later"
#endif
#if !defined(CONFIG_DYNAMIC_FTRACE_WITH_ARGS) || !defined(CONFIG_KPROBES) || \
	!defined(CONFIG_KALLSYMS_ALL)
#error "latr needs CONFIG_DYNAMIC_FTRACE_WITH_ARGS, CONFIG_KPROBES and CONFIG_KALLSYMS_ALL"
#endif

#ifdef ftrace_regs_set_instruction_pointer
#define latr_arg(regs, n)	ftrace_regs_get_argument(regs, n)
#define latr_set_ip(regs, ip)	ftrace_regs_set_instruction_pointer(regs, ip)
#else
#define latr_arg(fregs, n)	regs_get_kernel_argument(&(fregs)->regs, n)
#define latr_set_ip(regs, ip)	ftrace_instruction_pointer_set(regs, ip)
#endif

#ifdef LATR_HAVE_SCHED_TICK
#define LATR_TICK_FUNCTION	"sched_tick"
#else
#define LATR_TICK_FUNCTION	"scheduler_tick"
#endif

#ifdef LATR_HAVE_KALLSYMS_MODULE_ARG
#define LATR_KALLSYMS_PARAMS \
	void *data, const char *name, struct module *mod, unsigned long address
#else
#define LATR_KALLSYMS_PARAMS	void *data, const char *name, unsigned long address
#endif

/*
 * The function that mremap() calls before it grows a mapping in place, and
 * the addresses that the mapping gains. No installed header declares either
 * function; the self-test proves the choice.
 */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 7, 0)
#define LATR_MREMAP_GROW_FUNCTION "vma_merge_extend"

static inline void latr_mremap_growth(struct ftrace_regs *regs,
				      unsigned long *start, unsigned long *end)
{
	*start = ((struct vm_area_struct *)latr_arg(regs, 1))->vm_end;
	*end = *start + latr_arg(regs, 2);
}
#else
#define LATR_MREMAP_GROW_FUNCTION "vma_to_resize"

static inline void latr_mremap_growth(struct ftrace_regs *regs,
				      unsigned long *start, unsigned long *end)
{
	*start = latr_arg(regs, 0) + latr_arg(regs, 1);
	*end = latr_arg(regs, 0) + latr_arg(regs, 2);
}
#endif

/* The room that a new shadow stack wants below it. */
#ifdef LATR_HAVE_START_GAP
#define latr_start_gap(search)	((search)->start_gap)
#else
#define latr_start_gap(search)	0
#endif

/* Rises by LATR_MMAP_WRITER for each writer of the mmap lock. Not every kernel counts them. */
#if defined(LATR_HAVE_MMAP_SEQCOUNT) && defined(CONFIG_PER_VMA_LOCK)
#define LATR_MMAP_WRITER	2
#define latr_mmap_writers(mm)	raw_read_seqcount(&(mm)->mm_lock_seq)
#else
#define LATR_MMAP_WRITER	0
#define latr_mmap_writers(mm)	0
#endif

/* The hooks of mmap_region() take its flags from one register. */
#ifdef NUM_VMA_FLAG_BITS
static_assert(NUM_VMA_FLAG_BITS == BITS_PER_LONG);
#endif

/*
 * Marks a VMA that was mapped with MAP_FPR. The bit belongs to the architecture,
 * and x86 leaves it unused: elsewhere it is the fifth bit of a protection key.
 */
#define LATR_VM_RECYCLE BIT(36)
#ifdef VM_PKEY_BIT4
static_assert(!VM_PKEY_BIT4);
#endif

bool latr_maps_page_cache(const struct vm_area_struct *vma);

int latr_platform_check(bool allow_untested);
const char *latr_platform_flush_bypass(void);

extern struct latr_symbol *const latr_platform_symbols[];

#endif /* LATR_COMPAT_H */
