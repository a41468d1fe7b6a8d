/*
 * Writes to the probe in a static function that is called WORK, so that two builds can differ in
 * nothing but that name. First it runs its argument, if it has one, as a shell command;
 * but "linger" only makes it stay long enough to be seen.
 */
#include <string.h>
#include <unistd.h>

#include "probe.h"

#ifndef WORK
#define WORK right
#endif

#ifdef LARGE
__asm__(".pushsection .text\n.skip 100000\n.popsection");
#endif

FUNCTION void WORK(void)
{
	TAKE_SAMPLE();
}

FUNCTION void middle(void)
{
	WORK();
	KEEP(0);
}

int main(int argc, char **argv)
{
	map_probe();
	if (argc > 1 && (strcmp(argv[1], "linger") ? system(argv[1]) : usleep(200000)))
		return 1;
	middle();
	return 0;
}
