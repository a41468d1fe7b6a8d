#include "analysis/branches.h"

static void count_branch(struct branch_counts *counts, const struct perf_branch_entry *branch)
{
	counts->taken++;
	counts->judged += branch->predicted || branch->mispred;
	counts->mispredicted += branch->mispred && !branch->predicted;
	counts->timed += branch->cycles != 0;
	counts->cycles += branch->cycles;
}

static struct sonde_error *add_branch(struct event_branches *event, const struct site *source,
				      const struct site *target,
				      const struct perf_branch_entry *branch)
{
	struct table_slot *slot =
		table_insert(&event->by_ends, (uint64_t)source->index << 32 | target->index);

	TRY_ALLOC(slot);
	if (!slot->number) {
		TRY_ALLOC(vec_push(&event->all, (struct branch_sum){ source, target }));
		slot->number = event->all.count;
	}
	count_branch(&event->all.items[slot->number - 1].counts, branch);
	count_branch(&event->whole, branch);
	return NULL;
}

struct sonde_error *branches_add(branch_profile *profile, const struct item *item)
{
	if (!is_sample(item) || item->is_of_other_task || !item->sample.branch_count)
		return NULL;
	while (profile->count <= item->event->index)
		TRY_ALLOC(vec_push(profile, (struct event_branches){ 0 }));

	struct event_branches *event = &profile->items[item->event->index];

	event->samples++;
	for (size_t i = 0; i < item->sample.branch_count; i++) {
		const struct perf_branch_entry *branch = &item->sample.branches[i];
		const struct frame *ends = &item->branch_frames[2 * i];

		/* Registers that no branch has filled yet hold zeroes. */
		if ((branch->from || branch->to) && !ends[1].site->is_in_other_code)
			TRY(add_branch(event, ends[0].site, ends[1].site, branch));
	}
	return NULL;
}

void branches_free(branch_profile *profile)
{
	vec_each(event, profile) {
		vec_free(&event->all);
		table_free(&event->by_ends);
	}
	vec_free(profile);
}

static int compare_sites(const struct site *a, const struct site *b)
{
	return compare_u64(a->module->number, b->module->number)
		       ?: compare_u64(a->offset, b->offset);
}

static int by_count(const void *left, const void *right)
{
	const struct branch_sum *a = left, *b = right;

	return compare_u64(b->counts.taken, a->counts.taken) ?: compare_sites(a->source, b->source) ?: compare_sites(a->target, b->target);
}

static int by_mispredictions(const void *left, const void *right)
{
	const struct branch_sum *a = left, *b = right;

	return compare_u64(b->counts.mispredicted, a->counts.mispredicted) ?: by_count(a, b);
}

void branches_rank_by_count(struct event_branches *event)
{
	vec_sort(&event->all, by_count);
}

void branches_rank_by_mispredictions(struct event_branches *event)
{
	vec_sort(&event->all, by_mispredictions);
}

struct sonde_error *need_branches(const struct catalog *catalog)
{
	vec_each(event, &catalog->events)
		if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
			return NULL;
	return error_new(ENODATA,
			 "the recording has no branch stacks; make one with sonde record -b");
}
