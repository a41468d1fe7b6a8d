/* Takes one page fault in fault_with_known_registers(), with a secret on its stack. x86-64 only. */
#include <stddef.h>
#include <sys/mman.h>

void fault_with_known_registers(char *page);

/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes to it */
__attribute__((noinline)) void fault_with_known_registers(char *page)
{
	__asm__ volatile("movb $1, (%0)"
			 :
			 : "D"(page), "a"(0x1111L), "b"(0x2222L), "c"(-1L), "d"(0L)
			 : "memory");
}

int main(void)
{
	volatile char secret[4096];
	char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < sizeof secret; i++)
		secret[i] = "SECRET"[i % 6];
	fault_with_known_registers(page);
	return secret[0] != 'S';
}
