#include "record/targets.h"

void targets_free(struct targets *targets)
{
	vec_free(&targets->processes);
	vec_free(&targets->threads);
	vec_free(&targets->cgroups);
}

bool is_among_tasks(pid_t id, const task_list *tasks)
{
	vec_each(task, tasks)
		if (*task == id)
			return true;
	return false;
}

static struct sonde_error *add(target_list *list, enum sonde_target_kind kind, pid_t id)
{
	TRY_ALLOC(vec_push(list, (struct sonde_target){ sizeof(struct sonde_target), kind, id }));
	return NULL;
}

static struct sonde_error *add_tasks(const struct targets *targets, target_list *list)
{
	AUTO_VEC task_list processes = { 0 }, threads = { 0 };

	vec_each(id, &targets->processes) {
		pid_t process = process_of_thread(*id);

		if (!is_among_tasks(process, &processes))
			TRY(add(list, SONDE_TARGET_PROCESS, *id));
		TRY_ALLOC(vec_push(&processes, process));
	}
	vec_each(id, &targets->threads) {
		if (!is_among_tasks(*id, &threads) &&
		    !is_among_tasks(process_of_thread(*id), &processes))
			TRY(add(list, SONDE_TARGET_THREAD, *id));
		TRY_ALLOC(vec_push(&threads, *id));
	}
	return NULL;
}

struct sonde_error *targets_list(const struct targets *targets, pid_t command, target_list *list)
{
	if (targets_tasks(targets))
		return add_tasks(targets, list);
	return targets_cpus(targets) ? add(list, SONDE_TARGET_CPUS, 0)
				     : add(list, SONDE_TARGET_THREAD, command);
}
