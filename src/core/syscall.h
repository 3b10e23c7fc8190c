/* SPDX-License-Identifier: GPL-2.0 */
/* Which system call the current task is in, whatever its ABI. */
#ifndef LATR_SYSCALL_H
#define LATR_SYSCALL_H

#include <linux/pid.h>
#include <linux/sched/task_stack.h>
#include <asm/syscall.h>
#include <asm/unistd.h>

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
