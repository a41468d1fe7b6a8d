#include "pipeline/trace/trace_history.h"

#include <sys/mman.h>

static void free_eras(struct table *eras)
{
	table_each(slot, eras) {
		era_list *list = slot->pointer;

		if (!list)
			continue;
		vec_each(era, list)
			space_release(era->space);
		vec_free(list);
		free(list);
	}
	table_free(eras);
}

void history_free(struct history *history)
{
	free_eras(&history->threads);
	free_eras(&history->processes);
}

static struct era *last_era(const struct table *eras, int32_t id)
{
	era_list *list = table_pointer(eras, (uint32_t)id);

	return list && list->count ? &list->items[list->count - 1] : NULL;
}

/* It replaces one that has no end. */
static struct sonde_error *save(struct table *eras, int32_t id, struct era era)
{
	struct table_slot *slot = table_insert(eras, (uint32_t)id);

	TRY_ALLOC(slot && (slot->pointer || (slot->pointer = calloc(1, sizeof(era_list)))));

	era_list *list = slot->pointer;

	if (list->count && list->items[list->count - 1].end == UINT64_MAX)
		space_release(list->items[--list->count].space);
	TRY_ALLOC(vec_push(list, era));
	space_share(era.space);
	return NULL;
}

static struct sonde_error *save_process(struct history *history, const struct process *process,
					uint64_t end)
{
	return process ? save(&history->processes, process->pid,
			      (struct era){ end, process->space })
		       : NULL;
}

static struct sonde_error *save_thread(struct history *history, int32_t tid,
				       const struct thread *thread, uint64_t end)
{
	if (!thread)
		return NULL;

	struct era era = { end, .pid = thread->process->pid };

	memcpy(era.comm, thread->comm, sizeof era.comm);
	return save(&history->threads, tid, era);
}

static const struct thread *thread_of(const struct machine *machine, int32_t tid)
{
	return table_pointer(&machine->threads, (uint32_t)tid);
}

static const struct process *process_of(const struct machine *machine, int32_t pid)
{
	return table_pointer(&machine->processes, (uint32_t)pid);
}

/* Not if it maps the same again, as mprotect does, nor if the old code cannot be read anyway. */
static bool replaces_code(const struct mmap_record *mmap, const struct map *old)
{
	const struct module *module = old->module;
	bool is_same = mmap->protection & PROT_EXEC && equal(mmap->path, module->path) &&
		       mmap->file.inode == module->id.inode &&
		       build_id_equal(&mmap->file.build_id, &module->id.build_id) &&
		       mmap->start - mmap->offset == old->start - old->offset;

	return !is_same &&
	       (module->kind != MODULE_ANONYMOUS || mmap->file.inode || mmap->file.build_id.size);
}

static struct sonde_error *on_mmap(struct history *history, const struct machine *machine,
				   const struct perf_event_header *record, uint64_t moment)
{
	struct mmap_record mmap;

	TRY(mmap_decode(record, &mmap));

	const struct process *process = mmap.in_kernel ? NULL : process_of(machine, mmap.pid);
	const struct space *space = process ? process->space : NULL;

	for (const struct map *old = space_find(space, mmap.start) ?: space_next(space, mmap.start);
	     old && old->start < mmap_end(&mmap);
	     old = space_next(space, MAX(old->start, mmap.start)))
		if (replaces_code(&mmap, old))
			return save_process(history, process, moment);
	return NULL;
}

static struct sonde_error *on_comm(struct history *history, const struct machine *machine,
				   const struct perf_event_header *record, uint64_t moment)
{
	struct comm_record comm;

	TRY(comm_decode(record, &comm));
	TRY(save_thread(history, comm.tid, thread_of(machine, comm.tid), moment));
	return comm.is_exec ? save_process(history, process_of(machine, comm.pid), moment) : NULL;
}

static void end_last_era(const struct table *eras, int32_t id, uint64_t moment)
{
	struct era *last = last_era(eras, id);

	if (last && last->end == UINT64_MAX)
		last->end = moment;
}

/* A task runs on after its EXIT, so its era ends only once its id is used again. */
static struct sonde_error *on_task(struct history *history, const struct machine *machine,
				   const struct perf_event_header *record, uint64_t moment)
{
	struct task_record task;

	TRY(task_decode(record, &task));
	if (record->type == PERF_RECORD_EXIT) {
		TRY(save_thread(history, task.tid, thread_of(machine, task.tid), UINT64_MAX));
		return save_process(history, process_of(machine, task.pid), UINT64_MAX);
	}
	end_last_era(&history->threads, task.tid, moment);
	if (task.pid != task.parent_pid)
		end_last_era(&history->processes, task.pid, moment);
	return NULL;
}

struct sonde_error *history_follow(struct history *history, const struct machine *machine,
				   const struct perf_event_header *record, uint64_t moment)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return on_mmap(history, machine, record, moment);
	case PERF_RECORD_COMM:
		return on_comm(history, machine, record, moment);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return on_task(history, machine, record, moment);
	default:
		return NULL;
	}
}

static void leave_open(const struct table *eras)
{
	table_each(slot, eras)
		last_era(eras, (int32_t)slot->key)->end = UINT64_MAX;
}

struct sonde_error *history_finish(struct history *history, const struct machine *machine)
{
	table_each(slot, &machine->threads)
		TRY(save_thread(history, (int32_t)slot->key, slot->pointer, UINT64_MAX));
	table_each(slot, &machine->processes)
		TRY(save_process(history, slot->pointer, UINT64_MAX));
	leave_open(&history->threads);
	leave_open(&history->processes);
	return NULL;
}

const struct era *era_at(const struct table *eras, int32_t id, uint64_t moment)
{
	const era_list *list = table_pointer(eras, (uint32_t)id);

	return list ? &list->items[partition_point(i, list->count - 1,
						   list->items[i].end <= moment)]
		    : NULL;
}
