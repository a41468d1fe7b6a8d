#include "record/members.h"

/* The machine is ahead of the sink by up to a batch, but a sample has the space of its own time. */
static const struct space *space_of(const struct pipeline *pipeline, const struct item *item)
{
	const struct process *process =
		table_pointer(&pipeline->machine.processes, (uint32_t)item->sample.pid);
	const struct batch *batch = pipeline->filling;
	const struct pending *pending = (const void *)item;

	_Static_assert(offsetof(struct pending, item) == 0,
		       "an item leads to its place in a batch");
	if (is_sample(item) && pending >= batch->all.items &&
	    pending < batch->all.items + batch->all.count)
		return pending->spaces.user;
	return process ? process->space : NULL;
}

/* To a reader the process starts now, and the notes of its JIT code must say the same. */
static struct sonde_error *move_birth(struct jit *jit, pid_t pid, uint64_t time)
{
	struct table_slot *birth = table_find(&jit->births, (uint32_t)pid);
	struct jit_run *run = jit_run_at(jit, pid, time);

	if (birth)
		birth->number = MAX(birth->number, time);
	if (!run)
		return NULL;
	TRY(jit_need_files(jit, run)); /* while it has the true time, by which they are judged */
	run->since = time;
	return NULL;
}

static struct sonde_error *add_task(struct members *members, struct pipeline *pipeline,
				    const struct item *item,
				    const struct introduction *introduction)
{
	pid_t pid = item->sample.pid, tid = item->sample.tid;
	struct table_slot *process = table_insert(&members->processes, (uint32_t)pid);
	struct table_slot *thread = table_insert(&members->threads, (uint32_t)tid);
	char name[COMM_SIZE];

	TRY_ALLOC(process && thread);
	if (!process->number) {
		process->number = ++members->introductions;
		thread_name(&pipeline->machine, pid, name);
		introduce_process(introduction, pid, pid == tid ? item->comm : name,
				  space_of(pipeline, item));
		TRY(move_birth(&pipeline->jit, pid, item->sample.time));
	}
	if (thread->number != process->number && tid != pid)
		introduce_thread(introduction, pid, tid, item->comm);
	thread->number = process->number;
	return NULL;
}

static bool is_member(const struct members *members, pid_t pid)
{
	return table_find(&members->processes, (uint32_t)pid);
}

/* The parent may have left the cgroup. So a child must show itself too, unless it has JIT code. */
static struct sonde_error *on_fork(struct members *members, const struct pipeline *pipeline,
				   const struct item *item, bool *is_admitted)
{
	struct task_record task;

	TRY(task_decode(item->record, &task));
	table_remove(&members->threads, (uint32_t)task.tid);
	*is_admitted = is_member(members, task.parent_pid);
	if (task.pid == task.parent_pid)
		return NULL;
	table_remove(&members->processes, (uint32_t)task.pid);
	*is_admitted &= jit_run_at(&pipeline->jit, task.pid, item->sample.time) != NULL;
	if (!*is_admitted)
		return NULL;

	struct table_slot *process = table_insert(&members->processes, (uint32_t)task.pid);

	TRY_ALLOC(process);
	process->number = ++members->introductions;
	return NULL;
}

struct sonde_error *members_admit(struct members *members, struct pipeline *pipeline,
				  const struct item *item, const struct introduction *introduction,
				  bool *is_admitted)
{
	const struct perf_event_header *record = item->record;
	pid_t pid = item->sample.pid;

	*is_admitted = true;
	switch (record->type) {
	case PERF_RECORD_FORK:
		return on_fork(members, pipeline, item, is_admitted);
	case PERF_RECORD_COMM:
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			table_remove(&members->processes, (uint32_t)pid);
		*is_admitted = is_member(members, pid);
		return NULL;
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_EXIT:
		*is_admitted = is_member(members, pid);
		return NULL;
	case PERF_RECORD_SAMPLE:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return pid > 0 ? add_task(members, pipeline, item, introduction) : NULL;
	default:
		return NULL;
	}
}

static void keep_those_in(struct table *tasks, const struct table *known)
{
	/* A removal can move another task into the slot. */
	table_each(slot, tasks)
		while (slot->key != TABLE_FREE && !table_find(known, slot->key))
			table_remove(tasks, slot->key);
}

void members_tidy(struct members *members, const struct machine *machine)
{
	keep_those_in(&members->processes, &machine->processes);
	keep_those_in(&members->threads, &machine->threads);
}

void members_free(struct members *members)
{
	table_free(&members->processes);
	table_free(&members->threads);
}
