/* Page faults under calls that are certain to be inlined. Comments name the lines of the calls. */
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))

volatile int sink = 1;
static volatile char untouched[1 << 20];

__attribute__((noinline)) void landmark(void)
{
	untouched[1 << 18] = 1; /* landmark */
}

__attribute__((noinline, cold)) void rare_landmark(void)
{
	untouched[1 << 19] = 1; /* rare_landmark */
}

INLINED void inner(int n)
{
	landmark(); /* inner */
	if (n == 1) {
		rare_landmark(); /* inner rarely */
		sink = 0;
	}
}

INLINED void middle(int n)
{
	for (int i = 0; i < sink; i++)
		inner(n + i); /* middle */
}

#define TIMES_8(statement) \
	statement statement statement statement statement statement statement statement

/* The linker may discard it. It is so long that, moved to address 0, it covers all the rest. */
void never_called(void)
{
	TIMES_8(TIMES_8(TIMES_8(sink = sink * 3 + (sink >> 1);)))
	middle(1);
}

__attribute__((noinline)) void outer(int n)
{
	middle(n); /* outer */
	sink = 2;
}

int main(int argc, char **argv)
{
	outer(argc); /* main */
	return argv[0] ? EXIT_SUCCESS : EXIT_FAILURE;
}
