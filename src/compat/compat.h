/* SPDX-License-Identifier: GPL-2.0 */
/* Names and small interfaces that differ between kernel series. */
#ifndef LATR_COMPAT_H
#define LATR_COMPAT_H

#include <linux/mm.h>
#include <linux/version.h>

/* RHEL 9 calls itself 5.14. By 9.6 it has taken in the memory management of 6.7. */
#if defined(RHEL_MAJOR) && RHEL_MAJOR == 9 && RHEL_MINOR >= 6
#define LATR_LIKE	KERNEL_VERSION(6, 7, 0)
#else
#define LATR_LIKE	LINUX_VERSION_CODE
#endif

#define LATR_SINCE(major, minor)	(KERNEL_VERSION(major, minor, 0) <= LATR_LIKE)
/* The same for an update within one series. */
#define LATR_SINCE_UPDATE(major, minor, update) \
	(KERNEL_VERSION(major, minor, update) <= LATR_LIKE && !LATR_SINCE(major, minor + 1))

#if !defined(CONFIG_X86_64) || !defined(CONFIG_SMP)
#error "latr needs an x86-64 kernel with CONFIG_SMP"
#endif
#if !LATR_SINCE(6, 1)
#error "latr needs Linux 6.1 or RHEL 9.6, or later"
#endif
#if !defined(CONFIG_KPROBES) || !defined(CONFIG_KALLSYMS_ALL)
#error "latr needs CONFIG_KPROBES and CONFIG_KALLSYMS_ALL"
#endif

/* Spares a large local variable the zeroes that CONFIG_INIT_STACK_ALL_ZERO would give it. */
#if __has_attribute(__uninitialized__)
#define LATR_UNINITIALIZED	__attribute__((__uninitialized__))
#else
#define LATR_UNINITIALIZED
#endif

#ifdef LATR_HAVE_KALLSYMS_MODULE_ARG
#define LATR_KALLSYMS_PARAMS \
	void *data, const char *name, struct module *mod, unsigned long address
#else
#define LATR_KALLSYMS_PARAMS	void *data, const char *name, unsigned long address
#endif

/* The room that a new shadow stack wants below it. */
#ifdef LATR_HAVE_START_GAP
#define latr_start_gap(search)	((search)->start_gap)
#else
#define latr_start_gap(search)	0
#endif

/*
 * A VMA flag for latr's own use. The bit belongs to the architecture, and x86
 * leaves it unused: elsewhere it is the fifth bit of a protection key.
 */
#define LATR_VM_SPARE BIT(36)
#ifdef VM_PKEY_BIT4
static_assert(!VM_PKEY_BIT4);
#endif

/* A plain VMA has only these flags, which change nothing about who owns its pages. */
#define LATR_PLAIN_VM_FLAGS \
	(VM_ACCESS_FLAGS | VM_SHARED | VM_MAYREAD | VM_MAYWRITE | VM_MAYEXEC | VM_MAYSHARE | \
	 VM_GROWSDOWN | VM_LOCKED | VM_LOCKONFAULT | VM_SEQ_READ | VM_RAND_READ | VM_DONTCOPY | \
	 VM_ACCOUNT | VM_NORESERVE | VM_WIPEONFORK | VM_DONTDUMP | VM_SOFTDIRTY | VM_HUGEPAGE | \
	 VM_NOHUGEPAGE | VM_MERGEABLE | LATR_VM_SPARE)

bool latr_maps_page_cache(const struct vm_area_struct *vma);

int latr_platform_check(bool allow_untested);
const char *latr_platform_flush_function(void);
const char *latr_platform_flush_bypass(void);

/* Whether the hypervisor flushes other CPUs, as Hyper-V does. They then do not learn that they are up to date. */
extern bool latr_flushes_by_hypercall;

extern struct latr_symbol *const latr_platform_symbols[];

#endif /* LATR_COMPAT_H */
