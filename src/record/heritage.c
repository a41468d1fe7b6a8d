#include "record/heritage.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

static const int signal_numbers[] = { SIGCHLD, SIGPIPE, SIGXFSZ };
static const int resources[] = { RLIMIT_NOFILE, RLIMIT_MEMLOCK };

/* It belongs to the whole process, as does what it describes. */
static struct {
	sigset_t mask;
	struct sigaction actions[ARRAY_SIZE(signal_numbers)];
	struct rlimit limits[ARRAY_SIZE(resources)];
} heritage;

static void restore(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
		setrlimit(resources[i], &heritage.limits[i]);
	for (size_t i = 0; i < ARRAY_SIZE(signal_numbers); i++)
		sigaction(signal_numbers[i], &heritage.actions[i], NULL);
	sigprocmask(SIG_SETMASK, &heritage.mask, NULL);
}

struct sonde_error *heritage_preserve(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
		getrlimit(resources[i], &heritage.limits[i]);
	for (size_t i = 0; i < ARRAY_SIZE(signal_numbers); i++)
		sigaction(signal_numbers[i], NULL, &heritage.actions[i]);
	sigprocmask(SIG_SETMASK, NULL, &heritage.mask);
	return pthread_atfork(NULL, NULL, restore) ? error_no_memory() : NULL;
}
