// SPDX-License-Identifier: GPL-2.0
/* What takes a call into the kernel's memory cgroups. */
#include "base/latr.h"

#include "compat/hooks/symbols.h"
#include "compat/mm/cgroup.h"

#ifdef CONFIG_MEMCG
LATR_IMPORT(memcg_page_state, unsigned long, struct mem_cgroup *, int);
#endif

struct latr_symbol *const latr_cgroup_symbols[] = {
#ifdef CONFIG_MEMCG
	&latr_symbol(memcg_page_state),
#endif
	NULL
};

/* This calls through a pointer. Keeping that in this file lets check-calls.sh forbid it in others. */
void latr_cgroup_put(struct mem_cgroup *memcg)
{
	mem_cgroup_put(memcg);
}

/* The pages of files on disk that it and those below it have, as of a few seconds ago. */
unsigned long latr_cgroup_cached_pages(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	return latr_call(memcg_page_state)(memcg, NR_INACTIVE_FILE) +
	       latr_call(memcg_page_state)(memcg, NR_ACTIVE_FILE);
#else
	return 0;
#endif
}
