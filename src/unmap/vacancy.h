/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Whether the addresses just below steering's last answer are free of mappings.
 *
 * A wrong yes would put a new mapping over a live one. So the lookup is saved
 * in one case only: all of the last answer was unmapped again, and no backstop
 * has seen a mapping start below it. The kernel's own counts must agree: as many
 * pages are mapped as before, and where it counts the writers of the mmap lock,
 * there were none but those two calls.
 */
#ifndef LATR_VACANCY_H
#define LATR_VACANCY_H

#include "compat/compat.h"
#include "base/guards.h"

/**
 * struct latr_vacancy - what steering knew at its last answer, under the mmap write lock
 * @start: from here to the end of that answer there was no mapping
 * @answer: its first address, or 0
 * @pages: the size of all mappings
 * @writers: see latr_mmap_writers()
 * @time: in jiffies, so that @writers cannot have wrapped around
 *
 * An unmap may also forget it under the read lock to which it has downgraded.
 */
struct latr_vacancy {
	unsigned long start, answer;
	unsigned long pages, time;
	unsigned int writers;
};

bool latr_vacancy_look(struct latr_vacancy *vacancy, unsigned long start, unsigned long top);

/*
 * Whether @start up to @top is free, and not next to a stack. @top may be below
 * that of the last call only if a munmap() has taken all between; else forget first.
 */
static __always_inline bool latr_vacant(struct latr_vacancy *vacancy, unsigned long start,
					unsigned long top)
{
	const struct mm_struct *mm = current->mm;
	unsigned int writers = latr_mmap_writers(mm);
	bool known = top <= vacancy->answer && writers == vacancy->writers + 2 * LATR_MMAP_WRITER &&
		     mm->total_vm == vacancy->pages && !time_after(jiffies, vacancy->time);

	if (!latr_guard(VACANCY))
		known = vacancy->answer;
	if (!(known && start >= vacancy->start) && !latr_vacancy_look(vacancy, start, top)) {
		vacancy->answer = 0;
		return false;
	}
	vacancy->answer = start;
	vacancy->pages = mm->total_vm;
	vacancy->writers = writers;
	vacancy->time = jiffies;
	return true;
}

static inline void latr_vacancy_forget(struct latr_vacancy *vacancy)
{
	vacancy->answer = 0;
}

/*
 * A mapping is about to begin at @start. The backstops report only while there is
 * a quarantine, which is enough: after an empty one, steering starts afresh.
 */
static inline void latr_vacancy_note_mapping(struct latr_vacancy *vacancy, unsigned long start)
{
	if (unlikely(start < vacancy->answer) && latr_guard(VACANCY_WATCH))
		latr_vacancy_forget(vacancy);
}

#endif /* LATR_VACANCY_H */
