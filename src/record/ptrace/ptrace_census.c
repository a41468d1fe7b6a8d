/* Which threads belong to the command, and which of them are worth a look at each tick. */
#include "base/clock.h"
#include "record/ptrace/ptrace_tracer.h"

enum {
	FEW_THREADS = 16,
	/* Looks in a row that find no new CPU time, before a thread counts as dormant. */
	PATIENCE_WITH_FEW = 128,
	PATIENCE_WITH_MANY = 8,
};

static void free_thread(struct traced_thread *thread)
{
	thread_files_close(&thread->files, 0);
	free(thread);
}

static void free_process(struct traced_process *process)
{
	known_maps_free(&process->maps);
	free(process);
}

void census_close(struct tracer *tracer)
{
	table_each(slot, &tracer->threads)
		free_thread(slot->pointer);
	table_each(slot, &tracer->processes)
		free_process(slot->pointer);
	table_free(&tracer->threads);
	table_free(&tracer->processes);
	vec_free(&tracer->active);
}

static void set_active(struct tracer *tracer, struct traced_thread *thread, bool is_active)
{
	thread_list *active = &tracer->active;

	if (is_active == thread->is_active || (is_active && !vec_push(active, thread)))
		return;
	thread->is_active = is_active;
	thread->process->active_threads += is_active ? 1 : -1;
	if (is_active)
		return;
	thread_files_close(&thread->files, FILE_STAT);
	vec_each(member, active)
		if (*member == thread)
			*member = active->items[--active->count];
}

static void count_inspector(struct tracer *tracer, const struct traced_process *child, int change)
{
	struct traced_process *parent = table_pointer(&tracer->processes, (uint32_t)child->parent);

	if (child->is_inspector && parent)
		__atomic_add_fetch(&parent->inspectors, change, __ATOMIC_RELAXED);
}

static struct traced_process *add_process(struct tracer *tracer, const struct traced_thread *leader)
{
	pid_t pid = leader->status.pid;
	struct traced_process *process = calloc(1, sizeof *process);
	struct table_slot *slot = process ? table_insert(&tracer->processes, (uint32_t)pid) : NULL;

	if (!slot) {
		free(process);
		return NULL;
	}
	process->maps = (struct known_maps){ pid, PTHREAD_MUTEX_INITIALIZER };
	process->parent = leader->status.parent;
	process->is_inspector = leader->stat.exit_signal == 0;
	clock_getcpuclockid(pid, &process->clock);
	count_inspector(tracer, process, 1);
	return slot->pointer = process;
}

/* Orphans become our children, as we are their subreaper. */
static bool is_of_command(const struct tracer *tracer, const struct thread_status *status)
{
	return table_find(&tracer->processes, (uint32_t)status->pid) ||
	       table_find(&tracer->processes, (uint32_t)status->parent) ||
	       status->parent == getpid();
}

static pid_t creator_of(const struct traced_thread *thread)
{
	return thread->files.tid == thread->status.pid ? thread->status.parent : thread->status.pid;
}

static struct traced_thread *add_thread(struct tracer *tracer, const struct traced_thread *found)
{
	pid_t tid = found->files.tid, pid = found->status.pid;

	if (!is_of_command(tracer, &found->status) || table_find(&tracer->threads, (uint32_t)tid) ||
	    !table_reserve(&tracer->threads, tracer->threads.count + 1))
		return NULL;

	AUTO_FREE struct traced_thread *thread = malloc(sizeof *thread);
	pid_t parent = creator_of(found);

	if (!thread)
		return NULL;
	*thread = *found;
	thread->process =
		table_pointer(&tracer->processes, (uint32_t)pid) ?: add_process(tracer, found);
	if (!thread->process)
		return NULL;
	thread->process->threads++;
	if (tid != tracer->command)
		journal_put_task(&tracer->journal, PERF_RECORD_FORK,
				 (struct task_record){ pid, parent, tid, parent });
	return table_insert(&tracer->threads, (uint32_t)tid)->pointer = TAKE(thread);
}

bool census_consider(struct tracer *tracer, pid_t id)
{
	struct traced_thread found = { .is_claimed = true,
				       .files = thread_files_of(id, tracer->births.most_fds) };
	struct traced_thread *thread = NULL;
	bool exists = thread_read_status(&found.files, &found.status);

	if (exists && thread_read_stat(&found.files, &found.stat)) {
		pthread_mutex_lock(&tracer->lock);
		thread = add_thread(tracer, &found);
		pthread_mutex_unlock(&tracer->lock);
	}
	if (!thread) {
		thread_files_close(&found.files, 0);
		return exists && !births_is_pending(&tracer->births, creator_of(&found));
	}
	if (id == tracer->command)
		known_maps_follow_exec(&thread->process->maps, &tracer->journal, id, &thread->stat);
	census_release(tracer, thread);
	return true;
}

bool census_account(struct tracer *tracer, struct traced_thread *thread)
{
	uint64_t before = thread->cpu_time;

	thread->is_gone |= !thread_read_cpu_time(&thread->files, &thread->cpu_time);

	/* It goes back if another thread has taken this one's id, by an exec. */
	uint64_t spent = thread->cpu_time - MIN(before, thread->cpu_time);

	thread->idle_looks = thread->cpu_time != before ? 0 : thread->idle_looks + 1;
	__atomic_add_fetch(&thread->process->explained, spent, __ATOMIC_RELAXED);
	if (__atomic_load_n(&tracer->is_on, __ATOMIC_RELAXED)) {
		thread->owed += (int64_t)spent;
		__atomic_add_fetch(&tracer->counted, spent, __ATOMIC_RELAXED);
	}
	return !thread->idle_looks;
}

static void forget(struct tracer *tracer, struct traced_thread *thread)
{
	struct traced_process *process = thread->process;
	pid_t pid = process->maps.pid, tid = thread->files.tid;

	journal_put_task(&tracer->journal, PERF_RECORD_EXIT,
			 (struct task_record){ pid, process->parent, tid, process->parent });
	table_remove(&tracer->threads, (uint32_t)tid);
	free_thread(thread);
	if (--process->threads)
		return;
	count_inspector(tracer, process, -1);
	table_remove(&tracer->processes, (uint32_t)pid);
	free_process(process);
}

/* A leader's id lives on while its process does, and a thread that execs takes it over. */
static bool is_over(const struct traced_thread *thread)
{
	struct timespec time;

	return thread->is_gone &&
	       (thread->files.tid != thread->process->maps.pid || thread->process->is_inspector ||
		clock_gettime(thread->process->clock, &time) != 0);
}

void census_release(struct tracer *tracer, struct traced_thread *thread)
{
	bool has_ended = is_over(thread);

	pthread_mutex_lock(&tracer->lock);

	unsigned patience =
		tracer->active.count <= FEW_THREADS ? PATIENCE_WITH_FEW : PATIENCE_WITH_MANY;

	/* One that waits for a CPU has not gone to sleep. */
	set_active(tracer, thread,
		   !has_ended && (thread->idle_looks < patience || thread->stat.state == 'R'));
	thread->is_claimed = thread->is_gone = false;
	thread->cpu = thread->stat.cpu;
	if (thread->is_active)
		sentry_wake(tracer, thread->cpu);
	else
		thread->idle_looks = PATIENCE_WITH_FEW;
	if (has_ended)
		forget(tracer, thread);
	pthread_mutex_unlock(&tracer->lock);
}

/* The accounts of active threads lag by a tick or two. */
static bool has_unexplained_time(const struct tracer *tracer, struct traced_process *process)
{
	uint64_t time = clock_now(process->clock);
	uint64_t explained = __atomic_load_n(&process->explained, __ATOMIC_RELAXED);

	if (time && time <= explained + 2 * tracer->period * process->active_threads)
		return false;
	process->last_time = time;
	return true;
}

static void claim_dormant(struct tracer *tracer, thread_list *dormant)
{
	bool has_any = false;

	table_each(slot, &tracer->processes) {
		struct traced_process *process = slot->pointer;

		process->needs_sweep = process->active_threads < process->threads &&
				       has_unexplained_time(tracer, process);
		has_any |= process->needs_sweep;
	}
	if (!has_any)
		return;
	table_each(slot, &tracer->threads) {
		struct traced_thread *thread = slot->pointer;

		if (thread->process->needs_sweep && !thread->is_active && !thread->is_claimed)
			thread->is_claimed = vec_push(dormant, thread);
	}
}

/* What is still unexplained was spent by threads that have ended. */
static void write_off(struct tracer *tracer)
{
	table_each(slot, &tracer->processes) {
		struct traced_process *process = slot->pointer;

		if (process->needs_sweep &&
		    __atomic_load_n(&process->explained, __ATOMIC_RELAXED) < process->last_time)
			__atomic_store_n(&process->explained, process->last_time, __ATOMIC_RELAXED);
	}
}

void census_sweep(struct tracer *tracer)
{
	AUTO_VEC thread_list dormant = { 0 };

	pthread_mutex_lock(&tracer->lock);
	claim_dormant(tracer, &dormant);
	pthread_mutex_unlock(&tracer->lock);
	vec_each(member, &dormant) {
		struct traced_thread *thread = *member;

		if (census_account(tracer, thread))
			thread->is_gone = !thread_read_stat(&thread->files, &thread->stat);
		census_release(tracer, thread);
	}
	pthread_mutex_lock(&tracer->lock);
	write_off(tracer);
	pthread_mutex_unlock(&tracer->lock);
}
