// SPDX-License-Identifier: GPL-2.0
/* latr_page_is_zero() sees every byte of a page, and none of a poisoned one. */
#include <sys/mman.h>

#include "kernel.h"

#define page_address(page)	((void *)(page)->bytes)
#define PageHWPoison(page)	((page)->poisoned)

struct page {
	char *bytes;
	bool poisoned;
};

#include "zeroes/is_zero.h"

int main(void)
{
	struct page page = { mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) };

	for (size_t i = 0; i < PAGE_SIZE; i++) {
		CHECK(latr_page_is_zero(&page));
		page.bytes[i] = 1;
		CHECK(!latr_page_is_zero(&page));
		page.bytes[i] = 0;
	}
	/* A read now faults, as one of bad memory would. */
	page.poisoned = true;
	CHECK(!mprotect(page.bytes, PAGE_SIZE, PROT_NONE) && !latr_page_is_zero(&page));
}
