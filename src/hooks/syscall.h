/* SPDX-License-Identifier: GPL-2.0 */
/* The registers of a system call: which one the current task is in, whatever its ABI, and making one. */
#ifndef LATR_SYSCALL_H
#define LATR_SYSCALL_H

#include <linux/compat.h>
#include <linux/mm.h>
#include <linux/pid.h>
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>
#include <asm/unistd.h>

#include "compat/symbols.h"

/* The 32-bit ABI's numbers, which no installed kernel header has. */
enum {
	IA32_fork = 2, IA32_brk = 45, IA32_munmap = 91, IA32_clone = 120, IA32_mprotect = 125,
	IA32_mremap = 163, IA32_mmap = 192, IA32_madvise = 219, IA32_pkey_mprotect = 380,
	IA32_clone3 = 435, IA32_process_madvise = 440, IA32_msync = 144, IA32_fsync = 118,
	IA32_fdatasync = 148, IA32_sync_file_range = 314, IA32_mbind = 274,
	IA32_migrate_pages = 294, IA32_move_pages = 317,
};

/* In the numbers of its ABI. A fault from user mode has -1. */
static inline int latr_syscall_number(void)
{
	int nr = syscall_get_nr(current, task_pt_regs(current));

	return nr < 0 ? nr : nr & ~__X32_SYSCALL_BIT;
}

#define latr_syscall_is(nr, name)	((nr) == (in_ia32_syscall() ? IA32_##name : __NR_##name))
#define latr_in_syscall(name)		latr_syscall_is(latr_syscall_number(), name)

/* Argument @n of the current task's system call, whose registers are @regs. */
static __always_inline unsigned long latr_syscall_arg(const struct pt_regs *regs, unsigned int n)
{
	if (in_ia32_syscall())
		return (u32)(n == 0 ? regs->bx : n == 1 ? regs->cx : n == 2 ? regs->dx : n == 3 ? regs->si : regs->di);
	return n == 0 ? regs->di : n == 1 ? regs->si : n == 2 ? regs->dx : n == 3 ? regs->r10 : regs->r8;
}

/* The flags that the current task has passed to mmap(), or 0 if it is in another call. */
static inline unsigned long latr_mmap_flags(void)
{
	return latr_in_syscall(mmap) ? latr_syscall_arg(task_pt_regs(current), 3) : 0;
}

/* The end of the range that the current task has passed to mmap(), which it must be in. */
static inline unsigned long latr_mmap_end(void)
{
	const struct pt_regs *regs = task_pt_regs(current);

	return latr_syscall_arg(regs, 0) + PAGE_ALIGN(latr_syscall_arg(regs, 1));
}

/* For a self-test: import a system call, and make it with up to six arguments. */
#define LATR_SYSCALL(name)	LATR_IMPORT(__x64_sys_##name, long, const struct pt_regs *)
#define latr_syscall_symbol(name)	(&latr_symbol(__x64_sys_##name))
#define latr_syscall(name, ...) ({ \
	const unsigned long __args[6] = { __VA_ARGS__ }; \
	\
	latr_call(__x64_sys_##name)(&(struct pt_regs){ \
		.di = __args[0], .si = __args[1], .dx = __args[2], \
		.r10 = __args[3], .r8 = __args[4], .r9 = __args[5], \
	}); \
})

/* Have a kernel thread seem to be inside the system call @nr. Returns what to restore afterwards. */
static inline unsigned long latr_syscall_pretend(unsigned long nr)
{
	swap(task_pt_regs(current)->orig_ax, nr);
	return nr;
}

/* The task that a system call means by @pid, with a reference; or NULL. */
static inline struct task_struct *latr_task_named(pid_t pid)
{
	struct task_struct *task;

	rcu_read_lock();
	task = get_pid_task(pid ? find_vpid(pid) : task_pid(current), PIDTYPE_PID);
	rcu_read_unlock();
	return task;
}

#endif /* LATR_SYSCALL_H */
