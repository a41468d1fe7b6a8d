#include "kernel/events.h"

#include <stdio.h>

#include "kernel/modifiers.h"
#include "kernel/resolve.h"
#include "kernel/uprobe.h"

struct sonde_error *sonde_events_new(struct sonde_events **events)
{
	TRY_ALLOC(*events = calloc(1, sizeof **events));
	return NULL;
}

void events_truncate(struct sonde_events *events, size_t count)
{
	while (events->list.count > count) {
		struct event *event = &events->list.items[--events->list.count];

		free(event->name);
		free(event->filter);
		free(event->cgroup);
		uprobe_release(event->uprobe);
	}
}

void events_clear(struct sonde_events *events)
{
	events_truncate(events, 0);
	vec_free(&events->list);
}

void sonde_events_free(struct sonde_events *events)
{
	if (events)
		events_clear(events);
	free(events);
}

static struct sonde_error *copy_texts(struct event *event)
{
	AUTO_FREE char *name = strdup(event->name), *filter = NULL, *cgroup = NULL;

	TRY_ALLOC(name);
	TRY_ALLOC(!event->filter || (filter = strdup(event->filter)));
	TRY_ALLOC(!event->cgroup || (cgroup = strdup(event->cgroup)));
	event->name = TAKE(name);
	event->filter = TAKE(filter);
	event->cgroup = TAKE(cgroup);
	return NULL;
}

struct sonde_error *events_join(struct sonde_events *events, struct event event, size_t leader)
{
	TRY_ALLOC(vec_reserve(&events->list, 1));
	TRY(copy_texts(&event));
	event.uprobe = uprobe_retain(event.uprobe);
	event.leader = leader;
	if (leader != events->list.count) {
		/* The kernel takes these from the leader alone. */
		struct perf_event_attr *leading = &events->list.items[leader].attr;

		leading->pinned |= event.attr.pinned;
		leading->exclusive |= event.attr.exclusive;
		event.attr.pinned = event.attr.exclusive = 0;
	}
	events->list.items[events->list.count++] = event;
	return NULL;
}

struct sonde_error *events_copy(struct sonde_events *empty, const struct sonde_events *events)
{
	vec_each(event, &events->list)
		TRY(events_join(empty, *event, event->leader));
	return NULL;
}

/*
 * The members that share a PMU with `model`, and those that can count anywhere. These are held
 * to that PMU's CPUs, so that their copies in other groups do not count the same thing again.
 */
static struct sonde_error *add_group_like(struct sonde_events *events,
					  const struct sonde_events *members,
					  const struct event *model)
{
	size_t leader = events->list.count;

	vec_each(member, &members->list) {
		struct event event = *member;

		if (member->pmu && member->pmu != model->pmu)
			continue;
		event.pmu = model->pmu;
		event.cpus = model->cpus;
		TRY(events_join(events, event, leader));
	}
	return NULL;
}

static bool is_first_of_its_pmu(const struct sonde_events *members, const struct event *member)
{
	const struct event *first = members->list.items;

	while (first->pmu != member->pmu)
		first++;
	return first == member;
}

/* The kernel refuses a group that spans hardware PMUs, so each gets its own. */
static struct sonde_error *add_groups(struct sonde_events *events,
				      const struct sonde_events *members)
{
	size_t before = events->list.count;

	vec_each(member, &members->list)
		if (member->pmu && is_first_of_its_pmu(members, member))
			TRY(add_group_like(events, members, member));
	if (events->list.count == before)
		return add_group_like(events, members, members->list.items);
	return NULL;
}

static struct sonde_error *add_member(struct sonde_events *members, struct resolver *resolver,
				      struct event_spec *spec, const char *group_modifiers)
{
	size_t first = members->list.count;
	struct sonde_error *error = resolve_event(resolver, spec, members);

	if (error) /* other errors name the event themselves */
		return spec->terms.list.count ? error_wrap(error, "%s", spec->text) : error;
	for (size_t i = first; i < members->list.count; i++)
		TRY(modifiers_apply(spec->modifiers, group_modifiers, &members->list.items[i]));
	return NULL;
}

static struct sonde_error *add_next_item(struct sonde_events *events, struct resolver *resolver,
					 struct parser *parser)
{
	CLEANUP(item_spec_free) struct item_spec item = { 0 };
	CLEANUP(events_clear) struct sonde_events members = { 0 };

	TRY(syntax_next_item(parser, &item));
	vec_each(spec, &item.events)
		TRY(add_member(&members, resolver, spec, item.modifiers));
	if (item.is_group)
		return add_groups(events, &members);
	vec_each(member, &members.list)
		TRY(events_join(events, *member, events->list.count));
	return NULL;
}

struct sonde_error *sonde_events_add(struct sonde_events *events, const char *text)
{
	CLEANUP(resolver_free)
	struct resolver resolver = {
		.tracefs = -1,
		.ask = events->resolver,
		.context = events->resolver_context,
	};
	struct parser parser = parser_over(text);
	struct sonde_error *error = NULL;
	size_t before = events->list.count;

	while (!error && !parser.done)
		error = add_next_item(events, &resolver, &parser);
	if (error)
		events_truncate(events, before);
	return error;
}

struct sonde_error *sonde_events_add_attr(struct sonde_events *events, const char *name,
					  const struct perf_event_attr *attr)
{
	struct event event = {
		.name = (char *)name,
		.chose_privilege = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv,
		.chose_guest = attr->exclude_guest || attr->exclude_host,
	};

	memcpy(&event.attr, attr, PERF_ATTR_SIZE_VER7);
	event.attr.size = PERF_ATTR_SIZE_VER7;
	return events_join(events, event, events->list.count);
}

struct sonde_error *sonde_events_add_uprobe(struct sonde_events *events, const char *name,
					    const char *path, const uint64_t *offsets, size_t count,
					    bool on_return)
{
	struct event event = {
		.name = (char *)name,
		.attr = { .type = PERF_TYPE_TRACEPOINT, .size = PERF_ATTR_SIZE_VER7 },
	};

	TRY(uprobe_define(path, offsets, count, on_return, &event.uprobe));
	event.attr.config = event.uprobe->tracepoint.id;

	struct sonde_error *error = events_join(events, event, events->list.count);

	uprobe_release(event.uprobe);
	return error;
}

void sonde_events_set_resolver(struct sonde_events *events, sonde_resolver *resolver, void *context)
{
	events->resolver = resolver;
	events->resolver_context = context;
}

struct sonde_error *sonde_resolver_error(int code, const char *message)
{
	return error_new(code, "%s", message);
}

size_t sonde_events_count(const struct sonde_events *events)
{
	return events->list.count;
}

const char *sonde_events_name(const struct sonde_events *events, size_t index)
{
	return events->list.items[index].name;
}

const struct perf_event_attr *sonde_events_attr(const struct sonde_events *events, size_t index)
{
	return &events->list.items[index].attr;
}

struct perf_event_attr *sonde_events_edit(struct sonde_events *events, size_t index)
{
	return &events->list.items[index].attr;
}

union long_attr event_long_attr(const struct event *event)
{
	union long_attr whole = { event->attr };

	for (size_t i = 0; i < ARRAY_SIZE(event->later_configs); i++) {
		whole.later_configs[i] = event->later_configs[i];
		if (event->later_configs[i])
			whole.attr.size = (uint32_t)(sizeof whole.start + (i + 1) * sizeof(__u64));
	}
	return whole;
}

bool event_is_probe(const struct event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT || event->attr.type == PERF_TYPE_BREAKPOINT;
}

bool event_is_hardware(const struct event *event)
{
	return event->attr.type != PERF_TYPE_SOFTWARE && !event_is_probe(event);
}

bool events_share_cpus(const struct event *a, const struct event *b)
{
	cpus_each(cpu, &a->cpus)
		if (event_counts_on(b, cpu))
			return true;
	return !cpus_count(&a->cpus);
}

bool event_needs_kernel(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (event->chose_privilege)
		return !attr->exclude_kernel;
	return attr->type == PERF_TYPE_TRACEPOINT ||
	       (attr->type == PERF_TYPE_SOFTWARE &&
		(attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		 attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
		 attr->config == PERF_COUNT_SW_CGROUP_SWITCHES));
}

/* True of cycles:p and cpu/event=1/, but not of sched:sched_switch or mem:0x1000/8. */
static bool ends_in_modifiers(const char *name)
{
	const char *last_part = NULL;

	for (const char *mark = name; (mark = strpbrk(mark, ":/"));)
		last_part = ++mark;
	return last_part && modifiers_recognized(last_part);
}

struct sonde_error *event_rename_user_only(struct event *event)
{
	const char *colon = ends_in_modifiers(event->name) ? "" : ":";
	char *name;

	TRY_ALLOC(asprintf(&name, "%s%su", event->name, colon) >= 0);
	free(event->name);
	event->name = name;
	return NULL;
}
