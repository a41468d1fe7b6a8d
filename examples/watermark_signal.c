/*
 * watermark_signal: a SIGIO for the context switches of a child that sleeps 20 times. They are not
 * samples, so only a watermark can announce them, which kernels before 6.10 do not signal.
 *
 *     cc watermark_signal.c $(pkg-config --cflags --libs sonde)
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sonde/sampler.h>

enum {
	SLEEPS = 20,
};

static struct sonde_sampler *sampler;
static volatile sig_atomic_t signals, records;

static void check(struct sonde_error *error)
{
	if (error) {
		fprintf(stderr, "watermark_signal: %s\n", sonde_error_message(error));
		exit(EXIT_FAILURE);
	}
}

static bool count_switch(void *context, const struct sonde_record *record)
{
	(void)context;
	records += record->header->type == PERF_RECORD_SWITCH;
	return true;
}

static void on_sigio(int number)
{
	(void)number;
	signals++;
	sonde_sampler_drain(sampler, count_switch, NULL);
}

static void run_child(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL); /* or a failure would leave it stopped for ever */
	raise(SIGSTOP);
	for (int i = 0; i < SLEEPS; i++)
		usleep(10000);
	_exit(0);
}

int main(void)
{
	struct sonde_sampler_options options = {
		.size = sizeof options,
		.flags = SONDE_RING_PER_THREAD | SONDE_TRACK_SWITCHES,
		.wakeup_bytes = 1,
		.delivery = SONDE_BY_SIGNAL,
	};
	struct sigaction action = { .sa_handler = on_sigio, .sa_flags = SA_RESTART };
	struct sonde_events *events;

	sigaction(SIGIO, &action, NULL);
	check(sonde_events_new(&events));
	check(sonde_events_add(events, "dummy:u"));
	check(sonde_sampler_new(events, &options, &sampler));
	sonde_events_free(events);

	struct sonde_target child = { .size = sizeof child, .id = fork() };

	if (child.id == 0)
		run_child();
	waitpid(child.id, NULL, WUNTRACED);
	check(sonde_sampler_attach(sampler, &child));
	sonde_sampler_enable(sampler);
	kill(child.id, SIGCONT);
	waitpid(child.id, NULL, 0);
	signal(SIGIO, SIG_IGN); /* the handler must not meet a closed sampler */
	sonde_sampler_close(sampler, count_switch, NULL, NULL);
	printf("signals=%d records=%d\n", signals, records);
	return 0;
}
