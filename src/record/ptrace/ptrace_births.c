/* Finds new tasks, by trying each id that the kernel has given out. */
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "record/ptrace/ptrace_tracer.h"

enum {
	EXPECTED_FDS = 4095,
};

#define SOONEST_RETRY (NS_PER_MS / 4)
#define LONGEST_BIRTH (200 * NS_PER_MS)

/* 0 if the kernel does not tell. Both files end in it. */
static pid_t read_last_id(const struct births *births)
{
	char text[128] = "";

	if (pread(births->last_id_fd, text, sizeof text - 1, 0) <= 0)
		return 0;
	return (pid_t)strtol(strrchr(text, ' ') ?: text, NULL, 10);
}

void births_open(struct tracer *tracer)
{
	struct births *births = &tracer->births;
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	births->most_fds = (int)MIN(limit.rlim_cur / 2, INT_MAX);
	births->most_ids = (pid_t)file_read_number(AT_FDCWD, "/proc/sys/kernel/pid_max", 32768);
	births->last_id_fd = open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
	if (births->last_id_fd < 0)
		births->last_id_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);

	/* Once there are threads, each growth of the table of descriptors takes milliseconds. */
	int far = fcntl(births->last_id_fd, F_DUPFD_CLOEXEC, MIN(births->most_fds, EXPECTED_FDS));

	close_descriptor(&far);
}

void births_close(struct tracer *tracer)
{
	vec_free(&tracer->births.pending);
	close_descriptor(&tracer->births.last_id_fd);
}

void births_begin(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->births.lock);
	census_consider(tracer, tracer->command);
	tracer->births.last_id = tracer->command;
	tracer->births.has_begun = true;
	pthread_mutex_unlock(&tracer->births.lock);
}

bool births_is_pending(const struct births *births, pid_t id)
{
	vec_each(entry, &births->pending)
		if (entry->id == id)
			return true;
	return false;
}

static void try_pending(struct tracer *tracer, uint64_t now)
{
	struct births *births = &tracer->births;
	size_t kept = 0;

	vec_each(entry, &births->pending) {
		uint64_t age = now - entry->since;

		if (now >= entry->next_try) {
			if (census_consider(tracer, entry->id) || age > LONGEST_BIRTH)
				continue;
			entry->next_try = now + MAX(3 * age, SOONEST_RETRY);
		}
		births->pending.items[kept++] = *entry;
	}
	births->pending.count = kept;
}

static bool is_known(struct tracer *tracer, const struct table *table, pid_t id)
{
	pthread_mutex_lock(&tracer->lock);

	bool is_there = table_find(table, (uint32_t)id);

	pthread_mutex_unlock(&tracer->lock);
	return is_there;
}

/* For a kernel that keeps its last id to itself, as emulations do. They have few processes. */
static void search_all(struct tracer *tracer)
{
	AUTO_VEC task_list processes = { 0 }, threads = { 0 };

	sonde_error_free(list_processes(&processes));
	vec_each(pid, &processes) {
		if (is_known(tracer, &tracer->processes, *pid))
			sonde_error_free(list_threads(*pid, &threads));
		else if (*pid > tracer->command)
			census_consider(tracer, *pid);
	}
	vec_each(tid, &threads)
		if (!is_known(tracer, &tracer->threads, *tid))
			census_consider(tracer, *tid);
}

void births_find_new(struct tracer *tracer)
{
	struct births *births = &tracer->births;

	if (tracer->options->no_inherit || tracer->options->per_thread ||
	    pthread_mutex_trylock(&births->lock))
		return;

	uint64_t now = clock_now(CLOCK_MONOTONIC);
	pid_t last = read_last_id(births);

	births->most_ids = MAX(births->most_ids, last + 1);
	while (births->has_begun && last > 0 && births->last_id != last) {
		births->last_id = (births->last_id + 1) % births->most_ids;
		if (!vec_push(&births->pending, (struct pending_id){ births->last_id, now, now }))
			break;
	}
	try_pending(tracer, now);
	if (births->has_begun && last <= 0)
		search_all(tracer);
	pthread_mutex_unlock(&births->lock);
}
