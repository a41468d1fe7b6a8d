/* Inlined into annotated.c, from a file of its own. */
#pragma once

static inline unsigned long divide(unsigned long value, unsigned long by)
{
	return (value | 1UL << 62) / by; /* the hot line */
}
