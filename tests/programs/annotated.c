/* Spends its time on one division, which is inlined into a loop. It takes a number of rounds. */
#include <stdio.h>
#include <stdlib.h>

#include "annotated.h"

unsigned long spin(unsigned long rounds, unsigned long by);
void complain(unsigned long value);

__attribute__((noinline, cold)) void complain(unsigned long value)
{
	printf("%lu\n", value);
}

__attribute__((noinline)) unsigned long spin(unsigned long rounds, unsigned long by)
{
	unsigned long value = 1;

	for (unsigned long i = 0; i < rounds; i++)
		value = divide(value, by); /* the call */
	if (value == by) {
		complain(value);
		abort();
	}
	return value;
}

int main(int argc, char **argv)
{
	return !spin(strtoul(argv[1], NULL, 10), (unsigned long)argc + 1);
}
