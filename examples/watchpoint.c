/*
 * watchpoint: catches each write to a variable with a SIGTRAP, in the very thread that wrote.
 *
 *     cc watchpoint.c $(pkg-config --cflags --libs sonde)
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <sonde/sampler.h>

enum {
	THREADS = 3,
	WRITES = 5,
};

static volatile long watched;
static _Thread_local volatile sig_atomic_t traps;

static void check(struct sonde_error *error)
{
	if (error) {
		fprintf(stderr, "watchpoint: %s\n", sonde_error_message(error));
		exit(EXIT_FAILURE);
	}
}

static void on_sigtrap(int number, siginfo_t *info, void *context)
{
	struct sonde_trap trap;

	(void)number, (void)context;
	if (sonde_trap_decode(info, &trap) && trap.address == (uintptr_t)&watched)
		traps++;
}

static void *write_watched(void *caught)
{
	for (int i = 0; i < WRITES; i++)
		watched = i;
	*(int *)caught = traps;
	return NULL;
}

int main(void)
{
	struct sonde_sampler_options options = {
		.size = sizeof options,
		.flags = SONDE_INHERIT,
		.delivery = SONDE_BY_TRAP,
	};
	struct sigaction action = { .sa_sigaction = on_sigtrap, .sa_flags = SA_SIGINFO };
	struct sonde_sampler *sampler;
	struct sonde_events *events;
	pthread_t threads[THREADS];
	int caught[THREADS], total = 0;
	char event[64];

	sigaction(SIGTRAP, &action, NULL);
	snprintf(event, sizeof event, "mem:%p/%zu:w:u", (void *)&watched, sizeof watched);
	check(sonde_events_new(&events));
	check(sonde_events_add(events, event));
	check(sonde_sampler_new(events, &options, &sampler));
	sonde_events_free(events);
	check(sonde_sampler_attach(sampler, NULL)); /* this thread, and those that it starts */
	sonde_sampler_enable(sampler);
	for (int i = 0; i < THREADS; i++) {
		if (pthread_create(&threads[i], NULL, write_watched, &caught[i])) {
			fputs("watchpoint: cannot start a thread\n", stderr);
			exit(EXIT_FAILURE);
		}
	}
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		total += caught[i];
	}
	sonde_sampler_close(sampler, NULL, NULL, NULL);
	printf("writes=%d traps=%d\n", THREADS * WRITES, total);
	return 0;
}
