#include <sys/mman.h>

#include "pipeline/jit.h"

static struct jit_run *running(const struct jit *jit, pid_t pid)
{
	struct jit_run *run = table_pointer(&jit->latest, (uint32_t)pid);

	return run && !run->ended_at ? run : NULL;
}

static struct sonde_error *make_files(const struct jit *jit, pid_t pid, struct jit_files **files)
{
	TRY_ALLOC(*files = jit_files_new(pid));
	if (jit->namer->machine->is_live)
		jit_files_visit(*files, UINT64_MAX, true);
	return NULL;
}

static struct sonde_error *files_of_pid(struct jit *jit, pid_t pid, struct jit_files **files)
{
	struct table_slot *slot = table_insert(&jit->files, (uint32_t)pid);

	TRY_ALLOC(slot);
	*files = slot->pointer;
	if (!*files)
		TRY(make_files(jit, pid, files));
	slot->pointer = *files;
	return NULL;
}

struct sonde_error *jit_need_files(struct jit *jit, struct jit_run *run)
{
	uint64_t wall_offset = jit->namer->machine->wall_offset;

	if (run->files)
		return NULL;
	TRY(run->ended_at ? make_files(jit, run->pid, &run->files)
			  : files_of_pid(jit, run->pid, &run->files));
	if (run->since && wall_offset)
		run->files->born = run->since + wall_offset;
	return NULL;
}

struct sonde_error *jit_look_ahead(struct jit *jit, const struct perf_event_header *record)
{
	struct mmap_record mmap;
	struct jit_files *files;

	TRY(mmap_decode(record, &mmap));

	bool is_dump = is_jitdump_path(mmap.path);

	if (!(mmap.protection & PROT_EXEC) || !(is_dump || equal(mmap.path, "//anon")))
		return NULL;
	TRY(files_of_pid(jit, mmap.pid, &files));
	if (files->map < 0)
		jit_files_open(files, &jit->rules);
	return is_dump ? jit_files_set_dump(files, &jit->rules, mmap.path) : NULL;
}

static struct sonde_error *start_run(struct jit *jit, pid_t pid, uint64_t time,
				     struct jit_run *parent)
{
	const struct table_slot *birth = table_find(&jit->births, (uint32_t)pid);
	struct table_slot *slot = table_insert(&jit->latest, (uint32_t)pid);
	struct jit_run *run;

	TRY_ALLOC(slot && vec_reserve(&jit->runs, 1) && (run = malloc(sizeof *run)));
	*run = (struct jit_run){ pid,  birth ? birth->number : 0, UINT64_MAX,
				 time, .earlier = slot->pointer,  .parent = parent };
	slot->pointer = jit->runs.items[jit->runs.count++] = run;
	if (parent)
		parent->children++;
	return NULL;
}

/* From then on its files are its own. */
static void end_run(struct jit *jit, pid_t pid, uint64_t time)
{
	struct jit_run *run = running(jit, pid);

	if (!run)
		return;
	run->ended_at = MAX(time, 1);
	if (run->files)
		table_remove(&jit->files, (uint32_t)pid);
}

static struct sonde_error *on_birth(struct jit *jit, pid_t pid, uint64_t time)
{
	struct table_slot *birth = table_insert(&jit->births, (uint32_t)pid);
	struct jit_run *last = table_pointer(&jit->latest, (uint32_t)pid);

	TRY_ALLOC(birth);
	birth->number = time;
	end_run(jit, pid, time);
	if (last && time)
		last->until = MIN(last->until, time);
	return NULL;
}

static struct sonde_error *on_code(struct jit *jit, const struct item *item)
{
	bool is_dump = is_jitdump_path(item->mapped->path);
	struct mmap_record mmap;

	if (!is_dump && item->mapped->kind != MODULE_ANONYMOUS)
		return NULL;
	TRY(mmap_decode(item->record, &mmap));
	if (!running(jit, mmap.pid))
		TRY(start_run(jit, mmap.pid, item->sample.time, NULL));

	struct jit_run *run = running(jit, mmap.pid);

	TRY(jit_need_files(jit, run));
	return is_dump ? jit_files_set_dump(run->files, &jit->rules, mmap.path) : NULL;
}

static struct sonde_error *on_comm(struct jit *jit, const struct item *item)
{
	struct comm_record comm;

	TRY(comm_decode(item->record, &comm));
	return comm.is_exec ? on_birth(jit, comm.pid, item->sample.time) : NULL;
}

static struct sonde_error *on_fork(struct jit *jit, const struct item *item)
{
	struct task_record task;

	TRY(task_decode(item->record, &task));
	/* perf marks the forks that it makes up. */
	if (task.pid == task.parent_pid || item->record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return NULL;
	TRY(on_birth(jit, task.pid, item->sample.time));

	struct jit_run *parent = running(jit, task.parent_pid);

	return parent ? start_run(jit, task.pid, item->sample.time, parent) : NULL;
}

static struct sonde_error *on_exit_of_thread(struct jit *jit, const struct item *item)
{
	struct task_record task;

	TRY(task_decode(item->record, &task));

	const struct process *process =
		table_pointer(&jit->namer->machine->processes, (uint32_t)task.pid);

	if (!process || !process->live_threads) {
		end_run(jit, task.pid, item->sample.time);
		table_remove(&jit->births, (uint32_t)task.pid);
	}
	return NULL;
}

struct sonde_error *jit_follow(struct jit *jit, const struct item *item)
{
	switch (item->record->type) {
	case PERF_RECORD_COMM:
		return on_comm(jit, item);
	case PERF_RECORD_FORK:
		return on_fork(jit, item);
	case PERF_RECORD_EXIT:
		return on_exit_of_thread(jit, item);
	default:
		return item->mapped ? on_code(jit, item) : NULL;
	}
}

static void free_run(struct jit_run *run)
{
	if (run->ended_at)
		jit_files_free(run->files);
	jit_index_free(&run->index);
	free(run);
}

void jit_forget_run(struct jit *jit, size_t index)
{
	struct jit_run *run = jit->runs.items[index];
	struct table_slot *slot = table_find(&jit->latest, (uint32_t)run->pid);

	for (struct jit_run *later = slot->pointer; later; later = later->earlier)
		if (later->earlier == run)
			later->earlier = run->earlier;
	if (slot->pointer == run)
		slot->pointer = run->earlier;
	if (!slot->pointer)
		table_remove(&jit->latest, (uint32_t)run->pid);
	if (run->parent)
		run->parent->children--;
	vec_remove(&jit->runs, index, 1);
	free_run(run);
}

void jit_forget_all(struct jit *jit)
{
	vec_each(run, &jit->runs)
		free_run(*run);
	table_each(slot, &jit->files)
		jit_files_free(slot->pointer);
	vec_free(&jit->runs);
	table_free(&jit->births);
	table_free(&jit->latest);
	table_free(&jit->files);
}
