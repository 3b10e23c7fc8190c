/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Kept frames: how a feature uses the mechanism of this folder. It lists latr_kept_part among its needs.
 *
 * A kept frame is a small anonymous folio that the kernel was about to free, and that latr keeps for
 * the next fault of the same process. No TLB leads to it any more. It stays charged to its cgroup and
 * on its LRU list, so mapping it again takes no allocation, no charge and no move between lists.
 *
 * Each CPU has a few pockets, and each pocket has the frames of one process.
 */
#ifndef LATR_KEPT_H
#define LATR_KEPT_H

#include <linux/irq_work.h>
#include <linux/workqueue.h>

#include "core/part.h"

#define LATR_POCKETS		8
#define LATR_POCKET_FRAMES	1024U
/* A fault this soon after a free shows that the process takes its memory again. */
#define LATR_SOON		(HZ / 4)

/**
 * struct latr_pocket - the frames that one CPU keeps for one process
 * @freed: when that process last freed memory here, in jiffies
 * @wanted: its faults since, as far as no kept frame stands for them yet
 * @nr: entries in @frames
 * @paid: how many frames the budget has granted, which is at least @nr
 * @least: the lowest that @nr has been in this period. So many frames have lain idle throughout
 * @forfeit: a charge has been made in the room that the frames take up, so they must all be freed
 * @frames: a stack, or NULL. All are on one node, and charged to one cgroup
 *
 * The first two are estimates, which filters write without a lock. A charge sets @forfeit without one.
 */
struct latr_pocket {
	unsigned long freed;
	unsigned int wanted;
	unsigned int nr, paid, least;
	bool forfeit;
	struct folio **frames;
};

/**
 * struct latr_pockets - those of one CPU
 * @owners: the address space of each. It is only a key, and may be gone if the pocket is empty
 * @payers: the cgroup of the frames of each, with a reference, or NULL. Readers need only RCU
 * @pockets: in the same order
 * @lock: protects all of this. It comes after a page table's lock and a ring's reaper
 * @open: whether frames may be kept
 * @cpu: whose budget pays
 * @ageing: frees what lies idle or is forfeit
 * @hurry: brings that forward, from any context
 */
struct latr_pockets {
	const struct mm_struct *owners[LATR_POCKETS];
	struct mem_cgroup *payers[LATR_POCKETS];
	struct latr_pocket pockets[LATR_POCKETS] ____cacheline_aligned;
	spinlock_t lock;
	bool open;
	int cpu;
	struct delayed_work ageing;
	struct irq_work hurry;
};

extern struct latr_pockets __percpu *latr_all_pockets;
extern struct latr_part latr_kept_part;

static __always_inline struct latr_pocket *latr_pocket_of(struct latr_pockets *pockets,
							  const struct mm_struct *mm)
{
	unsigned int i;

	for (i = 0; i < LATR_POCKETS; i++)
		if (READ_ONCE(pockets->owners[i]) == mm)
			return &pockets->pockets[i];
	return NULL;
}

/* For a filter: the pocket of the current process, if that has frames, or has just freed some and can want more. */
static __always_inline struct latr_pocket *latr_pocket_in_use(void)
{
	struct latr_pocket *pocket = latr_pocket_of(raw_cpu_ptr(latr_all_pockets), current->mm);

	if (!pocket || READ_ONCE(pocket->nr))
		return pocket;
	return READ_ONCE(pocket->wanted) < LATR_POCKET_FRAMES &&
	       time_before(jiffies, READ_ONCE(pocket->freed) + LATR_SOON) ? pocket : NULL;
}

/* The process has a use for so many more frames. Only then does its next free keep any. Taking one counts too. */
static __always_inline void latr_pocket_want(struct latr_pocket *pocket, unsigned int frames)
{
	WRITE_ONCE(pocket->wanted, min(READ_ONCE(pocket->wanted) + frames, LATR_POCKET_FRAMES));
}

bool latr_kept_frames_suit(const struct latr_fault *fault);
struct folio *latr_kept_take(void);
unsigned int latr_kept_take_many(struct folio **frames, unsigned int most);

#endif /* LATR_KEPT_H */
