/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The budget is the most memory that latr keeps for one CPU.
 *
 * The states in that CPU's ring may use all of it. Parts that keep pages outside the
 * ring draw on one of two accounts, each limited to a fraction of the budget, so that
 * no use can shut out another.
 */
#ifndef LATR_BUDGET_H
#define LATR_BUDGET_H

#include <linux/cpumask.h>

enum latr_account {
	LATR_MAPPED_PAGES,	/* still mapped, where the kernel would have no page */
	LATR_UNMAPPED_PAGES,	/* unmapped, and with no state that would retire them */
	LATR_NR_ACCOUNTS
};

extern unsigned int latr_budget_kb;

/* Every CPU whose budget is in use, and some whose budget was. Drains visit no others. */
extern struct cpumask latr_busy_cpus;

static inline unsigned long latr_budget(void)
{
	return READ_ONCE(latr_budget_kb) * 1024UL;
}

/* Unmapped pages may stay for good, so their limit leaves a quarter to the other account. */
static inline unsigned long latr_account_limit(enum latr_account account)
{
	return latr_budget() / 4 * (account == LATR_MAPPED_PAGES ? 2 : 3);
}

bool latr_budget_take(int cpu, enum latr_account account, unsigned long bytes);
void latr_budget_give_back(int cpu, enum latr_account account, unsigned long bytes);

/* Sums over the machine. */
u64 latr_budget_in_use(void);
u64 latr_gauge_pending_states(void);
u64 latr_gauge_held_bytes(void);
u64 latr_gauge_retained_bytes(void);

#endif /* LATR_BUDGET_H */
