#include "analysis/sharing.h"

#include "base/hash.h"
#include "base/sort.h"
#include "precise/access.h"

enum {
	SLOTS_PER_STORE = 4,
	RECENT_BITS = 14,
	DWARFING_RATIO = 20,
};

/* One thread's samples in the line that is being judged. */
struct presence {
	uint64_t in_line, at_favourite, here; /* the last two are at one offset */
};

/* What each step of the search needs. */
struct search_state {
	struct sharing *sharing;
	struct function *const *functions;
	struct presence *threads; /* all zeroes between lines */
};

/* Equal addresses are the same memory only within one of these. */
struct line_key {
	uint64_t owner, place;
};

static struct sonde_error *find_toucher(struct sharing *sharing, const struct sonde_sample *sample,
					bool has_cpu, uint32_t *index)
{
	struct toucher toucher = { sample->pid, sample->tid, has_cpu ? sample->cpu : -1 };
	uint64_t key = (uint64_t)(uint32_t)toucher.tid << 31 | ((uint32_t)toucher.cpu & INT32_MAX);
	struct table_slot *slot = table_find(&sharing->toucher_numbers, key);

	TRY_ALLOC(slot || (slot = table_insert(&sharing->toucher_numbers, key)));
	if (!slot->number || sharing->touchers.items[slot->number - 1].pid != toucher.pid) {
		struct table_slot *thread =
			table_insert(&sharing->thread_numbers, (uint32_t)toucher.tid);

		TRY_ALLOC(thread);
		thread->number = thread->number ?: sharing->thread_numbers.count;
		toucher.thread = (uint32_t)(thread->number - 1);
		TRY_ALLOC(vec_push(&sharing->touchers, toucher));
		slot->number = sharing->touchers.count;
	}
	*index = (uint32_t)(slot->number - 1);
	return NULL;
}

static bool can_join(const struct touch *a, const struct touch *b)
{
	return a->place == b->place && a->site == b->site && a->data == b->data &&
	       a->toucher == b->toucher && a->is_store == b->is_store &&
	       a->is_transfer == b->is_transfer && a->is_modified == b->is_modified &&
	       !a->latency == !b->latency && a->latency <= UINT32_MAX - b->latency &&
	       a->count < UINT16_MAX;
}

/* Hot data is touched in the same few ways again and again, which a small table can find. */
static struct sonde_error *add_touch(struct sharing *sharing, struct touch touch)
{
	TRY_ALLOC(sharing->recent ||
		  (sharing->recent = calloc(BIT(RECENT_BITS), sizeof *sharing->recent)));

	uint64_t way = (uint64_t)touch.site << 32 ^ touch.toucher << 2 ^ touch.is_store * 2U ^
		       touch.is_transfer;
	uint64_t hash = hash_mix(hash_mix(0, touch.place), way);
	struct recent_touch *recent = &sharing->recent[hash >> (64 - RECENT_BITS)];
	struct touch *all = sharing->touches.items;

	if (sharing->touches.count && recent->hash == (uint32_t)hash &&
	    can_join(&all[recent->index], &touch)) {
		all[recent->index].latency += touch.latency;
		all[recent->index].count++;
		return NULL;
	}
	*recent = (struct recent_touch){ (uint32_t)hash, (uint32_t)sharing->touches.count };
	TRY_ALLOC(vec_push(&sharing->touches, touch));
	return NULL;
}

struct sonde_error *sharing_add(struct sharing *sharing, const struct item *item,
				const struct sonde_access *access, uint64_t latency)
{
	const struct frame *data = item->data;
	uint32_t toucher;

	if (!access->operation || !data->address)
		return NULL;
	TRY(find_toucher(sharing, &item->sample, item->event->attr.sample_type & PERF_SAMPLE_CPU,
			 &toucher));

	struct touch touch = {
		.place = data->module->is_shared ? data->offset : data->address,
		.site = item->leaf.site->index,
		.data = data->function->index,
		.toucher = toucher,
		.data_offset = (uint32_t)(data->offset - data->function->start),
		.latency = (uint32_t)MIN(latency, UINT32_MAX),
		.count = 1,
		.is_store = access->operation == SONDE_OPERATION_STORE || access->is_locked ||
			    item->sample.transaction & LOAD_ALSO_STORES,
		.is_transfer = access->snoop & (SONDE_SNOOP_MODIFIED | SONDE_SNOOP_PEER),
		.is_modified = access->snoop & SONDE_SNOOP_MODIFIED,
	};

	return add_touch(sharing, touch);
}

static const struct toucher *toucher_of(const struct search_state *state, const struct touch *touch)
{
	return &state->sharing->touchers.items[touch->toucher];
}

/* The owner is a pid; or 0 for the kernel; or, above all pids, the number of a shared module. */
static struct line_key line_of(const struct search_state *state, const struct touch *touch)
{
	const struct module *module = state->functions[touch->data]->module;
	uint64_t place = touch->place & -state->sharing->line_size;

	if (module->is_shared)
		return (struct line_key){ (module->number + UINT64_C(1)) << 32, place };
	return (struct line_key){ place >> 63 ? 0 : (uint32_t)toucher_of(state, touch)->pid,
				  place };
}

static uint64_t hash_line(struct line_key key)
{
	return key.place + hash_to_bits(key.owner, 64);
}

/*
 * Most lines are touched once, and sorting them would take longer than all else. So only those
 * stay that may be contended, by a small table in which several lines can fall on one slot.
 */
static struct sonde_error *drop_calm_lines(const struct search_state *state)
{
	struct sharing *sharing = state->sharing;
	size_t telling = 1, kept = 0;

	vec_each(touch, &sharing->touches)
		telling += touch->is_store || touch->is_transfer;

	unsigned bits = 64 - (unsigned)__builtin_clzll(telling * SLOTS_PER_STORE);
	AUTO_FREE uint32_t *slots = calloc(BIT(bits), sizeof *slots);
	AUTO_FREE uint64_t *suspects = calloc(BIT(bits) / 64 + 1, sizeof *suspects);

	TRY_ALLOC(slots && suspects);
	vec_each(touch, &sharing->touches) {
		if (!touch->is_store && !touch->is_transfer)
			continue;

		size_t slot = hash_to_bits(hash_line(line_of(state, touch)), bits);
		uint32_t storer = (uint32_t)toucher_of(state, touch)->tid | UINT32_C(1) << 31;

		if (touch->is_transfer || (slots[slot] && slots[slot] != storer))
			suspects[slot / 64] |= BIT(slot % 64);
		slots[slot] = storer;
	}
	vec_each(touch, &sharing->touches) {
		size_t slot = hash_to_bits(hash_line(line_of(state, touch)), bits);

		if (suspects[slot / 64] & BIT(slot % 64))
			sharing->touches.items[kept++] = *touch;
	}
	sharing->touches.count = kept;
	return NULL;
}

typedef uint64_t touch_key(const struct search_state *state, const struct touch *touch);

static uint64_t site_of(const struct search_state *state, const struct touch *touch)
{
	(void)state;
	return touch->site;
}

static uint64_t owner_of(const struct search_state *state, const struct touch *touch)
{
	return line_of(state, touch).owner;
}

/* Touches with equal keys keep their order. */
static struct sonde_error *sort_touches(const struct search_state *state, touch_key *key_of)
{
	struct sharing *sharing = state->sharing;
	AUTO_VEC VEC(struct table_slot) order = { 0 };
	AUTO_FREE struct touch *sorted = malloc((sharing->touches.count + 1) * sizeof *sorted);

	TRY_ALLOC(sorted && vec_reserve(&order, sharing->touches.count));
	vec_each(touch, &sharing->touches)
		order.items[order.count++] =
			(struct table_slot){ key_of(state, touch), .pointer = touch };
	TRY_ALLOC(vec_sort_by_key(&order));
	for (size_t i = 0; i < order.count; i++)
		sorted[i] = *(const struct touch *)order.items[i].pointer;
	free(sharing->touches.items);
	sharing->touches.items = TAKE(sorted);
	sharing->touches.capacity = sharing->touches.count = order.count;
	return NULL;
}

/* Who touches a line, and how. The numbers are of samples. */
struct crowd {
	uint64_t samples, stores, modified;
	bool has_several, has_several_storers, has_transfer; /* the first: threads or CPUs */
};

static struct crowd crowd_of(const struct search_state *state, const struct touch *first,
			     const struct touch *end)
{
	struct crowd crowd = { 0 };
	int32_t storer = 0;

	for (const struct touch *touch = first; touch < end; touch++) {
		int32_t tid = toucher_of(state, touch)->tid;

		crowd.samples += touch->count;
		crowd.modified += touch->is_modified ? touch->count : 0;
		crowd.has_several |= touch->toucher != first->toucher;
		crowd.has_transfer |= touch->is_transfer;
		if (!touch->is_store)
			continue;
		crowd.has_several_storers |= crowd.stores && tid != storer;
		crowd.stores += touch->count;
		storer = tid;
	}
	return crowd;
}

/* On Arm, a "peer" can be a cache that the cluster shares, which a lone thread hits too. */
static bool is_contended(struct crowd crowd)
{
	return crowd.modified || crowd.has_several_storers ||
	       (crowd.has_transfer && crowd.has_several);
}

static bool dwarfs(uint64_t large, uint64_t small)
{
	return large > small * DWARFING_RATIO;
}

static struct presence *presence_of(const struct search_state *state, const struct touch *touch)
{
	return &state->threads[toucher_of(state, touch)->thread];
}

/* The touches of one offset. */
struct field {
	const struct touch *first, *end;
	uint64_t busiest; /* the most samples that one thread has there */
};

/* Leaves each thread's samples in its `here`, for the caller to clear. */
static struct field count_field(const struct search_state *state, const struct touch *first,
				const struct touch *end)
{
	struct field field = { first, first };

	for (; field.end < end && field.end->place == first->place; field.end++) {
		struct presence *thread = presence_of(state, field.end);

		thread->here += field.end->count;
		field.busiest = MAX(field.busiest, thread->here);
	}
	return field;
}

static void count_threads(const struct search_state *state, const struct touch *touch,
			  const struct touch *end)
{
	while (touch < end) {
		for (struct field field = count_field(state, touch, end); touch < field.end;
		     touch++) {
			struct presence *thread = presence_of(state, touch);

			thread->in_line += thread->here;
			thread->at_favourite = MAX(thread->at_favourite, thread->here);
			thread->here = 0;
		}
	}
}

/* How many samples speak for each kind of sharing. */
struct evidence {
	uint64_t of_true, of_false;
};

/*
 * A conflict takes a write and another thread's access, so the rarer of the two is its weight.
 * Where next to no stores were sampled, the loads that found the line modified stand in for them.
 */
static void weigh_field(const struct search_state *state, struct crowd crowd, struct field field,
			struct evidence *evidence)
{
	bool lacks_stores = dwarfs(crowd.modified, crowd.stores);
	uint64_t writes = 0, by_users = 0, by_strangers = crowd.samples;

	for (const struct touch *touch = field.first; touch < field.end; touch++) {
		struct presence *thread = presence_of(state, touch);
		bool strays = dwarfs(MIN(field.busiest, thread->at_favourite), thread->here);

		if (touch->is_store || (lacks_stores && touch->is_modified))
			writes += touch->count;
		if (thread->here && !strays) {
			by_users += thread->here;
			by_strangers -= thread->in_line;
		}
		thread->here = 0;
	}
	evidence->of_true += MIN(writes, by_users - field.busiest);
	if (dwarfs(field.busiest, by_users - field.busiest))
		evidence->of_false += MIN(writes, by_strangers);
}

static enum sharing_kind judge(const struct search_state *state, struct crowd crowd,
			       const struct touch *first, const struct touch *end)
{
	struct evidence evidence = { 0 };

	count_threads(state, first, end);
	for (struct field field = { .end = first }; field.end < end;) {
		field = count_field(state, field.end, end);
		weigh_field(state, crowd, field, &evidence);
	}
	for (const struct touch *touch = first; touch < end; touch++)
		*presence_of(state, touch) = (struct presence){ 0 };
	if (dwarfs(evidence.of_true, evidence.of_false))
		return SHARING_TRUE;
	if (dwarfs(evidence.of_false, evidence.of_true))
		return SHARING_FALSE;
	return evidence.of_true ? SHARING_MIXED : SHARING_UNCLEAR;
}

static void count_touch(struct traffic *traffic, const struct touch *touch)
{
	access_cost_add(&traffic->cost, cost_of_accesses(touch->count, touch->latency, 1));
	traffic->stores += touch->is_store ? touch->count : 0;
	traffic->transfers += touch->is_transfer ? touch->count : 0;
}

static struct sonde_error *add_line(const struct search_state *state, const struct touch *first,
				    const struct touch *end, struct contention *contention)
{
	struct crowd crowd = crowd_of(state, first, end);
	struct line_key key = line_of(state, first);

	if (!is_contended(crowd))
		return NULL;

	struct contended_line line = {
		key.place,
		(int32_t)(uint32_t)key.owner,
		.kind = judge(state, crowd, first, end),
		.first_use = contention->uses.count,
	};

	for (const struct touch *touch = first; touch < end; touch++) {
		if (touch == first || touch->place != touch[-1].place ||
		    touch->site != touch[-1].site)
			TRY_ALLOC(vec_push(&contention->uses, (struct line_use){ touch }));

		struct line_use *use = &contention->uses.items[contention->uses.count - 1];

		use->count++;
		count_touch(&use->traffic, touch);
		count_touch(&line.traffic, touch);
	}
	line.use_count = contention->uses.count - line.first_use;
	TRY_ALLOC(vec_push(&contention->lines, line));
	return NULL;
}

static int compare_lines(const void *left, const void *right)
{
	const struct contended_line *a = left, *b = right;

	return compare_u64(b->traffic.transfers, a->traffic.transfers) ?:
	       compare_u64(b->traffic.stores, a->traffic.stores) ?:
	       compare_access_costs(a->traffic.cost, b->traffic.cost) ?:
	       compare_u64(a->first_use, b->first_use);
}

struct sonde_error *sharing_find(struct sharing *sharing, struct function *const *functions,
				 struct contention *contention)
{
	AUTO_FREE struct presence *threads = calloc(sharing->touchers.count + 1, sizeof *threads);
	const struct search_state state = { sharing, functions, threads };

	*contention = (struct contention){ 0 };
	TRY_ALLOC(threads);
	TRY(drop_calm_lines(&state));
	TRY(sort_touches(&state, site_of));
	TRY_ALLOC(vec_sort_by_key(&sharing->touches));
	TRY(sort_touches(&state, owner_of));

	const struct touch *first = sharing->touches.items, *end = first + sharing->touches.count;

	for (const struct touch *next = first; first < end; first = next) {
		struct line_key key = line_of(&state, first);

		while (next < end && next->place - key.place < sharing->line_size &&
		       owner_of(&state, next) == key.owner)
			next++;
		TRY(add_line(&state, first, next, contention));
	}
	vec_sort(&contention->lines, compare_lines);
	return NULL;
}

void sharing_free(struct sharing *sharing)
{
	vec_free(&sharing->touches);
	vec_free(&sharing->touchers);
	free(TAKE(sharing->recent));
	table_free(&sharing->toucher_numbers);
	table_free(&sharing->thread_numbers);
}

void contention_free(struct contention *contention)
{
	vec_free(&contention->lines);
	vec_free(&contention->uses);
}
