/* outer > middle > inner > a callback. Built apart from its callers, so with flags of its own. */
#include "calls.h"

#include <alloca.h>

#include "probe.h"

/* Has locals on the stack. */
NOINLINE void inner(callback *last)
{
	char locals[200];

	KEEP(locals);
	last();
	KEEP(locals);
}

/* Saves registers. */
NOINLINE void middle(callback *last, long first, long second)
{
	inner(last);
	KEEP(first);
	KEEP(second);
}

NOINLINE void outer(callback *last)
{
	middle(last, 1, 2);
	KEEP(0);
}

/* GCC can describe this frame only with DWARF expressions. */
NOINLINE void realigned(callback *last, size_t size)
{
	_Alignas(128) char aligned[128];
	char *variable = alloca(size);

	KEEP(aligned);
	KEEP(variable);
	outer(last);
	KEEP(aligned);
}
