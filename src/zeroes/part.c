// SPDX-License-Identifier: GPL-2.0
/*
 * The mechanism of retained pages as a part, and its self-test. retained.h has the overview.
 *
 * Most checks retain one page, make a call that must release it first, and look at the page table
 * to see that it did. A call that would change the worker itself gets a bad argument instead, which
 * the kernel notices only after our hook.
 */
#include "base/latr.h"

#include <linux/delay.h>
#include <linux/mempolicy.h>

#include "compat/anon.h"
#include "compat/cgroup.h"
#include "compat/page_table.h"
#include "hooks/syscall.h"
#include "zeroes/table.h"

#define CLAIM_TRIES 10

LATR_SYSCALL(mbind);
LATR_SYSCALL(mincore);
LATR_SYSCALL(mlock2);
LATR_SYSCALL(move_pages);
LATR_SYSCALL(set_mempolicy);
LATR_SYSCALL(userfaultfd);

static struct latr_symbol *const check_symbols[] = {
	latr_syscall_symbol(mbind),
	latr_syscall_symbol(mincore),
	latr_syscall_symbol(mlock2),
	latr_syscall_symbol(move_pages),
	latr_syscall_symbol(set_mempolicy),
	latr_syscall_symbol(userfaultfd),
	NULL
};

static const struct latr_feature always_on = { .on = true };
static const struct latr_retention trial = { &always_on, LATR_FOR_NO_PAGE, LATR_UNSEEN };

/* The checks keep to the first page of a chunk. */
static bool retain(struct latr_zeroes *zeroes, unsigned long address)
{
	enum latr_fallback fallback = LATR_FALLBACK_BUSY;
	struct latr_claim claim;
	unsigned int tries;

	if (!latr_try_map(address, LATR_PRIVATE) || !latr_try_touch(address))
		return false;
	mmap_read_lock(current->mm);
	/* A survey would be of the worker. */
	WRITE_ONCE(zeroes->surveyed, atomic_read(&zeroes->survey_due));
	for (tries = 0; tries < CLAIM_TRIES && fallback != LATR_GO_AHEAD; tries++) {
		if (tries)
			msleep(20);
		fallback = latr_claim_begin(&claim, &trial, zeroes, vma_lookup(current->mm, address),
					    address, 1);
	}
	if (fallback == LATR_GO_AHEAD)
		latr_claim_end(&claim, 1, 1);
	mmap_read_unlock(current->mm);
	return latr_try(fallback == LATR_GO_AHEAD);
}

static bool is_missing(unsigned long address)
{
	return pte_none(latr_peek_pte(current->mm, address));
}

static bool mincore_releases(void *zeroes, unsigned long area)
{
	return latr_try_map(area + SZ_1M, LATR_PRIVATE) && retain(zeroes, area) &&
	       latr_try(!latr_syscall(mincore, area, PAGE_SIZE, area + SZ_1M)) && is_missing(area);
}

static bool lazy_free_releases(void *zeroes, unsigned long area)
{
	return retain(zeroes, area) && latr_try_advice(area, MADV_FREE) && is_missing(area);
}

static bool populating_releases(void *zeroes, unsigned long area)
{
	return retain(zeroes, area) && latr_try_advice(area, MADV_POPULATE_READ) &&
	       latr_pte_is_zero_page(latr_peek_pte(current->mm, area));
}

static bool mlock_releases(void *zeroes, unsigned long area)
{
	return retain(zeroes, area) && latr_try(!latr_syscall(mlock2, area, PAGE_SIZE, MLOCK_ONFAULT)) &&
	       is_missing(area);
}

static bool mremap_releases(void *zeroes, unsigned long area)
{
	return retain(zeroes, area) &&
	       latr_try_remap(area, PAGE_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, area + SZ_1M) &&
	       is_missing(area + SZ_1M);
}

static bool cooling_releases(void *zeroes, unsigned long area)
{
	return retain(zeroes, area) && latr_try_advice(area, MADV_COLD) && is_missing(area);
}

static bool taking_releases(void *zeroes, unsigned long area)
{
	struct page *page;

	if (!retain(zeroes, area) || !latr_try(get_user_pages_fast(area, 1, 0, &page) == 1))
		return false;
	put_page(page);
	return latr_pte_is_zero_page(latr_peek_pte(current->mm, area));
}

static bool populated_mapping_is_seen(void *zeroes, unsigned long area)
{
	return latr_raises(populate, latr_try_map(area, LATR_PRIVATE | MAP_POPULATE));
}

static bool move_pages_is_seen(void *zeroes, unsigned long area)
{
	return latr_raises(page_query, latr_syscall(move_pages, 0, 0, 0, 0, 0, INT_MAX));
}

static bool policies_are_seen(void *zeroes, unsigned long area)
{
	return latr_raises(memory_policy, latr_syscall(set_mempolicy, MPOL_BIND)) &&
	       latr_raises(memory_policy, latr_syscall(mbind, area + 1, PAGE_SIZE, MPOL_BIND));
}

static bool userfaultfd_is_seen(void *zeroes, unsigned long area)
{
	return latr_raises(new_userfaultfd, latr_syscall(userfaultfd, INT_MAX));
}

static const struct latr_check checks[] = {
	{ "mincore", mincore_releases },
	{ "MADV_FREE", lazy_free_releases },
	{ "MADV_POPULATE_READ", populating_releases },
	{ "mlock", mlock_releases },
	{ "mremap", mremap_releases },
	{ "MADV_COLD", cooling_releases },
	{ "get_user_pages", taking_releases },
	{ "MAP_POPULATE", populated_mapping_is_seen },
	{ "move_pages", move_pages_is_seen },
	/* After these two the address space can retain nothing. */
	{ "memory policies", policies_are_seen },
	{ "userfaultfd", userfaultfd_is_seen },
	{}
};

/* A purge is lazy until it proves wasteful. A read is not, until writes keep following it. */
static void init_share(struct latr_share *share)
{
	struct latr_zeroes *zeroes = container_of(share, struct latr_zeroes, share);

	zeroes->habits[LATR_FOR_LAZY_FREE].spares_no_fault = true;
	zeroes->habits[LATR_FOR_ZERO_PAGE].unused = LATR_ALL_PAGES;
	latr_survey_again(zeroes);
}

struct latr_share_kind latr_zeroes_kind = {
	.size = sizeof(struct latr_zeroes),
	.has_cpus = true,
	.init = init_share,
};

static int start_zeroes(void)
{
	struct latr_mm *record;

	/* Whatever the processes have done while our hooks were off, we have not seen. */
	rcu_read_lock();
	latr_for_each_record(record) {
		struct latr_zeroes *zeroes = latr_share_of(record, &latr_zeroes_kind);

		if (zeroes)
			latr_survey_again(zeroes);
	}
	rcu_read_unlock();
	return latr_tables_start();
}

struct latr_part latr_zeroes_part = {
	.needs = LATR_NEEDS(&latr_pressure_part),
	.hooks.subscribers = LATR_SUBSCRIBERS(latr_release_first_subscribers, latr_watcher_subscribers),
	.hooks.imports = LATR_IMPORTS(latr_release_first_symbols, latr_watcher_symbols, latr_release_symbols,
				      latr_anon_symbols, latr_quota_symbols, check_symbols),
	.checks = checks,
	.share = &latr_zeroes_kind,
	.init = latr_tables_init,
	.start = start_zeroes,
	.stop = latr_tables_stop,
	.holds = latr_retained_hold,
	.drain = latr_retained_drain,
};
