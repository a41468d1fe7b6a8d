/* Takes a known number of page faults on each of a few paths, some inlined and some recursive. */
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#define CALLED __attribute__((noipa))
#define INLINED static inline __attribute__((always_inline))

static volatile char *next;
static volatile int calls; /* counted after each, so that none is a tail call */
static size_t page;

CALLED static void touch(int pages)
{
	for (int i = 0; i < pages; i++, next += page)
		*next = 1;
}

CALLED static void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	touch(50);
	calls++;
}

INLINED void inlined(void)
{
	touch(300);
	calls++;
}

CALLED static void heavy(void)
{
	inlined();
	recurse(3);
	calls++;
}

CALLED static void light(void)
{
	touch(100);
	calls++;
}

int main(void)
{
	page = (size_t)getpagesize();

	void *pages = mmap(NULL, 600 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return 1;
	madvise(pages, 600 * page, MADV_NOHUGEPAGE);
	next = pages;
	heavy();
	light();
	return 0;
}
