/* SPDX-License-Identifier: GPL-2.0 */
/*
 * As much of the kernel as the module's pure structures use, for one thread in user space.
 * A unit test includes this and then the file under test. The guard that $WITHOUT names is off.
 */
#ifndef UNIT_KERNEL_H
#define UNIT_KERNEL_H

#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LATR_H
#define latr_guard(name)	strcmp(getenv("WITHOUT") ?: "", #name)

#define latr_assert(condition)	CHECK((condition) || *(getenv("WITHOUT") ?: ""))

#define u16		uint16_t
#define u32		uint32_t
#define u64		uint64_t
#define s64		int64_t
#define atomic_t	int
#define atomic64_t	int64_t

#define noinline
#define __read_mostly
#define __aligned(bytes)	__attribute__((aligned(bytes)))
#define likely(condition)	(condition)
#define unlikely		likely
#define data_race		READ_ONCE
#define READ_ONCE(value)	(value)
#define WRITE_ONCE(place, value) ((place) = (value))
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define min(a, b)		((a) < (b) ? (a) : (b))
#define max(a, b)		((a) > (b) ? (a) : (b))
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define clamp(value, low, high)	min(max(value, low), high)
#define clamp_t(type, value, low, high) clamp((type)(value), (type)(low), (type)(high))
#define order_base_2(n)		(64 - __builtin_clzl((n) - 1))
#define hash_64(value, bits)	((value) * 0x9e3779b97f4a7c15UL >> (64 - (bits)))
#define hash_long		hash_64

#define cpu_relax()			((void)0)
#define smp_rmb				cpu_relax
#define smp_load_acquire		atomic_read
#define smp_store_release		set
#define set(place, value)		(*(place) = (value))
#define atomic_read(place)		(*(place))
#define atomic_inc(place)		(++*(place))
#define atomic_dec(place)		(--*(place))
#define atomic64_read			atomic_read
#define atomic64_read_acquire		atomic_read
#define cmpxchg				__sync_val_compare_and_swap
#define try_cmpxchg(place, old, new)	__atomic_compare_exchange_n(place, old, new, false, 0, 0)
#define atomic64_try_cmpxchg		try_cmpxchg

#define PAGE_SIZE			4096UL
#define NSEC_PER_MSEC			1000000L
#define NSEC_PER_SEC			1000000000L

#define num_possible_cpus()		1
#define kvcalloc(nr, size, ...)		calloc(nr, size)
#define kvfree				free

struct folio {
	void *mapping;
	unsigned long index, pfn;
};

#define folio_pfn(folio)	((folio)->pfn)

#define CHECK(condition)	((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static inline unsigned long below(unsigned long limit)
{
	return random() % limit;
}

#endif /* UNIT_KERNEL_H */
