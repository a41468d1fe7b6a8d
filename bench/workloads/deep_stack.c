/* Spins under a stack that only just fits in the kernel's largest copy of one. */
#include <stdint.h>

enum {
	STACK_BYTES = 63000,
	SPINS = 1000000000,
};

static volatile unsigned counter;

__attribute__((noinline)) static void spin(void)
{
	for (unsigned i = 0; i < SPINS; i++)
		counter ^= i;
}

__attribute__((noinline)) static void descend(uintptr_t top)
{
	volatile char frame[200];

	frame[0] = 1;
	if (top - (uintptr_t)frame < STACK_BYTES)
		descend(top);
	else
		spin();
	counter += frame[0]; /* rules out a tail call */
}

int main(void)
{
	descend((uintptr_t)__builtin_frame_address(0));
	return 0;
}
