#include "record/introduction.h"

#include <sys/mman.h>

#include "abi/sample.h"
#include "record/stored_chain.h"

#define LONGEST_EXIT (100 * NS_PER_MS) /* for so long after its EXIT, a thread may be sampled */

void introduce_comm(const struct introduction *introduction, struct comm_record comm)
{
	comm_encode(introduction->out, &comm, introduction->attr,
		    &(struct sonde_sample){
			    .pid = comm.pid, .tid = comm.tid, .time = introduction->time });
}

void introduce_mmap(const struct introduction *introduction, struct mmap_record mmap)
{
	mmap_encode(introduction->out, &mmap, introduction->attr,
		    &(struct sonde_sample){
			    .pid = mmap.pid, .tid = mmap.tid, .time = introduction->time });
}

static void put_map(const struct introduction *introduction, pid_t pid, const struct map *map,
		    uint32_t protection)
{
	const struct module *module = map->module;
	struct mmap_record mmap = {
		pid,
		pid,
		map->start,
		map->end - map->start,
		map->offset,
		.protection = PROT_READ | protection,
		.flags = module->is_shared ? MAP_SHARED : MAP_PRIVATE,
		.path = module->path,
	};

	if (module->kind == MODULE_ANONYMOUS)
		mmap.path = "//anon";
	else if (equal(module->path, VDSO32_PATH))
		mmap.path = VDSO_PATH;
	if (!module->continues)
		mmap.file = module_file_id(module);
	introduce_mmap(introduction, mmap);
}

/* What an upper layer leaves of a map may be several stretches. */
static struct map visible_from(const struct space *space, uint64_t address)
{
	const struct map *map = space_find(space, address) ?: space_next(space, address);

	if (!map)
		return (struct map){ 0 };

	uint64_t start = MAX(address, map->start), end = map->end;

	for (; space && (map < space->maps || map >= space->maps + space->count);
	     space = space->under) {
		size_t next = partition_point(i, space->count, space->maps[i].start <= start);

		if (next < space->count)
			end = MIN(end, space->maps[next].start);
	}
	return (struct map){ start, end, map->offset + (start - map->start), map->module };
}

/* In the order of addresses, by which a reader tells whose .bss a mapping is. */
static void put_space(const struct introduction *introduction, pid_t pid, const struct space *space)
{
	const struct space *data_space = space ? space->data : NULL;
	struct map code = visible_from(space, 0), data = visible_from(data_space, 0);

	while (code.module || data.module) {
		if (code.module && (!data.module || code.start < data.start)) {
			put_map(introduction, pid, &code, PROT_EXEC);
			code = visible_from(space, code.end);
			continue;
		}

		/* Code that was mapped later hides data. */
		const struct map *over = space_find(space, data.start);

		if (!over && code.module)
			data.end = MIN(data.end, code.start);
		if (!over && data.start < data.end)
			put_map(introduction, pid, &data, PROT_WRITE);
		data = visible_from(data_space, over ? over->end : data.end);
	}
}

static void put_mappings(const struct introduction *introduction, pid_t pid,
			 const struct space *space)
{
	if (has_stacks(introduction->attr))
		introduce_mmap(introduction, cut_mapping(pid, pid));
	put_space(introduction, pid, space);
}

void introduce_thread(const struct introduction *introduction, pid_t pid, pid_t tid,
		      const char *name)
{
	if (*name != ':') /* as a thread is called that has no name */
		introduce_comm(introduction, (struct comm_record){ pid, tid, false, name });
}

void introduce_process(const struct introduction *introduction, pid_t pid, const char *name,
		       const struct space *space)
{
	/* An exec that maps nothing is how a reader knows a program that gained privileges. */
	introduce_comm(introduction, (struct comm_record){ pid, pid, space != NULL, name });
	put_mappings(introduction, pid, space);
}

void introduce_task_record(const struct introduction *introduction, uint32_t type,
			   struct task_record task)
{
	size_t start = record_begin(introduction->out, type, 0);

	put_bytes(introduction->out, &task, sizeof task);
	put_u64(introduction->out, introduction->time);
	trailer_encode(introduction->out, introduction->attr,
		       &(struct sonde_sample){
			       .pid = task.pid, .tid = task.tid, .time = introduction->time });
	record_end(introduction->out, start);
}

void introduce_kernel_function(const struct introduction *introduction, uint64_t address,
			       uint32_t size, const char *name)
{
	struct buffer *out = introduction->out;
	size_t start = record_begin(out, PERF_RECORD_KSYMBOL, 0);

	put_u64(out, address);
	put_u32(out, size);
	put_u16(out, starts_with(name, "bpf_") ? PERF_RECORD_KSYMBOL_TYPE_BPF
					       : PERF_RECORD_KSYMBOL_TYPE_OOL);
	put_u16(out, 0);
	put_string(out, name);
	put_repeated(out, 0, align8(out->size - start) - (out->size - start));
	trailer_encode(out, introduction->attr,
		       &(struct sonde_sample){ .pid = -1, .time = introduction->time });
	record_end(out, start);
}

/* A live machine's kernel space has only what KSYMBOL records have added. */
static void put_kernel_code(const struct introduction *introduction, const struct machine *machine)
{
	for (struct map map = visible_from(machine->kernel_space, 0); map.module;
	     map = visible_from(machine->kernel_space, map.end))
		introduce_kernel_function(introduction, map.start, (uint32_t)(map.end - map.start),
					  map.module->path);
}

/* The arguments of introduce_machine. */
struct selection {
	const struct introduction *introduction;
	const struct pipeline *pipeline;
	const struct table *only;
};

static bool is_selected(const struct selection *selection, const struct process *process)
{
	return process && process->pid > 0 &&
	       (!selection->only || table_find(selection->only, (uint32_t)process->pid)) &&
	       (process->live_threads ||
		process->last_exit + LONGEST_EXIT > selection->introduction->time);
}

/* The notes of JIT code know a process by the time of its fork or exec, so that stays the same. */
static struct introduction at_birth(const struct selection *selection, pid_t pid)
{
	const struct table_slot *birth =
		table_find(&selection->pipeline->jit.births, (uint32_t)pid);
	const struct jit_run *run =
		jit_run_at(&selection->pipeline->jit, pid, selection->introduction->time);
	struct introduction then = *selection->introduction;

	then.time = birth ? birth->number : run ? run->since : 0;
	return then;
}

/* A process may run the JIT code of its parent, even of one that has ended. */
static void put_lineage(const struct selection *selection, const struct jit_run *run)
{
	struct introduction then = *selection->introduction;
	/* Any such mapping makes a run. */
	struct mmap_record code = cut_mapping(run->pid, run->pid);

	then.time = run->since;
	code.path = "//anon";
	if (run->parent) {
		introduce_task_record(&then, PERF_RECORD_FORK,
				      (struct task_record){ run->pid, run->parent->pid, run->pid,
							    run->parent->pid });
	} else if (run->children) {
		introduce_comm(&then, (struct comm_record){ run->pid, run->pid, true, "" });
		introduce_mmap(&then, code);
	}
}

static void put_process(const struct selection *selection, const struct process *process)
{
	const struct pipeline *pipeline = selection->pipeline;
	const struct jit_run *run =
		jit_run_at(&pipeline->jit, process->pid, selection->introduction->time);
	const struct thread *leader =
		table_pointer(&pipeline->machine.threads, (uint32_t)process->pid);
	struct introduction then = at_birth(selection, process->pid);
	char name[COMM_SIZE];

	thread_name(&pipeline->machine, process->pid, name);
	if (run && (run->parent || run->children)) { /* put_lineage has started it */
		introduce_thread(&then, process->pid, process->pid, name);
		put_mappings(&then, process->pid, process->space);
	} else if (leader && leader->awaits_code) {
		introduce_comm(&then,
			       (struct comm_record){ process->pid, process->pid, true, name });
		introduce_mmap(&then, cut_mapping(process->pid, process->pid));
	} else {
		introduce_process(&then, process->pid, name, process->space);
	}
}

void introduce_machine(const struct introduction *introduction, const struct pipeline *pipeline,
		       const struct table *only)
{
	const struct selection selection = { introduction, pipeline, only };
	const struct machine *machine = &pipeline->machine;

	vec_each(run, &pipeline->jit.runs)
		if (!only || table_find(only, (uint32_t)(*run)->pid))
			put_lineage(&selection, *run);
	table_each(slot, &machine->processes)
		if (is_selected(&selection, slot->pointer))
			put_process(&selection, slot->pointer);
	table_each(slot, &machine->threads) {
		const struct thread *thread = slot->pointer;
		pid_t pid = thread->process->pid, tid = (pid_t)slot->key;

		if (tid != pid && is_selected(&selection, thread->process)) {
			struct introduction then = at_birth(&selection, pid);

			introduce_thread(&then, pid, tid, thread->comm);
		}
	}
	put_kernel_code(introduction, machine);
}
