/* SPDX-License-Identifier: GPL-2.0 */
/* The part that every feature needs. */
#ifndef LATR_CORE_H
#define LATR_CORE_H

#include "core/part.h"

extern struct latr_part latr_core_part;

#endif /* LATR_CORE_H */
