#include "record/upkeep.h"

#include <signal.h>

#include "process/pruning.h"

enum {
	TURNS_PER_CENSUS = 10,
	FEWEST_TO_PRUNE = 512,
};

/* A thread that was missing last time too has no records under way: its EXIT has been lost. */
static void put_lost_exits(const struct introduction *introduction, const struct machine *machine)
{
	table_each(slot, &machine->threads) {
		struct thread *thread = slot->pointer;
		pid_t pid = thread->process->pid, tid = (pid_t)slot->key;
		bool was_missing = thread->is_missing;

		thread->is_missing = !thread->has_exited && tgkill(pid, tid, 0) && errno == ESRCH;
		if (was_missing && thread->is_missing)
			introduce_task_record(introduction, PERF_RECORD_EXIT,
					      (struct task_record){ pid, pid, tid, tid });
	}
}

static struct sonde_error *take_census(struct store *store)
{
	struct pipeline *pipeline = store->pipeline;
	AUTO_BUFFER struct buffer exits = { 0 };

	put_lost_exits(&(struct introduction){ &exits, &pipeline->catalog->events.items->attr,
					       store->last_time },
		       &pipeline->machine);
	TRY(buffer_check(&exits));
	for (size_t at = 0; at < exits.size;) {
		const struct perf_event_header *record = (const void *)(exits.data + at);

		TRY(pipeline_add_in_order(pipeline, record));
		at += record->size;
	}
	return pipeline_run(pipeline);
}

static struct sonde_error *prune(struct store *store)
{
	struct pipeline *pipeline = store->pipeline;

	for (size_t cause = 0; cause < CUT_CAUSES; cause++) {
		const struct module *example = pipeline->quality.cuts[cause].example;

		if (example)
			pipeline->machine.modules.all.items[example->number]->is_wanted = true;
	}
	jit_names_want_modules(&store->jit_names);
	store_forget_names(store);
	for (size_t i = 0; i < pipeline->threads; i++) /* their rules go by modules' numbers */
		unwinder_free(TAKE(pipeline->framers[i].unwinder));
	return machine_prune(&pipeline->machine);
}

struct sonde_error *upkeep_run(struct upkeep *upkeep, struct store *store)
{
	struct machine *machine = &store->pipeline->machine;

	if (++upkeep->turns % TURNS_PER_CENSUS == 0)
		TRY(take_census(store));
	machine_tidy(machine);
	members_tidy(&store->members, machine);
	if (machine->modules.all.count < upkeep->modules_kept * 3 / 2 + FEWEST_TO_PRUNE)
		return NULL;
	TRY(prune(store));
	upkeep->modules_kept = machine->modules.all.count;
	return NULL;
}
