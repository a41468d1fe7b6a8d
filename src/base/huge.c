#include "base/huge.h"

#include <sys/mman.h>

enum {
	HUGE_PAGE = MiB(2),
};

void *huge_malloc(size_t size)
{
	void *block;

	if (size < HUGE_PAGE)
		return malloc(size);
	if (posix_memalign(&block, HUGE_PAGE, size))
		return NULL;
	madvise(block, size, MADV_HUGEPAGE);
	return block;
}

void *huge_calloc(size_t size)
{
	void *block = huge_malloc(size);

	return block ? memset(block, 0, size) : NULL;
}
