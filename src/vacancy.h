/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Whether the addresses just below steering's last answer are free of mappings.
 *
 * A wrong yes would put a new mapping over a live one. So the lookup is saved
 * in one case only: all of the last answer was unmapped again, the kernel's own
 * count shows no writer of the mmap lock but those two calls, and as many pages
 * are mapped as before. The first call has then mapped nothing but the answer.
 */
#ifndef LATR_VACANCY_H
#define LATR_VACANCY_H

#include "compat/compat.h"
#include "guards.h"

/**
 * struct latr_vacancy - what steering knew at its last answer, under the mmap write lock
 * @start: from here to the end of that answer there was no mapping
 * @answer: its first address, or 0
 * @pages: the size of all mappings
 * @writers: see latr_mmap_writers()
 * @time: in jiffies, so that @writers cannot have wrapped around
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

#endif /* LATR_VACANCY_H */
