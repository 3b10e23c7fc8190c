// SPDX-License-Identifier: GPL-2.0
/* The list of unmap clients. client.h says what one is. */
#include "base/latr.h"

#include <linux/delay.h>

#include "unmap/client.h"

LIST_HEAD(latr_unmap_clients);
unsigned int latr_flagging_clients;

void latr_unmap_client_add(struct latr_unmap_client *client)
{
	WRITE_ONCE(latr_flagging_clients, latr_flagging_clients + !!client->flags_for);
	if (client->flags_for)
		list_add_rcu(&client->node, &latr_unmap_clients);
	else
		list_add_tail_rcu(&client->node, &latr_unmap_clients);
}

static bool any_marked(const struct latr_unmap_client *client)
{
	struct latr_mm *record;
	bool marked = false;

	rcu_read_lock();
	latr_for_each_record(record) {
		/* Pairs with the end of finish_unmap(), whose state is then visible. */
		bool deferring = smp_load_acquire(&record->deferring);
		struct latr_unmaps *unmaps = latr_share_of(record, &latr_unmaps_kind);

		marked |= deferring && unmaps && READ_ONCE(unmaps->mark.client) == client;
	}
	rcu_read_unlock();
	return marked;
}

/* On return @client has finished its last munmap(), and can drain what it holds for good. */
void latr_unmap_client_remove(struct latr_unmap_client *client)
{
	might_sleep();
	list_del_rcu(&client->node);
	WRITE_ONCE(latr_flagging_clients, latr_flagging_clients - !!client->flags_for);
	synchronize_rcu();
	while (any_marked(client))
		msleep(20);
}
