/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_RELEASE_FIRST_H
#define LATR_RELEASE_FIRST_H

extern struct latr_symbol *const latr_release_first_symbols[];

#endif /* LATR_RELEASE_FIRST_H */
