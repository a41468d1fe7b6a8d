/* Calls one function of the C library twice: the first call binds it, the second finds it bound. */
#include <string.h>

#include "probe.h"

FUNCTION void caller(const char *text)
{
	for (int i = 0; i < 2; i++)
		KEEP(strlen(text));
}

int main(int argc, char **argv)
{
	touch_stack();
	caller(argv[argc - 1]);
	return 0;
}
