#include "record/ptrace/ptrace_tracer.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "record/limits.h"

#define SHORTEST_ROUND (4 * NS_PER_MS)

enum {
	SCOUT_REST = 40, /* it rests at least so many times as long as a sweep has taken */
};

/* False once the tracer is ending. */
static bool rest(struct tracer *tracer, uint64_t duration)
{
	struct timespec until = timespec_of(clock_now(CLOCK_MONOTONIC) + duration);

	pthread_mutex_lock(&tracer->lock);
	if (!tracer->is_ending)
		pthread_cond_clockwait(&tracer->changed, &tracer->lock, CLOCK_MONOTONIC, &until);

	bool goes_on = !tracer->is_ending;

	pthread_mutex_unlock(&tracer->lock);
	return goes_on;
}

/* Finds the threads that wake up or are born while the sentries sleep. */
static void *scout(void *argument)
{
	struct tracer *tracer = argument;

	ask_for_prompt_wakeups(); /* as it takes locks that the sentries need */
	for (uint64_t cost = 0;
	     rest(tracer, MAX(MAX(tracer->period, SHORTEST_ROUND), SCOUT_REST * cost));) {
		sentries_reap(tracer);
		births_find_new(tracer);
		cost = clock_now(CLOCK_THREAD_CPUTIME_ID);
		census_sweep(tracer);
		cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - cost;
	}
	return NULL;
}

struct sonde_error *tracer_new(const struct record_options *options, pid_t command,
			       const struct catalog *catalog, struct stack_roots *roots,
			       struct tracer **result)
{
	const struct catalog_event *event = catalog->events.items;
	const struct perf_event_attr *attr = &event->attr;
	struct tracer *tracer = *result = malloc(sizeof *tracer);

	TRY_ALLOC(tracer);
	*tracer = (struct tracer){
		options,
		{ attr, event->ids.items[0], PTHREAD_MUTEX_INITIALIZER },
		roots,
		{ PTHREAD_MUTEX_INITIALIZER },
		command,
		attr->freq ? NS_PER_S / attr->sample_freq : attr->sample_period,
		.is_on = starts_enabled(options),
		.was_ever_off = !starts_enabled(options),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	births_open(tracer);
	/* Or each sample would wake the recorder. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP },
		  NULL);
	/* Yama lets us trace only descendants, which orphans would no longer be. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	errno = pthread_create(&tracer->scout, NULL, scout, tracer);
	tracer->has_scout = !errno;
	return errno ? error_errno("cannot start a thread") : NULL;
}

void tracer_start(struct tracer *tracer)
{
	births_begin(tracer);
}

void tracer_switch(struct tracer *tracer, bool is_on)
{
	__atomic_store_n(&tracer->is_on, is_on, __ATOMIC_RELAXED);
	tracer->was_ever_off |= !is_on;
}

/* We also see the stops of the threads that the sentries hold, and leave those to them. */
static void reap_orphans(const struct tracer *tracer)
{
	for (siginfo_t info = { 0 };
	     waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0 &&
	     info.si_pid && info.si_pid != tracer->command && info.si_code != CLD_TRAPPED;)
		waitpid(info.si_pid, NULL, WNOHANG);
}

void tracer_collect(struct tracer *tracer, struct backlog *backlog)
{
	reap_orphans(tracer);
	journal_collect(&tracer->journal, backlog);
}

void tracer_stop(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	__atomic_store_n(&tracer->is_ending, true, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&tracer->lock);
	pthread_cond_signal(&tracer->changed);
	if (tracer->has_scout)
		pthread_join(tracer->scout, NULL);
	tracer->has_scout = false;
	sentries_stop(tracer);
	prctl(PR_SET_CHILD_SUBREAPER, 0);
}

void tracer_free(struct tracer *tracer)
{
	tracer_stop(tracer);
	births_close(tracer);
	census_close(tracer);
	journal_free(&tracer->journal);
	free(tracer);
}

static uint64_t time_of(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * 1000;
}

/* The accounts lack the tasks that came and went unseen, which the kernel's sum has. */
uint64_t tracer_cpu_time(const struct tracer *tracer)
{
	const struct record_options *options = tracer->options;
	struct rusage children = { 0 };

	if (!tracer->was_ever_off && !options->no_inherit && !options->per_thread)
		getrusage(RUSAGE_CHILDREN, &children);
	return MAX(tracer->counted, time_of(children.ru_utime) + time_of(children.ru_stime));
}

/* Whatever outlives the command has become our child. */
bool tracer_has_survivors(const struct tracer *tracer)
{
	siginfo_t info;

	reap_orphans(tracer);
	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}
