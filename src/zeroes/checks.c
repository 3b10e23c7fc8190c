// SPDX-License-Identifier: GPL-2.0
/*
 * The self-test of the mechanism of retained pages. Each check retains one page, makes a call
 * that must release it first, and looks at the page table to see that it did.
 */
#include "base/latr.h"

#include <linux/delay.h>

#include "compat/mm/page_table.h"
#include "zeroes/pieces.h"

#define CLAIM_TRIES 10

LATR_IMPORT(__x64_sys_mincore, long, const struct pt_regs *);
LATR_IMPORT(__x64_sys_mlock2, long, const struct pt_regs *);

struct latr_symbol *const latr_zeroes_check_symbols[] = {
	&latr_symbol(__x64_sys_mincore),
	&latr_symbol(__x64_sys_mlock2),
	NULL
};

LATR_COUNTER(nobody_reads);

static const struct latr_feature always_on = { .on = true };
static const struct latr_retention trial = { &always_on, LATR_FOR_NO_PAGE, &latr_nobody_reads };

/* The checks keep to the first page of a chunk. */
static bool retain(struct latr_zeroes *zeroes, unsigned long address)
{
	enum latr_stat fallback = LATR_FALLBACK_BUSY;
	struct latr_claim claim;
	unsigned int tries;

	if (!latr_try_map(address, LATR_PRIVATE) || !latr_try_touch(address))
		return false;
	mmap_read_lock(current->mm);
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
	struct pt_regs regs = { .di = area, .si = PAGE_SIZE, .dx = area + SZ_1M };

	return latr_try_map(regs.dx, LATR_PRIVATE) && retain(zeroes, area) &&
	       latr_try(!latr_call(__x64_sys_mincore)(&regs)) && is_missing(area);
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
	struct pt_regs regs = { .di = area, .si = PAGE_SIZE, .dx = MLOCK_ONFAULT };

	return retain(zeroes, area) && latr_try(!latr_call(__x64_sys_mlock2)(&regs)) && is_missing(area);
}

static bool mremap_releases(void *zeroes, unsigned long area)
{
	return retain(zeroes, area) &&
	       latr_try_remap(area, PAGE_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, area + SZ_1M) &&
	       is_missing(area + SZ_1M);
}

const struct latr_check latr_zeroes_checks[] = {
	{ "mincore", mincore_releases },
	{ "MADV_FREE", lazy_free_releases },
	{ "MADV_POPULATE_READ", populating_releases },
	{ "mlock", mlock_releases },
	{ "mremap", mremap_releases },
	{}
};
