/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_MIGRATE_H
#define LATR_MIGRATE_H

#include <linux/list.h>

bool latr_migrate_parks(int reason);
void latr_migrate_park(struct list_head *folios);

#endif /* LATR_MIGRATE_H */
