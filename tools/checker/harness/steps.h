/* SPDX-License-Identifier: GPL-2.0 */
/* Steps that checks in several files take. */
#ifndef CHECKER_STEPS_H
#define CHECKER_STEPS_H

#include "harness/harness.h"

/* For @shows. An unmap was deferred, and a mapping over it flushed. */
#define BACKSTOP	"munmap_deferred forced_backstop"
/* Pages were parked, in their batch or ahead of it, and reclaim could not wait for the sweeps. */
#define FORCED_PROOF	"parking_deferred forced_drain"
#define ZEROED		"dontneed_zeroed"
#define RELEASED	ZEROED " dontneed_released"
#define WATCHED		ZEROED " fallback_watched"
#define GIVEN		"zeropage_given"
#define RETURNED	GIVEN " zeropage_returned"
#define CLEANED		"writeback_cleaned"
#define REFILLED	"refilled"
#define PREFAULTED	"prefault_mapped"
#define RECYCLED	"recycle_deferred"

/* What map_retained() purges in one call. */
#define RETAINED_SIZE	(64 * PAGE)
/* What park_ahead_for_sure() maps. */
#define COLD_PAGES	96
#define COLD_SIZE	(COLD_PAGES * PAGE)
/* Less than one batch of reclaim's, and a file for reclaim to take before it comes to ours. */
#define BATCH_SIZE	(24 * PAGE)
#define DECOY_SIZE	(64 * PAGE)
/* What map_prefaulted() maps. One stray fault halves the 63 pages that latr maps ahead, and this still fits. */
#define AHEAD_SIZE	(32 * PAGE)
/* What recycle() maps. No tick ends its window, so few rounds are enough. */
#define VIEW_SIZE	(16 * PAGE)
#define VIEW_ROUNDS	5

/* munmap */
void hold_file_pages(int file, size_t length);
void check_drops_held_page(void (*drop)(int file));
void defer_another(void);
void check_unmap_faults_at_once(char *memory, size_t length);
void check_sweep_of_a_few_pages(void);

/* dontneed, zeropage and protnone */
void zero_another(void);
void check_reads_zeroes(char *start, size_t length);
char *map_retained(char *address, size_t length);
char *map_retained_from_rss(char *address, long *with_pages);
void purge_another(void);
char *map_purged(void);
void check_written_zeroes_stay(int handler);
char *map_read(size_t length);
void close_and_purge(char *memory, size_t length);

/* refill and prefault */
char *map_small(char *address, size_t length);
char *map_refilled(size_t length);
char *map_prefaulted(void);

/* writeback */
void peer_write_each_page(char *memory, size_t length, char value);

/* reclaim */
void enter_own_cgroup(void);
void reclaim_a_batch(void);
void unmap_parked(char *memory);
char *park_ahead_for_sure(void);
char *take_freed_frames(void);

/* recycle */
int new_file(size_t length, char value);
int pages_holding(char *start, int value);
long all_old(void *start);
char *map_opted_in(char *address, size_t length, int protection, int flags, int file);
char *map_view(char *address, size_t length, int file);
char *recycle(char *address, int file);

#endif /* CHECKER_STEPS_H */
