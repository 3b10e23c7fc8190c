/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this folder contribute to latr_unmap_part. */
#ifndef LATR_UNMAP_PIECES_H
#define LATR_UNMAP_PIECES_H

#include "core/selftest.h"

extern struct latr_symbol *const latr_mark_symbols[], *const latr_backstop_symbols[];
extern struct latr_symbol *const latr_steering_symbols[], *const latr_gap_symbols[];
extern struct latr_symbol *const latr_spare_symbols[], *const latr_unmap_check_symbols[];
extern struct latr_symbol *const latr_barrier_symbols[];
extern struct latr_counter latr_steered, latr_tables_reused;
extern const struct latr_check latr_unmap_checks[], latr_unmap_layout_checks[];

#endif /* LATR_UNMAP_PIECES_H */
