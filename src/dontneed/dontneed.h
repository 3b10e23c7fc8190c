/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LATR_DONTNEED_H
#define LATR_DONTNEED_H

extern unsigned int latr_dontneed_max_kb;

#endif /* LATR_DONTNEED_H */
