/* Writes once to each of so many new pages, and prints where they start. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	size_t page = (size_t)getpagesize(), size = page * strtoul(argv[argc - 1], NULL, 10);
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return EXIT_FAILURE;
	madvise(start, size, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < size; offset += page)
		((volatile char *)start)[offset] = 1;
	printf("%p\n", (void *)start);
	return EXIT_SUCCESS;
}
