/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks and notifiers that call for a drain. */
#ifndef LATR_DRAIN_TRIGGERS_H
#define LATR_DRAIN_TRIGGERS_H

#include "compat/hooks/hook.h"

/**
 * struct latr_move_client - a part that wants to see the folios that are about to migrate
 * @wants: a filter on the reason for the migration
 * @before: gets the list of isolated folios
 * @after: gets those of them that have stayed
 *
 * A function can have only one hook, and latr_moves_part has that of migrate_pages(). A client
 * lists that part among its needs.
 */
struct latr_move_client {
	bool (*wants)(int reason);
	void (*before)(struct list_head *folios);
	void (*after)(struct list_head *folios);
};

extern struct latr_part latr_moves_part;

void latr_moves_set_client(const struct latr_move_client *client);

int latr_machine_events_watch(void);
void latr_machine_events_unwatch(void);

extern struct latr_symbol *const latr_exit_symbols[];
extern struct latr_symbol *const latr_file_symbols[], *const latr_frame_symbols[];

#endif /* LATR_DRAIN_TRIGGERS_H */
