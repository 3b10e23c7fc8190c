// SPDX-License-Identifier: GPL-2.0
/* Dropping a reference to a cgroup calls through a pointer of the kernel's own. */
#include "base/latr.h"

#include "compat/mm/cgroup.h"

/* Keeping that call in this one file lets check-calls.sh forbid such calls in its callers. */
void latr_cgroup_put(struct mem_cgroup *memcg)
{
	mem_cgroup_put(memcg);
}
