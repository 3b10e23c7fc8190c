/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_RECYCLE_BIN_H
#define LATR_RECYCLE_BIN_H

#include <linux/types.h>

struct address_space;
struct latr_mm;
struct seq_file;

int latr_bins_init(void);
void latr_bins_exit(void);

bool latr_bin_is_busy(void);
void latr_bin_add(struct latr_mm *record);
void latr_bin_give_way(unsigned long bytes);
void latr_bin_show(struct seq_file *out, int cpu);

unsigned long latr_bins_drain(bool wait);
void latr_bins_leave(struct latr_mm *record);
bool latr_bins_may_hold(const struct address_space *mapping);
void latr_bins_drop_file(const struct address_space *mapping);

#endif /* LATR_RECYCLE_BIN_H */
