#include "record/stack_holes.h"

#include <sys/uio.h>

enum {
	SMALLEST_PAGE = KiB(4),
	MOST_PAGES = RECORD_MAX_SIZE / SMALLEST_PAGE + 2,
};

void fill_stack_hole(const struct item *item)
{
	struct iovec pages[MOST_PAGES];
	char bytes[MOST_PAGES];
	size_t count = 0;

	for (uint64_t at = item->end.hole_start;
	     at / SMALLEST_PAGE <= item->end.hole_end / SMALLEST_PAGE && count < MOST_PAGES;
	     at += SMALLEST_PAGE)
		pages[count++] = (struct iovec){ (void *)(uintptr_t)at, 1 };
	process_vm_readv(item->sample.tid, &(struct iovec){ bytes, count }, 1, pages, count, 0);
}
