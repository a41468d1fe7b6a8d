/* Two functions, each of which faults in as many pages as its argument says. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef INLINE
#define PLACED inline __attribute__((always_inline))
#else
#define PLACED __attribute__((noinline))
#endif

namespace
{
PLACED void first(volatile char *page, long count, long size)
{
	for (long i = 0; i < count; i++)
		page[i * size] = 1;
}
} // namespace

static __attribute__((noinline)) void second(volatile char *page, long count, long size)
{
	for (long i = 0; i < count; i++)
		page[i * size] = 2;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	long size = sysconf(_SC_PAGESIZE), one = atol(argv[1]), other = atol(argv[2]);
	size_t length = (size_t)((one + other) * size);
	char *pages = (char *)mmap(NULL, length, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return 1;
	madvise(pages, length, MADV_NOHUGEPAGE);
	first(pages, one, size);
	second(pages + one * size, other, size);
	return 0;
}
