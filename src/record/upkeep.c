#include "record/upkeep.h"

#include <signal.h>

#include "base/clock.h"
#include "process/pruning.h"

#define TIDY_INTERVAL (2 * NS_PER_S)
#define CENSUS_INTERVAL (20 * NS_PER_S)

enum {
	MOST_UNTIDIED = 64, /* new modules, each with a descriptor, however fast they come */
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
	const size_t *modules = &machine->modules.all.count;
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	if (now - upkeep->tidied_at < TIDY_INTERVAL &&
	    *modules < upkeep->modules_seen + MOST_UNTIDIED)
		return NULL;
	upkeep->tidied_at = now;
	upkeep->counted_at = upkeep->counted_at ?: now;
	if (now - upkeep->counted_at >= CENSUS_INTERVAL) {
		upkeep->counted_at = now;
		TRY(take_census(store));
	}
	machine_tidy(machine);
	members_tidy(&store->members, machine);
	if (*modules >= upkeep->modules_kept * 3 / 2 + FEWEST_TO_PRUNE) {
		TRY(prune(store));
		upkeep->modules_kept = *modules;
	}
	upkeep->modules_seen = *modules;
	return NULL;
}
