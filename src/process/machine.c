#include "process/machine.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"

struct sonde_error *machine_init(struct machine *machine, bool is_live)
{
	*machine = (struct machine){ .is_live = is_live };
	TRY(modules_init(&machine->modules));
	return is_live ? NULL
		       : kernel_layout_map_outside(&machine->kernel, &machine->modules,
						   &machine->kernel_space);
}

static void remove_thread(struct machine *machine, pid_t tid)
{
	struct thread *thread = table_pointer(&machine->threads, (uint32_t)tid);

	if (!thread)
		return;

	struct process *process = thread->process;

	process->live_threads -= !thread->has_exited;
	if (--process->threads == 0) {
		/* Its pid may have gone to a new process. */
		if (table_pointer(&machine->processes, (uint32_t)process->pid) == process)
			table_remove(&machine->processes, (uint32_t)process->pid);
		space_release(process->space);
		free(process);
	}
	table_remove(&machine->threads, (uint32_t)tid);
	free(thread);
}

static void remove_all_threads(struct machine *machine)
{
	/* A removal can move another thread into the slot. */
	table_each(slot, &machine->threads)
		while (slot->key != TABLE_FREE)
			remove_thread(machine, (pid_t)slot->key);
	table_free(&machine->threads);
	table_free(&machine->processes);
}

struct sonde_error *machine_restart(struct machine *machine)
{
	remove_all_threads(machine);
	space_release(TAKE(machine->kernel_space));
	machine->kernel = (struct kernel_layout){ .parts = machine->kernel.parts };
	return kernel_layout_map_outside(&machine->kernel, &machine->modules,
					 &machine->kernel_space);
}

void machine_free(struct machine *machine)
{
	remove_all_threads(machine);
	space_release(machine->kernel_space);
	kernel_layout_free(&machine->kernel);
	modules_free(&machine->modules);
}

static struct sonde_error *get_process(struct machine *machine, pid_t pid, struct process **process)
{
	struct table_slot *slot = table_insert(&machine->processes, (uint32_t)pid);

	TRY_ALLOC(slot && (slot->pointer || (slot->pointer = calloc(1, sizeof **process))));
	*process = slot->pointer;
	(*process)->pid = pid;
	return NULL;
}

void thread_name(const struct machine *machine, pid_t tid, char comm[COMM_SIZE])
{
	const struct thread *thread = table_pointer(&machine->threads, (uint32_t)tid);

	if (thread)
		memcpy(comm, thread->comm, COMM_SIZE);
	else if (tid == 0)
		snprintf(comm, COMM_SIZE, "swapper");
	else
		snprintf(comm, COMM_SIZE, ":%d", tid);
}

static struct sonde_error *add_thread(struct machine *machine, pid_t pid, pid_t tid,
				      struct thread **thread)
{
	AUTO_FREE struct thread *new = calloc(1, sizeof *new);

	TRY_ALLOC(new);
	remove_thread(machine, tid);
	thread_name(machine, tid, new->comm);
	TRY(get_process(machine, pid, &new->process));

	struct table_slot *slot = table_insert(&machine->threads, (uint32_t)tid);

	TRY_ALLOC(slot);
	new->process->threads++;
	new->process->live_threads++;
	slot->pointer = *thread = TAKE(new);
	return NULL;
}

struct sonde_error *machine_thread(struct machine *machine, pid_t pid, pid_t tid,
				   struct thread **thread)
{
	kernel_layout_heed_recorder(&machine->kernel, &machine->modules, &machine->kernel_space);
	*thread = table_pointer(&machine->threads, (uint32_t)tid);
	/* A task that is all but gone has lost its pid. */
	if (*thread && ((*thread)->process->pid == pid || pid == -1))
		return NULL;
	return add_thread(machine, pid, tid, thread);
}

/*
 * Without a build ID, a file that is overwritten in place keeps its identity. So its time of
 * change is made part of that. Returns the time that the file must have when it is opened.
 */
static uint64_t tell_versions_apart(const struct machine *machine, struct mmap_record *mmap,
				    uint64_t time)
{
	struct stat status;

	if (!machine->is_live || mmap->file.build_id.size || stat(mmap->path, &status) ||
	    !is_same_inode(&status, &mmap->file))
		return 0;

	uint64_t modified = nanoseconds(status.st_mtim);

	if (time && machine->wall_offset && modified > time + machine->wall_offset &&
	    modified <= clock_now(CLOCK_REALTIME))
		modified = UINT64_MAX; /* what was mapped is gone already */
	mmap->file.generation ^= modified;
	return modified;
}

static struct sonde_error *get_module(struct machine *machine, struct mmap_record *mmap,
				      uint64_t time, struct module **module)
{
	uint64_t modified = tell_versions_apart(machine, mmap, time);

	if (equal(mmap->path, VDSO_PATH) && mmap->start <= UINT32_MAX)
		mmap->path = VDSO32_PATH; /* not the one that we have mapped ourselves */
	TRY(modules_get(&machine->modules, mmap->path, &mmap->file, false, module));
	(*module)->modified = modified;
	module_note_mapping(*module, mmap, time);
	if (machine->is_live) {
		(*module)->sighting =
			(struct sighting){ mmap->pid, mmap->start, mmap->start + mmap->length };
		(*module)->open_tried = (*module)->binary; /* this process may lead to the file */
		(*module)->in_use = true;
	}
	return NULL;
}

struct sonde_error *machine_open_ahead(struct machine *machine,
				       const struct perf_event_header *record, uint64_t time)
{
	struct mmap_record mmap;
	struct module *module;

	TRY(mmap_decode(record, &mmap));
	if (mmap.in_kernel || !(mmap.protection & PROT_EXEC))
		return NULL;
	TRY(get_module(machine, &mmap, time, &module));
	return module_open(module);
}

static struct map map_of(const struct mmap_record *mmap, struct module *module)
{
	struct map map = { mmap->start, mmap_end(mmap), mmap->start, module };

	if (module && (module->kind == MODULE_FILE || module->is_shared))
		map.offset = mmap->offset;
	else if (module && module->kind == MODULE_VDSO)
		map.offset = 0;
	return map;
}

/* Most recorders have no use for data but to know that no code is there any more. */
static struct sonde_error *map_data(struct machine *machine, struct process *process,
				    const struct mmap_record *mmap)
{
	struct module *module;

	if (machine->is_live && !machine->keeps_data)
		return space_map(&process->space, map_of(mmap, NULL));

	const struct map *before = space_find_data(process->space, mmap->start - 1);

	TRY(modules_get_data(&machine->modules, mmap, before ? before->module : NULL, &module));

	struct map map = map_of(mmap, module);

	if (before && module->continues)
		map.offset = before->offset + (map.start - before->start);
	return space_map_data(&process->space, map);
}

static bool is_of_guest(const struct perf_event_header *record)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

static struct sonde_error *on_mmap(struct machine *machine, const struct perf_event_header *record,
				   uint64_t time, struct module **mapped)
{
	struct mmap_record mmap;
	struct thread *thread;

	TRY(mmap_decode(record, &mmap));
	if (is_of_guest(record))
		return NULL;
	if (mmap.in_kernel)
		return kernel_layout_map(&machine->kernel, &machine->modules,
					 &machine->kernel_space, mmap, mapped);
	TRY(machine_thread(machine, mmap.pid, mmap.tid, &thread));
	if (mmap.protection & PROT_EXEC)
		TRY(get_module(machine, &mmap, time, mapped));
	thread->awaits_code &= *mapped == machine->modules.cut;
	return *mapped ? space_map(&thread->process->space, map_of(&mmap, *mapped))
		       : map_data(machine, thread->process, &mmap);
}

/* The thread that execs takes over the leader's tid, and its own gets no EXIT record. */
static void remove_other_threads(struct machine *machine, const struct thread *leader)
{
	table_each(slot, &machine->threads) {
		if (leader->process->live_threads == 1)
			break;
		while (slot->key != TABLE_FREE && slot->pointer != leader &&
		       ((struct thread *)slot->pointer)->process == leader->process)
			remove_thread(machine, (pid_t)slot->key);
	}
}

static struct sonde_error *on_comm(struct machine *machine, const struct perf_event_header *record,
				   uint64_t time)
{
	struct comm_record comm;
	struct thread *thread;

	TRY(comm_decode(record, &comm));
	TRY(machine_thread(machine, comm.pid, comm.tid, &thread));
	snprintf(thread->comm, sizeof thread->comm, "%s", comm.name);
	if (comm.is_exec) {
		space_release(TAKE(thread->process->space));
		thread->process->live_threads += thread->has_exited;
		thread->has_exited = false;
		thread->awaits_code = time; /* not if the record was made up */
		remove_other_threads(machine, thread);
	}
	return NULL;
}

static struct sonde_error *on_fork(struct machine *machine, const struct perf_event_header *record)
{
	struct thread *parent, *child;
	struct task_record task;

	TRY(task_decode(record, &task));
	if (task.tid == task.parent_tid)
		return NULL;
	TRY(machine_thread(machine, task.parent_pid, task.parent_tid, &parent));

	bool is_new_process = task.pid != task.parent_pid;

	if (is_new_process)
		table_remove(&machine->processes, (uint32_t)task.pid);
	TRY(add_thread(machine, task.pid, task.tid, &child));
	if (parent->comm[0] != ':')
		memcpy(child->comm, parent->comm, sizeof child->comm);
	/* perf marks the forks that it makes up for processes that had exec'd long before. */
	if (is_new_process && !(record->misc & PERF_RECORD_MISC_FORK_EXEC))
		child->process->space = space_share(parent->process->space);
	return NULL;
}

static struct sonde_error *on_exit_of_thread(struct machine *machine,
					     const struct perf_event_header *record, uint64_t time)
{
	struct task_record task;

	TRY(task_decode(record, &task));

	struct thread *thread = table_pointer(&machine->threads, (uint32_t)task.tid);

	if (!thread || thread->has_exited)
		return NULL;

	pid_t *place = &machine->lingering[machine->exits++ % LINGERING_THREADS];
	const struct thread *oldest = table_pointer(&machine->threads, (uint32_t)*place);

	if (oldest && oldest->has_exited)
		remove_thread(machine, *place);
	*place = task.tid;
	if (thread->awaits_code) {
		machine->escapes++;
		memcpy(machine->escaped, thread->comm, sizeof machine->escaped);
	}
	thread->has_exited = true;
	thread->process->live_threads--;
	thread->process->last_exit = time;
	return NULL;
}

struct sonde_error *machine_update(struct machine *machine, const struct perf_event_header *record,
				   uint64_t time, struct module **mapped)
{
	*mapped = NULL;
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return on_mmap(machine, record, time, mapped);
	case PERF_RECORD_KSYMBOL:
		return kernel_layout_symbol(&machine->kernel, &machine->modules,
					    &machine->kernel_space, record);
	case PERF_RECORD_COMM:
		return on_comm(machine, record, time);
	case PERF_RECORD_FORK:
		return on_fork(machine, record);
	case PERF_RECORD_EXIT:
		return on_exit_of_thread(machine, record, time);
	default:
		return NULL;
	}
}

static void mark_in_use(const struct space *space)
{
	for (; space; space = space->under)
		for (size_t i = 0; i < space->count; i++)
			if (space->maps[i].module)
				space->maps[i].module->in_use = true;
}

void machine_tidy(struct machine *machine)
{
	table_each(slot, &machine->processes) {
		const struct process *process = slot->pointer;

		if (process && process->live_threads)
			mark_in_use(process->space);
	}
	modules_close_unused(&machine->modules);
}
