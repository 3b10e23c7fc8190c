/* SPDX-License-Identifier: GPL-2.0 */
/* What the cgroup rules of a scope say about a task. */
#ifndef LATR_SCOPE_CGROUP_H
#define LATR_SCOPE_CGROUP_H

#include <linux/cgroup.h>
#include <linux/hash.h>
#include <linux/percpu.h>

#include "core/scope_rules.h"

#define LATR_MEMO_BITS 5

/**
 * struct latr_memo - one CPU's memory of what a scope's cgroup rules said
 * @slots: each is 0, or a cgroup's ID above the LATR_VERDICT_BITS of its verdict
 *
 * No entry can go stale, so none is ever invalidated. A scope is constant, and
 * its successor starts with empty memos. A version 2 cgroup cannot be renamed or
 * moved. Its 64-bit ID is not 0, and is never given to a later cgroup.
 */
struct latr_memo {
	u64 slots[1 << LATR_MEMO_BITS];
};

const char *latr_pattern_flaw(const char *pattern);

#ifdef CONFIG_CGROUPS

unsigned int latr_judge_cgroup(const struct latr_scope *scope, struct cgroup *cgroup);

/* The caller holds the RCU read lock. It may change CPUs here, as a slot is one word. */
static inline unsigned int latr_cgroup_verdict(const struct latr_scope *scope,
					       struct task_struct *task)
{
	struct cgroup *cgroup = task_dfl_cgroup(task);
	u64 id = cgroup_id(cgroup);
	unsigned int index = hash_64(id, LATR_MEMO_BITS);
	u64 slot = this_cpu_read(scope->memo->slots[index]);

	if (unlikely(slot >> LATR_VERDICT_BITS != id)) {
		slot = id << LATR_VERDICT_BITS | latr_judge_cgroup(scope, cgroup);
		this_cpu_write(scope->memo->slots[index], slot);
	}
	return slot & (LATR_INCLUDED | LATR_EXCLUDED);
}

#else

/* Such a kernel refuses every cgroup rule. */
#define latr_cgroup_verdict(scope, task) 0

#endif

#endif /* LATR_SCOPE_CGROUP_H */
