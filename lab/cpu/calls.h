/* SPDX-License-Identifier: GPL-2.0 */
/* A guest talks to the lab's CPU through these leaves of CPUID. */
#ifndef LAB_CPU_CALLS_H
#define LAB_CPU_CALLS_H

/* The kernel has freed 2^ECX frames, from frame number EBX. */
#define LEAF_FREED	0x4f000001
/* Report now what would otherwise be reported when its entry leaves the TLB. */
#define LEAF_AUDIT	0x4f000002
/* EAX gets the low half of count EBX of CPU ECX, and EDX the high half. */
#define LEAF_COUNT	0x4f000003

/* Of user addresses: walks that found a page, page faults, and flushes of a whole PCID that had pages. */
enum count { MISSES, FAULTS, FULL_FLUSHES, NR_COUNTS };

#endif /* LAB_CPU_CALLS_H */
