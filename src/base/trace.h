/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM latr

#if !defined(LATR_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define LATR_TRACE_H

#include <linux/tracepoint.h>

#include "base/stats.h"

TRACE_EVENT(latr_publish,
	TP_PROTO(u64 seq, unsigned long start, unsigned long end, unsigned int bytes,
		 unsigned int targets),
	TP_ARGS(seq, start, end, bytes, targets),
	TP_STRUCT__entry(
		__field(u64, seq)
		__field(unsigned long, start)
		__field(unsigned long, end)
		__field(unsigned int, bytes)
		__field(unsigned int, targets)
	),
	TP_fast_assign(
		__entry->seq = seq;
		__entry->start = start;
		__entry->end = end;
		__entry->bytes = bytes;
		__entry->targets = targets;
	),
	TP_printk("seq=%llu range=%lx-%lx bytes=%u targets=%u", __entry->seq,
		  __entry->start, __entry->end, __entry->bytes, __entry->targets)
);

DECLARE_EVENT_CLASS(latr_ring_progress,
	TP_PROTO(int ring, u64 below),
	TP_ARGS(ring, below),
	TP_STRUCT__entry(
		__field(int, ring)
		__field(u64, below)
	),
	TP_fast_assign(
		__entry->ring = ring;
		__entry->below = below;
	),
	TP_printk("ring=%d below=%llu", __entry->ring, __entry->below)
);

DEFINE_EVENT(latr_ring_progress, latr_sweep,
	TP_PROTO(int ring, u64 below),
	TP_ARGS(ring, below)
);

DEFINE_EVENT(latr_ring_progress, latr_retire,
	TP_PROTO(int ring, u64 below),
	TP_ARGS(ring, below)
);

/* The same arguments as the kernel's mm_page_free, whose place it takes. */
TRACE_EVENT(latr_keep,
	TP_PROTO(struct page *page, unsigned int order),
	TP_ARGS(page, order),
	TP_STRUCT__entry(
		__field(unsigned long, pfn)
	),
	TP_fast_assign(
		__entry->pfn = page_to_pfn(page);
	),
	TP_printk("pfn=%#lx", __entry->pfn)
);

DECLARE_EVENT_CLASS(latr_reason,
	TP_PROTO(enum latr_stat reason),
	TP_ARGS(reason),
	TP_STRUCT__entry(
		__field(int, reason)
		__array(char, name, 32)
	),
	TP_fast_assign(
		__entry->reason = reason;
		strscpy_pad(__entry->name, latr_stat_names[reason], sizeof(__entry->name));
	),
	TP_printk("reason=%s", __entry->name)
);

DEFINE_EVENT(latr_reason, latr_force,
	TP_PROTO(enum latr_stat reason),
	TP_ARGS(reason)
);

DEFINE_EVENT(latr_reason, latr_fallback,
	TP_PROTO(enum latr_stat reason),
	TP_ARGS(reason)
);

#endif /* LATR_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH base
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
