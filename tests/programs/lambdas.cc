// Two inlined lambdas, which gcc gives one name. The first takes 3 samples, and the second 1.
#include "probe.h"

// A watchpoint reports the instruction after the write.
#define SAMPLE_INSIDE() \
	TAKE_SAMPLE();  \
	__asm__ volatile("nop")

FUNCTION void first()
{
	auto step = [] { SAMPLE_INSIDE(); };

	step();
	step();
	step();
}

FUNCTION void second()
{
	[] { SAMPLE_INSIDE(); }();
	KEEP(1);
}

int main()
{
	map_probe();
	first();
	second();
}
