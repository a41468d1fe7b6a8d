/* Works in `early` until it gets SIGUSR1, and in `late` from then on. It prints its pid first. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "probe.h"

static volatile sig_atomic_t has_turned;

static void turn(int number)
{
	has_turned = number;
}

FUNCTION void early(void)
{
	while (!has_turned)
		continue;
}

FUNCTION void late(void)
{
	while (has_turned)
		continue;
}

int main(void)
{
	signal(SIGUSR1, turn);
	alarm(60);
	printf("%d\n", getpid());
	fflush(stdout);
	early();
	late();
	return 0;
}
