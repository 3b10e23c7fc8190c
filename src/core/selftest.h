/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_SELFTEST_H
#define LATR_SELFTEST_H

int latr_selftest_munmap(void);
int latr_selftest_dontneed(void);

extern struct latr_symbol *const latr_selftest_symbols[];

#endif /* LATR_SELFTEST_H */
