/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_DRAIN_H
#define LATR_DRAIN_H

bool latr_holding_paused(void);
void latr_pause_holding(void);
void latr_resume_holding(void);
void latr_lru_add_drain_all(void);
int latr_drains_start(void);
void latr_drains_stop(void);

extern struct latr_symbol *const latr_drain_symbols[], *const latr_drain_file_symbols[];

#endif /* LATR_DRAIN_H */
