/* SPDX-License-Identifier: GPL-2.0 */
/* How a feature uses the unmap mechanism. It also lists latr_unmap_part among its needs. */
#ifndef LATR_UNMAP_CLIENT_H
#define LATR_UNMAP_CLIENT_H

#include "compat/mm/vmas.h"
#include "unmap/unmaps.h"

/**
 * struct latr_unmap_client - a feature that defers the flushes of munmap()
 * @accepts: whether it wants this munmap(). It must not sleep. The mechanism then checks
 *	by itself that deferring is safe
 * @flags_for: flags to add to a new mapping of @file, by which @accepts knows it later.
 *	A client that has this is asked before those that have not
 * @make_room: before the last flush, once the mark has its cost. It may sleep
 * @take_flush: gets each flush that the kernel would send for the marked call
 * @finish: after a flush that it has deferred. It may sleep
 * @node: in latr_unmap_clients
 *
 * To defer a flush, a client lists, books and takes the pages, and sets the mark's
 * generation. It frees them, and proves the quarantine, once every CPU has flushed.
 */
struct latr_unmap_client {
	bool (*accepts)(struct mm_struct *mm, const struct latr_unmap *unmap);
	unsigned long (*flags_for)(const struct file *file);
	enum latr_stat (*make_room)(struct latr_unmaps *unmaps);
	latr_flush_taker *take_flush;
	void (*finish)(struct latr_unmaps *unmaps);
	struct list_head node;
};

/* Readers have preemption off. */
extern struct list_head latr_unmap_clients;
/* How many of them have @flags_for. */
extern unsigned int latr_flagging_clients;

void latr_unmap_client_add(struct latr_unmap_client *client);
void latr_unmap_client_remove(struct latr_unmap_client *client);

/* For @take_flush: whether this flush is the one to defer, or else why not. */
static inline enum latr_stat latr_mark_disarm(struct latr_mark *mark)
{
	bool armed = mark->armed;

	mark->armed = false;
	return mark->fallback != LATR_GO_AHEAD || armed ? mark->fallback : LATR_FALLBACK_MID_UNMAP;
}

/* List the call's pages in @held, so that the client can book them. */
static inline void latr_mark_list_pages(const struct latr_mark *mark, struct latr_held *held)
{
	if (latr_guard(FRAMES))
		latr_gather_copy(held, mark->gather);
	else
		*held = (struct latr_held){};
	held->one_payer = mark->cost.one_payer;
}

/* Make the listed pages the client's. */
static inline void latr_mark_take_pages(const struct latr_mark *mark)
{
	if (latr_guard(FRAMES))
		latr_gather_empty(mark->gather);
}

#endif /* LATR_UNMAP_CLIENT_H */
