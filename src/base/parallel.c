#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

struct team {
	parallel_task *task;
	void *context;
	size_t count, next;
};

struct member {
	struct team *team;
	size_t number;
	struct sonde_error *error;
	pthread_t thread;
};

size_t usable_threads(void)
{
	cpu_set_t set;

	if (sched_getaffinity(0, sizeof set, &set))
		return MAX_THREADS; /* there are more CPUs than the set can hold */
	return MIN((size_t)CPU_COUNT(&set), MAX_THREADS);
}

static void *take_tasks(void *argument)
{
	struct member *member = argument;
	struct team *team = member->team;
	size_t index;

	while (!member->error &&
	       (index = __atomic_fetch_add(&team->next, 1, __ATOMIC_RELAXED)) < team->count)
		member->error = team->task(team->context, index, member->number);
	return NULL;
}

struct sonde_error *parallel_for(size_t count, size_t threads, parallel_task *task, void *context)
{
	struct team team = { task, context, count };
	struct member members[MAX_THREADS] = { { &team } };
	size_t started = 1;

	/* If a thread cannot be had, the others do its share. */
	for (; started < MIN(MIN(threads, count), MAX_THREADS); started++) {
		members[started] = (struct member){ &team, started };
		if (pthread_create(&members[started].thread, NULL, take_tasks, &members[started]))
			break;
	}
	take_tasks(members);

	struct sonde_error *error = members[0].error;

	for (size_t i = 1; i < started; i++) {
		pthread_join(members[i].thread, NULL);
		error = error_first(error, members[i].error);
	}
	return error;
}
