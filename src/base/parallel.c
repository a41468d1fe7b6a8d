#include "base/parallel.h"

#include <sched.h>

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
	size_t index, number = (size_t)(member - team->members);

	while (!member->error &&
	       (index = __atomic_fetch_add(&team->next, 1, __ATOMIC_RELAXED)) < team->count)
		member->error = team->task(team->context, index, number);
	return NULL;
}

void team_start(struct team *team, size_t count, size_t threads, parallel_task *task, void *context)
{
	*team = (struct team){ task, context, count };
	/* If a thread cannot be had, the others do its share. */
	for (; team->helpers + 1 < MIN(threads, MAX_THREADS); team->helpers++) {
		struct member *member = &team->members[team->helpers + 1];

		member->team = team;
		if (pthread_create(&member->thread, NULL, take_tasks, member))
			break;
	}
}

struct sonde_error *team_finish(struct team *team)
{
	team->members->team = team;
	take_tasks(team->members);

	struct sonde_error *error = team->members->error;

	for (size_t i = 1; i <= team->helpers; i++) {
		pthread_join(team->members[i].thread, NULL);
		error = error_first(error, team->members[i].error);
	}
	*team = (struct team){ 0 };
	return error;
}

struct sonde_error *parallel_for(size_t count, size_t threads, parallel_task *task, void *context)
{
	struct team team;

	team_start(&team, count, MIN(threads, count), task, context);
	return team_finish(&team);
}
