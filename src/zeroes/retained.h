/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Retained pages: how a feature uses the mechanism of this folder.
 *
 * A retained page is a private page of zeroes that latr keeps mapped where the kernel
 * would have no page, or only its shared zero page. The program reads and writes it with no
 * fault and no shootdown. Nothing tells us when it does, so the page counts as retained until
 * a release has looked at it. The release frees the page if it is still all zeroes, and
 * otherwise forgets it, as it is the program's page by then.
 *
 * retained.c admits the pages, and table.c remembers them. release.c decides when they go, and
 * zero_release.c frees them. release_first.c and watchers.c see to it that no
 * program can tell them from what the kernel would have had.
 */
#ifndef LATR_RETAINED_H
#define LATR_RETAINED_H

#include "core/mm_record.h"
#include "core/policy.h"
#include "zeroes/is_zero.h"

/* Retained pages are noted in chunks of this many, aligned by address. */
#define LATR_CHUNK_PAGES	BITS_PER_LONG
#define LATR_CHUNK_SIZE		(LATR_CHUNK_PAGES * PAGE_SIZE)

/* What the kernel would have in place of a retained page. */
enum latr_stand_in {
	LATR_FOR_NO_PAGE,
	LATR_FOR_LAZY_FREE,	/* a page that it may discard */
	LATR_FOR_ZERO_PAGE,
	LATR_FOR_UNTOUCHED,	/* no page, or the zero page once it has been read */
	LATR_NR_STAND_INS
};

/**
 * struct latr_retention - one feature's way of retaining pages
 * @feature: no page is retained unless this is on
 * @stands_in: what a release leaves in place of an unused page, which for a lazy-free one is nothing
 * @released: counts the pages that a release frees
 */
struct latr_retention {
	const struct latr_feature *feature;
	enum latr_stand_in stands_in;
	enum latr_stat released;
};

/**
 * struct latr_zeroes - the mechanism's share of a process's record
 * @share: as in every share
 * @survey_due: an even number that changes whenever watchers.c must look at the process again
 * @surveyed: the same number once it has looked, or one more if it has found that no page can be retained
 * @has_purged: whether dontneed may have retained any page of it
 * @has_read: whether zeropage has heard of a read that the kernel answered
 * @habits: what has become of its retained pages
 * @cpus: the CPUs whose tables may have pages of it. Each bit belongs to that table's lock
 */
struct latr_zeroes {
	struct latr_share share;
	atomic_t survey_due;
	int surveyed;
	bool has_purged, has_read;
	struct latr_habit habits[LATR_NR_STAND_INS];
	unsigned long cpus[];
};

extern struct latr_part latr_zeroes_part;
extern struct latr_share_kind latr_zeroes_kind;

static __always_inline struct latr_zeroes *latr_zeroes_of(const struct mm_struct *mm)
{
	return latr_share_find(mm, &latr_zeroes_kind);
}

/**
 * struct latr_claim - room in this CPU's table for pages that are about to be retained
 * @table: that table, which is locked
 * @chunk: their chunk
 * @added: those of them that were not retained already, as bits of the chunk
 * @booked: the node of the last page that was admitted
 */
struct latr_claim {
	struct latr_retained *table;
	struct latr_chunk *chunk;
	unsigned long added;
	int booked;
};

enum latr_fallback latr_may_retain(struct latr_zeroes *zeroes, struct vm_area_struct *vma);
enum latr_fallback latr_claim_begin(struct latr_claim *claim, const struct latr_retention *retention,
				struct latr_zeroes *zeroes, struct vm_area_struct *vma,
				unsigned long address, unsigned long pages);
bool latr_claim_admits(struct latr_claim *claim, struct folio *folio);
void latr_claim_forget_settled(struct latr_claim *claim);
void latr_claim_end(struct latr_claim *claim, unsigned long retained, unsigned long fresh);

bool latr_may_retain_in(const struct mm_struct *mm, unsigned long start, unsigned long end);
void latr_release_range(const struct mm_struct *mm, unsigned long start, unsigned long end);
void latr_release_everything(void);

#endif /* LATR_RETAINED_H */
