#include "analysis/wall_clock.h"

struct merger {
	const struct pipeline *pipeline;
	const struct catalog *catalog; /* that of all recordings */
	item_sink *sink;
	void *sink_context;

	size_t event;
	VEC(enum wall_state) states;	 /* by event, up to that one */
	struct frame marks[WALL_STATES]; /* see WAITS_PATH */
	VEC(struct frame) frames;
};

static void merger_free(struct merger *merger)
{
	vec_free(&merger->states);
	vec_free(&merger->frames);
}

const struct catalog_event *wall_clock_of(const struct catalog *catalog)
{
	if (has_waits(catalog))
		vec_each(event, &catalog->events)
			if (is_wall_clock(event))
				return event;
	return NULL;
}

/* Cycles come at a steady rate while a thread runs, and perf records them by default. */
static bool is_like_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE && attr->freq && attr->sample_freq &&
	       (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static const struct catalog_event *first_clock(const struct catalog *catalog)
{
	const struct catalog_event *clock = wall_event(catalog, WALL_RUNNING);

	return clock && !is_wall_clock(clock) ? clock : NULL;
}

/* A hybrid CPU has an event of cycles for each kind of core. Two clocks tell of the same time. */
static enum wall_state state_of(const struct catalog *catalog, const struct catalog_event *event)
{
	const struct catalog_event *clock = first_clock(catalog);

	if (clock ? event == clock : is_like_clock(&event->attr))
		return WALL_RUNNING;
	return is_clock(&event->attr) ? WALL_NONE : wall_state_of(event);
}

bool is_in_wall_clock(const struct catalog *catalog, const struct catalog_event *event)
{
	return wall_clock_of(catalog) && state_of(catalog, event);
}

struct sonde_error *wall_clock_add(struct replay *replay, struct buffer *note)
{
	const struct catalog *catalog = replay->pipeline->catalog;
	const struct catalog_event *running = NULL;

	vec_each(event, &catalog->events)
		if (!running && state_of(catalog, event) == WALL_RUNNING)
			running = event;
	if (!running)
		put_text(note, "no clock was recorded, so there is only waiting time; "
			       "record with -e cpu-clock");
	else if (!is_clock(&running->attr))
		put_text(note,
			 "running time is estimated from the rate at which cycles were sampled");

	struct perf_event_attr attr = catalog->events.items[running ? running->index : 0].attr;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	/* Far from the kernel's ids, of which later files may bring more. */
	return reader_add_event(replay->reader, &attr, WALL_CLOCK_EVENT,
				catalog_unused_id(catalog, BIT(40)));
}

static struct sonde_error *add_mark(struct pipeline *pipeline, enum wall_state state,
				    const char *name, struct frame *mark)
{
	*mark = (struct frame){ .offset = state };
	TRY(modules_get(&pipeline->machine.modules, WAITS_PATH, &(struct file_id){ 0 }, false,
			&mark->module));
	mark->module->kind = MODULE_CUT;
	TRY(namer_add(&pipeline->namer, mark->module,
		      (struct code_range){ state, state + 1, name }));
	TRY(sites_get(&pipeline->sites, mark->module, state, false, &mark->site));
	TRY(describe_sites(&pipeline->describer, WANT_NAMES, &mark->site, 1));
	mark->function = mark->site->function;
	mark->site->is_in_other_code =
		!filter_takes_code(&pipeline->filter, mark->module, mark->function);
	return NULL;
}

/* A filter on code takes a wait by its waiter, or by the name of its state. */
static struct sonde_error *mark_wait(struct merger *merger, enum wall_state state,
				     struct item *item)
{
	TRY_ALLOC(vec_reserve(&merger->frames, item->depth + 1));
	item->leaf = merger->frames.items[0] = merger->marks[state];
	if (item->depth)
		memcpy(merger->frames.items + 1, item->frames, item->depth * sizeof *item->frames);
	item->frames = merger->frames.items;
	item->depth++;
	item->is_in_other_code =
		item->leaf.site->is_in_other_code &&
		is_other_code(&merger->pipeline->filter, waiter_of(item)->site, item->sample.pid);
	if (item->sample.time >= FIRST_MADE_UP_TIME)
		item->sample.time = 0;
	return NULL;
}

static struct sonde_error *merge(void *context, const struct item *item)
{
	struct merger *merger = context;
	size_t event = is_sample(item) ? item->event->index : SIZE_MAX;
	enum wall_state state = event < merger->states.count ? merger->states.items[event] : 0;

	if (!state)
		return merger->sink(merger->sink_context, item);

	struct item merged = *item;

	merged.event = &merger->catalog->events.items[merger->event];
	if (wall_lacks_stack(item)) {
		merged.frames = &merger->marks[WALL_RUNNING];
		merged.leaf = *merged.frames;
		merged.depth = 1;
	}
	if (state != WALL_RUNNING)
		TRY(mark_wait(merger, state, &merged));
	else if (!is_clock(&item->event->attr))
		merged.sample.period = NS_PER_S / item->event->attr.sample_freq;
	return merger->sink(merger->sink_context, &merged);
}

struct sonde_error *wall_clock_run(struct replay *replay, item_sink *sink, void *context)
{
	struct pipeline *pipeline = replay->pipeline;
	const struct catalog_event *wall = wall_clock_of(pipeline->catalog);

	if (!wall)
		return replay_run(replay, sink, context);

	CLEANUP(merger_free)
	struct merger merger = { pipeline, pipeline->catalog, sink, context, wall->index };

	vec_each(event, &pipeline->catalog->events)
		TRY_ALLOC(vec_push(&merger.states, state_of(pipeline->catalog, event)));
	TRY(add_mark(pipeline, WALL_RUNNING, "[no stack]", &merger.marks[WALL_RUNNING]));
	TRY(add_mark(pipeline, WALL_BLOCKED, "[blocked]", &merger.marks[WALL_BLOCKED]));
	TRY(add_mark(pipeline, WALL_PREEMPTED, "[preempted]", &merger.marks[WALL_PREEMPTED]));
	pipeline->wants |= WANT_STACKS; /* to find the waiters */
	return replay_run(replay, merge, &merger);
}
