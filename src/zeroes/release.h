/* SPDX-License-Identifier: GPL-2.0 */
/* The releases that retained.c asks for. */
#ifndef LATR_ZEROES_RELEASE_H
#define LATR_ZEROES_RELEASE_H

#include "zeroes/table.h"

void latr_release_for_room(struct latr_retained *table, struct latr_zeroes *own);
void latr_release_by_age(struct work_struct *work);

#endif /* LATR_ZEROES_RELEASE_H */
