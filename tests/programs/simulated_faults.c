/* 256 faults at one load, among bytes that a decoder takes for valid A64 on any architecture. */
#include <sys/mman.h>

#define PADDING ".rept 8\n nop\n .endr"

__attribute__((noinline)) void read_page(const volatile char *page)
{
	__asm__ volatile(PADDING ::: "memory");
	(void)*page;
	__asm__ volatile(PADDING ::: "memory");
}

int main(void)
{
	char *page = mmap(0, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < 256; i++) {
		madvise(page, 1, MADV_DONTNEED);
		read_page(page);
	}
	return 0;
}
