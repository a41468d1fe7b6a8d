/*
 * wake_every N: an epoll loop that is woken at every Nth of a child's 1,000 page faults.
 *
 *     cc wake_every.c $(pkg-config --cflags --libs sonde)
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sonde/sampler.h>

enum {
	FAULTS = 1000,
	PAUSE_US = 500,
};

static void check(struct sonde_error *error)
{
	if (error) {
		fprintf(stderr, "wake_every: %s\n", sonde_error_message(error));
		exit(EXIT_FAILURE);
	}
}

static void fault(volatile char *page, int times)
{
	for (int i = 0; i < times; i++) {
		madvise((void *)page, 1, MADV_DONTNEED);
		*page = 1;
		usleep(PAUSE_US);
	}
}

/* It stops before and after the faults that count, so that starting and exiting add none. */
static void run_child(void)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	prctl(PR_SET_PDEATHSIG, SIGKILL); /* or a failure would leave it stopped for ever */
	for (int times = 1;; times = FAULTS) {
		fault(page, times);
		raise(SIGSTOP);
	}
}

static bool ignore(void *context, const struct sonde_record *record)
{
	(void)context, (void)record;
	return true;
}

int main(int argc, char **argv)
{
	long every = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	struct sonde_sampler_options options = {
		.size = sizeof options,
		.flags = SONDE_RING_PER_THREAD,
		.period = 1,
		.wakeup_samples = (uint32_t)every,
	};
	struct sonde_sampler_totals totals = { .size = sizeof totals };
	struct sonde_sampler *sampler;
	struct sonde_events *events;
	unsigned wakeups = 0, reasons;

	if (every < 1 || every > INT32_MAX) {
		fputs("usage: wake_every N\n", stderr);
		return 2;
	}
	check(sonde_events_new(&events));
	check(sonde_events_add(events, "page-faults:u"));
	check(sonde_sampler_new(events, &options, &sampler));
	sonde_events_free(events);

	struct sonde_target child = { .size = sizeof child, .id = fork() };
	struct epoll_event ready = { .events = EPOLLIN };
	int loop = epoll_create1(0);

	if (child.id == 0)
		run_child();
	waitpid(child.id, NULL, WUNTRACED);
	check(sonde_sampler_attach(sampler, &child));
	epoll_ctl(loop, EPOLL_CTL_ADD, sonde_sampler_fd(sampler), &ready);
	sonde_sampler_enable(sampler);
	kill(child.id, SIGCONT);
	for (bool is_done = false; !is_done;) {
		is_done = waitpid(child.id, NULL, WUNTRACED | WNOHANG) != 0;
		if (epoll_wait(loop, &ready, 1, is_done ? 0 : 50) < 1)
			continue;
		check(sonde_sampler_wait(sampler, 0, &reasons));
		if (reasons) {
			wakeups++;
			sonde_sampler_drain(sampler, ignore, NULL);
		}
	}
	sonde_sampler_close(sampler, ignore, NULL, &totals);
	kill(child.id, SIGKILL);
	waitpid(child.id, NULL, 0);
	printf("wakeups=%u samples=%llu lost=%llu\n", wakeups, (unsigned long long)totals.delivered,
	       (unsigned long long)totals.lost);
	return 0;
}
