#include "record/jit_names.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/sort.h"

#define SHORTEST_PAUSE (5 * NS_PER_MS)

enum {
	PAUSE_PER_READING = 100, /* so reading takes 1% of a CPU, however long the files grow */
};

/* An address that had no name when it was sampled. */
struct hit {
	uint64_t address;
	struct module *module; /* where it has been counted as unnamed */
	uint64_t leaves, callers;
	uint64_t last_time;

	/* What the notes say of it, and so what jit_index_find will make of them. */
	uint64_t owner; /* a hash of the name in an untimed dump */
	bool is_mapped, is_dumped, is_loaded, is_disputed;
};

struct hits {
	VEC(struct hit) all;
	struct table by_address;
	struct table noted; /* hashes of the code that has notes */
	size_t count_read;  /* when the files were last read */
	uint64_t version_read;
};

struct reading {
	const struct jit_run *run;
	struct hits *hits;
	struct buffer *out;
};

static struct hits *hits_of(const struct jit_names *names, const struct jit_run *run)
{
	return table_pointer(&names->by_run, (uintptr_t)run);
}

/* A child may be in its parent's code, so a new address is a hit of each ancestor too. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as forks without an exec are nested */
static struct sonde_error *get_hit(struct jit_names *names, const struct jit_run *run,
				   uint64_t address, struct hit **hit)
{
	struct table_slot *slot = table_insert(&names->by_run, (uintptr_t)run);

	TRY_ALLOC(slot && (slot->pointer = slot->pointer ?: calloc(1, sizeof(struct hits))));

	struct hits *hits = slot->pointer;

	TRY_ALLOC(slot = table_insert(&hits->by_address, address & INT64_MAX));
	if (!slot->number) {
		TRY_ALLOC(vec_push(&hits->all, (struct hit){ address }));
		slot->number = hits->all.count;
		if (run->parent)
			TRY(get_hit(names, run->parent, address, hit));
	}
	*hit = &hits->all.items[slot->number - 1];
	return NULL;
}

static void cover(struct hit *hit, const struct jit_code *code)
{
	hit->is_mapped |= code->source == JIT_MAP;
	hit->is_dumped |= code->source != JIT_MAP;
	hit->is_loaded |= code->source != JIT_MAP && *code->name && code->time <= hit->last_time;
	if (code->source == JIT_UNTIMED_DUMP) {
		uint64_t owner = hash_bytes(1, code->name, strlen(code->name));

		hit->is_disputed |= hit->owner && hit->owner != owner;
		hit->owner = owner;
	}
}

static bool is_named(const struct hit *hit)
{
	return hit->is_dumped ? hit->is_loaded && !hit->is_disputed : hit->is_mapped;
}

static struct sonde_error *note_if_hit(void *context, const struct jit_code *code)
{
	const struct reading *reading = context;
	struct hits *hits = reading->hits;
	struct hit *all = hits->all.items;
	size_t first = partition_point(i, hits->all.count, all[i].address < code->start);
	size_t next = first;

	for (; next < hits->all.count && all[next].address < code->end; next++)
		cover(&all[next], code);
	if (next == first)
		return NULL;

	uint64_t place = hash_mix(hash_mix(code->source, code->rank), code->start);
	struct table_slot *slot =
		table_insert(&hits->noted, hash_bytes(place, code->name, strlen(code->name)));

	TRY_ALLOC(slot);
	if (!slot->number++)
		note_put_jit(reading->out,
			     &(struct jit_note){ reading->run->pid, reading->run->since, *code });
	return NULL;
}

static struct sonde_error *sort_hits(struct hits *hits)
{
	TRY_ALLOC(vec_sort_by_key(&hits->all));
	for (size_t i = 0; i < hits->all.count; i++)
		table_find(&hits->by_address, hits->all.items[i].address & INT64_MAX)->number =
			i + 1;
	return NULL;
}

static struct sonde_error *read_files(struct jit *jit, struct jit_run *run, struct hits *hits,
				      bool is_last, struct buffer *out)
{
	TRY(jit_need_files(jit, run));

	uint64_t version = jit_files_open(run->files, &jit->rules);
	bool has_new_hits = hits->count_read != hits->all.count;

	if (!version || (version == hits->version_read && !has_new_hits && !is_last))
		return NULL;
	if (has_new_hits)
		TRY(sort_hits(hits));
	hits->count_read = hits->all.count;
	hits->version_read = version;
	return jit_files_read(run->files, &jit->rules, note_if_hit,
			      &(struct reading){ run, hits, out });
}

/* What its own files do not name, its parent's still may. */
static struct sonde_error *settle(struct jit_names *names, const struct jit_run *run,
				  const struct hit *hit)
{
	struct quality *quality = &names->pipeline->quality;
	struct hit *inherited;

	if (is_named(hit) && hit->leaves) {
		quality->unnamed -= hit->leaves;
		hit->module->unnamed_samples -= MIN(hit->leaves, hit->module->unnamed_samples);
	}
	if (is_named(hit)) {
		quality->unnamed_callers -= hit->callers;
	} else if (run->parent) {
		TRY(get_hit(names, run->parent, hit->address, &inherited));
		inherited->module = inherited->module ?: hit->module;
		inherited->leaves += hit->leaves;
		inherited->callers += hit->callers;
		inherited->last_time = MAX(inherited->last_time, run->since);
	}
	return NULL;
}

static void hits_free(struct hits *hits)
{
	if (!hits)
		return;
	vec_free(&hits->all);
	table_free(&hits->by_address);
	table_free(&hits->noted);
	free(hits);
}

static struct sonde_error *update_run(struct jit_names *names, struct jit_run *run, bool is_last,
				      struct buffer *out)
{
	struct hits *hits = hits_of(names, run);

	if (!hits)
		return NULL;
	TRY(read_files(&names->pipeline->jit, run, hits, is_last, out));
	if (!is_last)
		return NULL;
	vec_each(hit, &hits->all)
		TRY(settle(names, run, hit));
	table_remove(&names->by_run, (uintptr_t)run);
	hits_free(hits);
	return NULL;
}

static void pause_after(struct jit_names *names, uint64_t cpu_time_before)
{
	uint64_t spent = clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_time_before;

	names->next_reading =
		clock_now(CLOCK_MONOTONIC) + MAX(spent * PAUSE_PER_READING, SHORTEST_PAUSE);
}

static bool is_time_to_read(const struct jit_names *names)
{
	return clock_now(CLOCK_MONOTONIC) >= names->next_reading;
}

struct sonde_error *jit_names_update(struct jit_names *names, bool is_last, struct buffer *out)
{
	struct jit *jit = &names->pipeline->jit;

	if (!jit->runs.count)
		return NULL;

	uint64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
	bool is_due = is_time_to_read(names);

	/* Children first, as they hand hits to their parents. */
	for (size_t i = jit->runs.count; i--;) {
		struct jit_run *run = jit->runs.items[i];
		bool is_over = is_last || (run->ended_at && !run->children);

		if (is_over || is_due)
			TRY(update_run(names, run, is_over, out));
		if (is_over)
			jit_forget_run(jit, i);
	}
	if (is_due)
		pause_after(names, before);
	return NULL;
}

struct sonde_error *jit_names_settle(struct jit_names *names, struct buffer *out)
{
	const struct jit *jit = &names->pipeline->jit;

	for (size_t i = jit->runs.count; i--;)
		TRY(update_run(names, jit->runs.items[i], true, out));
	return NULL;
}

void jit_names_want_modules(const struct jit_names *names)
{
	table_each(slot, &names->by_run)
		vec_each(hit, &((const struct hits *)slot->pointer)->all)
			if (hit->module)
				hit->module->is_wanted = true;
}

static struct sonde_error *add_frame(struct jit_names *names, const struct jit_run *run,
				     const struct item *item, const struct frame *frame)
{
	struct hit *hit;

	if (frame->function->symbol || !may_be_jit_code(frame->module))
		return NULL;
	TRY(get_hit(names, run, frame->address - frame->is_return, &hit));
	hit->module = frame->module;
	hit->last_time = item->sample.time;
	hit->leaves += frame == &item->leaf;
	hit->callers += frame != &item->leaf && frame != item->frames;
	return NULL;
}

struct sonde_error *jit_names_add(struct jit_names *names, struct jit_run *run,
				  const struct item *item, struct buffer *out)
{
	TRY(add_frame(names, run, item, &item->leaf));
	for (size_t i = 0; i < item->depth; i++)
		TRY(add_frame(names, run, item, &item->frames[i]));
	if (!hits_of(names, run) || !is_time_to_read(names))
		return NULL;

	/* Early, for the reader of a pipe, who cannot look ahead. */
	uint64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);

	vec_each(other, &names->pipeline->jit.runs)
		TRY(update_run(names, *other, false, out));
	pause_after(names, before);
	return NULL;
}

void jit_names_free(struct jit_names *names)
{
	table_each(slot, &names->by_run)
		hits_free(slot->pointer);
	table_free(&names->by_run);
}
