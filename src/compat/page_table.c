// SPDX-License-Identifier: GPL-2.0
/*
 * Reach a process's page tables, and judge the pages in them.
 *
 * A leaf is whatever maps one 2 MiB block: a table of PTEs, or one huge entry. The
 * kernel's helpers for locking a leaf differ in every series, and none can try a lock.
 * The caller keeps the VMA in place, by its lock or by that of its reverse map. An
 * empty table can vanish even so, and is then freed by RCU. So whoever has a leaf
 * locked is inside an RCU read section too.
 */
#include "base/latr.h"

#include <linux/oom.h>

#include "compat/anon.h"
#include "compat/page_table.h"

/* Unlike the kernel's mm_find_pmd(), this does not take a 1 GiB page for a table. */
pmd_t *latr_find_pmd(struct mm_struct *mm, unsigned long address)
{
	pgd_t *pgd = pgd_offset(mm, address);
	p4d_t *p4d;
	pud_t pud;

	if (!pgd_present(*pgd))
		return NULL;
	p4d = p4d_offset(pgd, address);
	if (!p4d_present(*p4d))
		return NULL;
	pud = READ_ONCE(*pud_offset(p4d, address));
	if ((pud_val(pud) & (_PAGE_PRESENT | _PAGE_PSE)) != _PAGE_PRESENT)
		return NULL;
	return pmd_offset(&pud, address);
}

/* Returns false if there is not even a @pmd. */
static __always_inline bool read_leaf(struct latr_leaf *leaf, struct mm_struct *mm, pmd_t *pmd)
{
	if (!pmd)
		return false;
	leaf->pmd = pmd;
	leaf->value = READ_ONCE(*pmd);
	leaf->lock = latr_leaf_is_table(leaf) ? pte_lockptr(mm, &leaf->value) : pmd_lockptr(mm, pmd);
	return true;
}

static __always_inline bool find_leaf(struct latr_leaf *leaf, struct mm_struct *mm, unsigned long address)
{
	return read_leaf(leaf, mm, latr_find_pmd(mm, address));
}

/* With @leaf->lock taken: whether that is still the right lock. If not, find the leaf again. */
static __always_inline bool confirm_leaf(struct latr_leaf *leaf)
{
	struct latr_leaf found = *leaf;

	leaf->value = READ_ONCE(*leaf->pmd);
	if (!latr_leaf_is_table(&found))
		return !latr_leaf_is_table(leaf);
	return latr_leaf_is_table(leaf) && pmd_pfn(leaf->value) == pmd_pfn(found.value);
}

/* Lock the leaf of @address. Returns false if the block is empty. */
bool latr_leaf_lock(struct latr_leaf *leaf, struct mm_struct *mm, unsigned long address)
{
	rcu_read_lock();
	while (find_leaf(leaf, mm, address) && !pmd_none(leaf->value)) {
		spin_lock(leaf->lock);
		if (confirm_leaf(leaf)) {
			/* Sparse cannot follow a lock that is held only on success. */
			__release(leaf->lock);
			__release(RCU);
			return true;
		}
		spin_unlock(leaf->lock);
	}
	rcu_read_unlock();
	return false;
}

/* Lock the PTE of @address and return it, if it is empty; else NULL. */
pte_t *latr_empty_pte_lock(struct latr_leaf *leaf, struct mm_struct *mm, unsigned long address)
{
	rcu_read_lock();
	if (read_leaf(leaf, mm, latr_find_pmd(mm, address)) && latr_leaf_is_table(leaf)) {
		pte_t *pte = latr_leaf_pte(leaf, address);
		const pmd_t found = leaf->value;

		spin_lock(leaf->lock);
		/* If the OOM reaper has emptied it, the fault must fail. */
		if (pmd_same(found, READ_ONCE(*leaf->pmd)) && pte_none(ptep_get(pte)) &&
		    !check_stable_address_space(mm)) {
			__release(leaf->lock);
			__release(RCU);
			return pte;
		}
		spin_unlock(leaf->lock);
	}
	rcu_read_unlock();
	return NULL;
}

void latr_leaf_unlock(struct latr_leaf *leaf)
{
	__acquire(RCU);
	__acquire(leaf->lock);
	spin_unlock(leaf->lock);
	rcu_read_unlock();
}

/* Only the first lock is waited for, so two tasks with sets cannot deadlock. */
static bool add_lock(struct latr_leaf_locks *held, spinlock_t *lock)
{
	unsigned int i = held->nr;

	while (i--)
		if (held->locks[i] == lock)
			return true;
	if (!held->nr) {
		rcu_read_lock();
		__release(RCU);
		spin_lock(lock);
	} else if (held->nr == LATR_HELD_LEAVES || !spin_trylock(lock)) {
		return false;
	}
	__release(lock);
	held->locks[held->nr++] = lock;
	return true;
}

/*
 * Add the lock of the leaf of @address to @held. After LATR_LEAF_BUSY, finish
 * what has been changed so far, unlock the set and try again.
 */
enum latr_leaf_hold latr_leaf_hold(struct latr_leaf_locks *held, struct latr_leaf *leaf,
				   struct mm_struct *mm, unsigned long address)
{
	enum latr_leaf_hold result = LATR_LEAF_MISSING;

	rcu_read_lock();
	if (find_leaf(leaf, mm, address) && !pmd_none(leaf->value))
		result = add_lock(held, leaf->lock) && confirm_leaf(leaf) ? LATR_LEAF_HELD :
									    LATR_LEAF_BUSY;
	rcu_read_unlock();
	return result;
}

void latr_leaves_unlock(struct latr_leaf_locks *held)
{
	if (!held->nr)
		return;
	while (held->nr) {
		__acquire(lock);
		spin_unlock(held->locks[--held->nr]);
	}
	__acquire(RCU);
	rcu_read_unlock();
}

/* What maps @address just now, with no lock. For a huge page, a PTE with its flags and frame. */
pte_t latr_peek_pte(struct mm_struct *mm, unsigned long address)
{
	pte_t pte = __pte(0);
	pmd_t *pmd, value;

	rcu_read_lock();
	pmd = latr_find_pmd(mm, address);
	value = pmd ? READ_ONCE(*pmd) : __pmd(0);
	if (pmd_present(value))
		pte = pmd_leaf(value) ? __pte(pmd_val(value) & ~_PAGE_PAT_LARGE) :
					READ_ONCE(*pte_offset_kernel(&value, address));
	rcu_read_unlock();
	return pte;
}

/* With no lock: whether @address has a page table, and an empty entry in it. */
bool latr_entry_looks_empty(struct mm_struct *mm, unsigned long address)
{
	struct latr_leaf leaf;
	bool empty;

	rcu_read_lock();
	empty = find_leaf(&leaf, mm, address) && latr_leaf_is_table(&leaf) &&
		pte_none(ptep_get(latr_leaf_pte(&leaf, address)));
	rcu_read_unlock();
	return empty;
}

/*
 * A folio is off its LRU list only while a per-CPU batch or whoever isolated
 * it has a reference. Neither touches the contents of a mapped page.
 */
static __always_inline int harmless_references(struct folio *folio)
{
	int mappings = folio_test_large(folio) ? latr_folio_mapcount(folio) :
						 atomic_read(&folio->page._mapcount) + 1;

	return mappings + !folio_test_lru(folio);
}

/*
 * Whether only page tables lead to a mapped, anonymous folio: no pin, no pipe,
 * no I/O and no swap cache.
 *
 * Harmless references come and go, and no lock stops that. So they are counted
 * on both sides of the total. To hide a pin, one would have to leave just before
 * each reading of the total and return just after; we read it three times
 * unless our mapping is the only reference.
 */
bool latr_folio_only_mapped(struct folio *folio)
{
	int expected = harmless_references(folio);
	unsigned int readings;

	for (readings = expected == 1 ? 1 : 3; readings; readings--) {
		/* These two barriers pair with the atomic operations that change the counts. */
		smp_rmb();
		if (folio_ref_count(folio) != expected)
			return false;
		/* As above. It also keeps the caller from reading the contents any earlier. */
		smp_rmb();
		if (harmless_references(folio) != expected)
			return false;
	}
	return !folio_test_swapcache(folio) && !folio_is_zone_device(folio);
}
