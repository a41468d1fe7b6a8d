/* Spins for a second under a frame whose large buffer is never written. */
#include <time.h>

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

void spin(void);
void hold_buffer(void);

__attribute__((noinline)) void spin(void)
{
	while (clock() < CLOCKS_PER_SEC)
		for (int i = 0; i < 1000000; i++)
			KEEP(i);
}

__attribute__((noinline)) void hold_buffer(void)
{
	char buffer[40000];

	spin();
	KEEP(buffer);
}

int main(void)
{
	hold_buffer();
	return 0;
}
