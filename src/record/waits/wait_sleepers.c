#include "record/waits/wait_sleepers.h"

#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "kernel/cgroup.h"
#include "kernel/tasks.h"

/* A wait that is younger would most likely end while its stack is being read. */
#define YOUNGEST_WAIT (NS_PER_MS / 10)
/* How much of a tick may go to waits that began since the last one, and how much to older ones. */
#define TIME_FOR_YOUNG (WAIT_TICK / 20)
#define TIME_FOR_OLD WAIT_TICK
#define SWEEP_INTERVAL (2 * NS_PER_S)

enum {
	UNKNOWN_REGISTER = 1, /* no address, and not the 0 that ends a stack */
	PATH_SIZE = 64,
};

void sleepers_free(struct sleepers *sleepers)
{
	table_each(slot, &sleepers->by_tid)
		free(slot->pointer);
	table_free(&sleepers->by_tid);
	vec_free(&sleepers->due);
}

struct sleeper *sleepers_get(struct sleepers *sleepers, pid_t pid, pid_t tid)
{
	struct sleeper *sleeper = table_pointer(&sleepers->by_tid, (uint32_t)tid);

	if (!sleeper) {
		AUTO_FREE struct sleeper *new = calloc(1, sizeof *new);
		struct table_slot *slot =
			new ? table_insert(&sleepers->by_tid, (uint32_t)tid) : NULL;

		if (!slot)
			return NULL;
		sleeper = slot->pointer = TAKE(new);
	}
	sleeper->pid = pid;
	sleeper->tid = tid;
	return sleeper;
}

void sleepers_forget(struct sleepers *sleepers, pid_t tid)
{
	free(table_pointer(&sleepers->by_tid, (uint32_t)tid));
	table_remove(&sleepers->by_tid, (uint32_t)tid);
}

static struct sonde_error *add_thread(struct sleepers *sleepers, pid_t pid, pid_t tid)
{
	TRY_ALLOC(!has_own_waits(pid, tid, getpid()) || sleepers_get(sleepers, pid, tid));
	return NULL;
}

static struct sonde_error *add_process(struct sleepers *sleepers, pid_t pid)
{
	AUTO_VEC task_list threads = { 0 };

	TRY(list_threads(pid, &threads));
	vec_each(tid, &threads)
		TRY(add_thread(sleepers, pid, *tid));
	return NULL;
}

static struct sonde_error *add_everything(struct sleepers *sleepers)
{
	AUTO_VEC task_list processes = { 0 };

	TRY(list_processes(&processes));
	vec_each(pid, &processes)
		TRY(add_process(sleepers, *pid));
	return NULL;
}

/* The threads of the groups below it become known when they first run. */
struct sonde_error *sleepers_add_cgroup(struct sleepers *sleepers, const char *name)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_CLOSE int folder = -1;

	TRY(cgroup_open(name, &folder));
	TRY(file_read(folder,
		      faccessat(folder, "cgroup.threads", F_OK, 0) ? "tasks" : "cgroup.threads",
		      &text));
	put_char(&text, '\0');
	TRY(buffer_check(&text));
	for (char *next = text.data; strchr(next, '\n'); next++) {
		pid_t tid = (pid_t)strtol(next, &next, 10);

		TRY(add_thread(sleepers, process_of_thread(tid), tid));
	}
	return NULL;
}

struct sonde_error *sleepers_add_target(struct sleepers *sleepers,
					const struct sonde_target *target)
{
	switch (target->kind) {
	case SONDE_TARGET_THREAD:
		return add_thread(sleepers, process_of_thread(target->id), target->id);
	case SONDE_TARGET_PROCESS:
		return add_process(sleepers, target->id);
	default:
		return add_everything(sleepers);
	}
}

static struct sonde_sample sample_of(const struct sleeper *sleeper, uint64_t time)
{
	return (struct sonde_sample){
		.time = time, .pid = sleeper->pid, .tid = sleeper->tid, .cpu = sleeper->cpu
	};
}

static const char *proc_path(const struct sleeper *sleeper, const char *name, char path[PATH_SIZE])
{
	snprintf(path, PATH_SIZE, "/proc/%d/task/%d/%s", sleeper->pid, sleeper->tid, name);
	return path;
}

void sleepers_take_census(struct sleepers *sleepers, uint64_t now)
{
	table_each(slot, &sleepers->by_tid) {
		struct sleeper *sleeper = slot->pointer;
		struct thread_stat stat;
		char path[PATH_SIZE];

		sleeper->ran_at = sleeper->read_at = sleeper->blocked_at = 0;
		if (!thread_stat_read(AT_FDCWD, proc_path(sleeper, "stat", path), &stat) ||
		    thread_stat_is_dead(&stat))
			continue;
		sleeper->ran_at = now - 1;
		sleeper->blocked_at = stat.state == 'R' ? 0 : now;
		sleeper->read_at = stat.is_kernel_thread ? now : 0; /* it has no user stack */
		news_put(sleepers->news, stat.state == 'R' ? NEWS_WAS_RUNNABLE : NEWS_WAS_BLOCKED,
			 sample_of(sleeper, now));
	}
}

/* Unless the line is "running", it ends in these two. A thread of the kernel has neither. */
static bool parse_registers(char *line, uint64_t *sp, uint64_t *pc)
{
	char *space = strrchr(line, ' ');

	if (!space)
		return false;
	*pc = strtoull(space, NULL, 16);
	*space = '\0';
	*sp = strtoull(strrchr(line, ' ') ?: "", NULL, 16);
	return *sp && *pc;
}

static void read_stack(struct sleepers *sleepers, struct sleeper *sleeper, uint64_t now)
{
	const struct perf_event_attr *attr = &sleepers->news->attr;
	const struct arch *arch = sleepers->arch;
	uint64_t values[64], *value = values, sp, pc;
	char path[PATH_SIZE], line[256] = "";

	if (!file_read_line(AT_FDCWD, proc_path(sleeper, "syscall", path), line, sizeof line))
		sleepers->was_refused |= errno == EPERM || errno == EACCES;
	if (!equal(line, "running")) /* as it also is for a moment after its switch */
		sleeper->read_at = sleeper->blocked_at;
	if (!parse_registers(line, &sp, &pc))
		return;
	for (uint64_t left = attr->sample_regs_user; left; left &= left - 1) {
		int number = __builtin_ctzll(left);

		*value++ = number == arch->sampled_sp	? sp
			   : number == arch->sampled_pc ? pc
							: UNKNOWN_REGISTER;
	}

	size_t size = thread_read_memory(
		sleeper->tid, sp, sleepers->stack,
		stack_roots_trim(sleepers->roots, sleeper->tid, sp, attr->sample_stack_user));
	struct sonde_sample sample = sample_of(sleeper, clock_now(attr->clockid));

	sample.ip = pc;
	sample.period = now;
	sample.user_registers = (struct sonde_registers){ PERF_SAMPLE_REGS_ABI_64, values };
	sample.stack = (struct sonde_bytes){ sleepers->stack, size };
	news_put_stack(sleepers->news, PERF_RECORD_MISC_USER | MISC_STACK_OF_SLEEPER, sample);
}

static bool lacks_stack(const struct sleeper *sleeper, uint64_t now)
{
	return sleeper->blocked_at > sleeper->ran_at && sleeper->read_at <= sleeper->ran_at &&
	       sleeper->blocked_at + YOUNGEST_WAIT < now;
}

static int compare_age(const void *a, const void *b)
{
	return compare_u64((*(struct sleeper *const *)a)->blocked_at,
			   (*(struct sleeper *const *)b)->blocked_at);
}

void sleepers_read_stacks(struct sleepers *sleepers, uint64_t began, bool young_too)
{
	if (!sleepers->arch)
		return;
	sleepers->due.count = 0;
	table_each(slot, &sleepers->by_tid)
		if (lacks_stack(slot->pointer, began) && !vec_push(&sleepers->due, slot->pointer))
			break;
	vec_sort(&sleepers->due, compare_age);
	vec_each(due, &sleepers->due) {
		struct sleeper *sleeper = *due;
		uint64_t now = clock_now(sleepers->news->attr.clockid);
		bool is_old = sleeper->blocked_at + WAIT_TICK < began;

		if (!(is_old || young_too) ||
		    now - began > (is_old ? TIME_FOR_OLD : TIME_FOR_YOUNG))
			break;
		read_stack(sleepers, sleeper, now);
	}
}

void sleepers_sweep(struct sleepers *sleepers, uint64_t now)
{
	if (now - sleepers->swept_at < SWEEP_INTERVAL)
		return;
	sleepers->swept_at = now;
	sleepers->due.count = 0;
	table_each(slot, &sleepers->by_tid) {
		const struct sleeper *sleeper = slot->pointer;

		if (tgkill(sleeper->pid, sleeper->tid, 0) && errno == ESRCH &&
		    !vec_push(&sleepers->due, slot->pointer))
			break;
	}
	vec_each(gone, &sleepers->due) {
		news_put(sleepers->news, NEWS_IS_GONE,
			 sample_of(*gone, clock_now(sleepers->news->attr.clockid)));
		sleepers_forget(sleepers, (*gone)->tid);
	}
}
