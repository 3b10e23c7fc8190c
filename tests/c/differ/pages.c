// SPDX-License-Identifier: GPL-2.0
/* The calls that read and write pages, and that give advice about them. */
#include <string.h>

#include "differ.h"

/* A page's contents are one word, so that a write to a freed page settles all of it. */
static long *word_of(const struct range *range, long page)
{
	return (long *)(range->start + page * PAGE);
}

static void read_page(const struct range *range, long page, struct note *contents)
{
	long word = __atomic_load_n(word_of(range, page), __ATOMIC_RELAXED);

	if (range->states[page] == PURGED)
		range->states[page] = PURGED_AND_READ;
	if (range->states[page] != FREED)
		tally(contents, page, word);
}

static void write_page(const struct range *range, long page)
{
	__atomic_store_n(word_of(range, page), (run->step + 1L) << 16 | page, __ATOMIC_RELAXED);
	range->states[page] = ORDINARY;
}

void read_pages(const struct range *range, long stride)
{
	struct note contents = { .name = "contents" };

	for (long page = 0; page < range->pages; page += stride)
		read_page(range, page, &contents);
	note(contents);
	spend(range->pages / stride / 2);
}

void write_pages(const struct range *range, long stride)
{
	for (long page = 0; page < range->pages; page += stride)
		write_page(range, page);
	spend(range->pages / stride / 2);
}

static long pick_stride(void)
{
	long stride = ONE_OF(1, 1, 1, 7, 32);

	describe(", stride %ld", stride);
	return stride;
}

void read_some(void)
{
	struct range range;

	if (!pick_range(&range, PROT_READ))
		return;
	describe_range("read", &range);
	read_pages(&range, pick_stride());
}

void read_all(void)
{
	struct range range;

	if (!pick_region(&range, PROT_READ))
		return;
	describe_range("read", &range);
	read_pages(&range, 1);
}

void write_some(void)
{
	struct range range;

	if (!pick_range(&range, READ_WRITE))
		return;
	describe_range("write", &range);
	write_pages(&range, pick_stride());
}

void update_some(void)
{
	struct note contents = { .name = "contents" };
	struct range range;
	long stride;

	if (!pick_range(&range, READ_WRITE))
		return;
	describe_range("read and write", &range);
	stride = pick_stride();
	for (long page = 0; page < range.pages; page += stride) {
		read_page(&range, page, &contents);
		write_page(&range, page);
	}
	note(contents);
	spend(range.pages / stride);
}

/* Read fresh pages and then write them, until the zeropage feature expects that of the process. */
void warm_up(void)
{
	const long pages = 64;
	char *start = map_or_exit(pages * PAGE, READ_WRITE, ANONYMOUS, -1);

	for (char *byte = start; byte < start + pages * PAGE; byte += PAGE)
		__atomic_store_n(byte, __atomic_load_n(byte, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED);
	weigh_cgroups();
	unmap(start, pages);
}

static bool advise(struct range *range, int protection, int advice, const char *name)
{
	if (!pick_range(range, protection))
		return false;
	describe_range(name, range);
	spend(range->pages / 4);
	return note_result(madvise(range->start, range->bytes, advice));
}

#define ADVISE(range, protection, advice) advise(range, protection, advice, #advice)

void free_lazily(void)
{
	struct range range;

	if (!ADVISE(&range, 0, MADV_FREE))
		return;
	memset(range.states, FREED, range.pages);
	/* Reclaim can have these pages, so the limits need no room for them. */
	if (run->sizing)
		madvise(range.start, range.bytes, MADV_PAGEOUT);
	else if (one_in(2))
		note_lazy_free();
}

void purge(void)
{
	struct range range;

	if (ADVISE(&range, 0, MADV_DONTNEED))
		memset(range.states, PURGED, range.pages);
}

void page_out(void)
{
	struct range range;

	if (ADVISE(&range, 0, MADV_PAGEOUT))
		spend(range.pages);
}

void make_cold(void)
{
	struct range range;

	ADVISE(&range, 0, MADV_COLD);
}

void populate(void)
{
	struct range range;

	if (one_in(2))
		ADVISE(&range, PROT_READ, MADV_POPULATE_READ);
	else
		ADVISE(&range, READ_WRITE, MADV_POPULATE_WRITE);
}
