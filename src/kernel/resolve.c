#include "kernel/resolve.h"

#include <linux/hw_breakpoint.h>
#include <stdarg.h>
#include <stdio.h>

#include "abi/event_name.h"
#include "kernel/missing.h"
#include "kernel/modifiers.h"
#include "kernel/names.h"
#include "kernel/terms.h"
#include "kernel/tracefs.h"

/* An execute breakpoint must have the one length that the architecture takes. */
#ifdef __aarch64__
#define EXECUTE_LENGTH HW_BREAKPOINT_LEN_4
#else
#define EXECUTE_LENGTH sizeof(long)
#endif

/* How the name before the slashes leads to PMUs. */
enum route {
	BY_PMU,	    /* cpu/event=0x3c/ */
	BY_ALIAS,   /* mem-loads */
	BY_GENERIC, /* cycles or r1a8, on a hybrid CPU */
};

void resolver_free(struct resolver *resolver)
{
	pmus_free(&resolver->pmus);
	close_descriptor(&resolver->tracefs);
}

/* The new event, which has a name and is otherwise blank; or NULL. */
PRINTF_LIKE(2) static struct event *append(struct sonde_events *events, const char *format, ...)
{
	struct event event = { .attr.size = PERF_ATTR_SIZE_VER7 };
	va_list args;

	va_start(args, format);
	bool added = vec_reserve(&events->list, 1) && vasprintf(&event.name, format, args) >= 0;
	va_end(args);
	if (!added)
		return NULL;
	events->list.items[events->list.count] = event;
	return &events->list.items[events->list.count++];
}

/* Named as in cpu_core/cycles,period=1000/u, to tell it from the same event on other PMUs. */
static struct event *append_qualified(struct sonde_events *events, const struct event_spec *spec,
				      const char *pmu, enum route route)
{
	AUTO_BUFFER struct buffer name = { 0 };

	put_format(&name, "%s/%s", pmu, route == BY_PMU ? "" : spec->name);
	vec_each(term, &spec->terms.list) {
		if (route != BY_PMU || term != spec->terms.list.items)
			put_char(&name, ',');
		put_format(&name, "%s%s%s", term->name, *term->value ? "=" : "", term->value);
	}
	return name.failed ? NULL : append(events, "%s/%s", buffer_text(&name), spec->modifiers);
}

/* Sets type and config if `name` means the same on every machine. */
static bool lookup_generic(const char *name, struct perf_event_attr *attr)
{
	uint64_t raw;

	if (!syntax_raw(name, &raw))
		return event_name_lookup(name, attr);
	attr->type = PERF_TYPE_RAW;
	attr->config = raw;
	return true;
}

static void place_on(const struct pmu *pmu, struct event *event)
{
	event->cpus = pmu->cpus;
	event->pmu = cpus_count(&pmu->cpus) ? pmu->type : 0;
}

static struct sonde_error *encode_on(const struct pmu *pmu, const struct event_spec *spec,
				     enum route route, struct event *event)
{
	place_on(pmu, event);
	if (route != BY_GENERIC)
		return terms_encode(&spec->terms, pmu, route == BY_ALIAS ? spec->name : NULL,
				    event);
	lookup_generic(spec->name, &event->attr);
	TRY(terms_apply(&spec->terms, NULL, event));
	terms_aim_generic(pmu, &event->attr);
	return NULL;
}

static struct sonde_error *add_on_each(const struct pmus *pmus, const struct buffer *names,
				       const struct event_spec *spec, enum route route,
				       struct sonde_events *events)
{
	bool several = names_count(names) > 1;
	size_t before = events->list.count;

	for (const char *name = NULL; names_next(names, &name);) {
		CLEANUP(pmu_close) struct pmu pmu;

		TRY(pmu_open(pmus, name, &pmu));
		if (pmu.is_offline)
			continue;

		struct event *event = several ? append_qualified(events, spec, name, route)
					      : append(events, "%s", spec->text);

		TRY_ALLOC(event);
		TRY(encode_on(&pmu, spec, route, event));
	}
	if (events->list.count == before)
		return error_new(ENODEV, "no CPU that can count '%s' is online", spec->name);
	return NULL;
}

static struct sonde_error *add_generic(struct pmus *pmus, const struct event_spec *spec,
				       const struct perf_event_attr *generic,
				       struct sonde_events *events)
{
	if (generic->type != PERF_TYPE_SOFTWARE) {
		TRY(pmus_load(pmus));
		if (pmus_are_hybrid(pmus))
			return add_on_each(pmus, &pmus->cores, spec, BY_GENERIC, events);
	}

	struct event *event = append(events, "%s", spec->text);

	TRY_ALLOC(event);
	event->attr.type = generic->type;
	event->attr.config = generic->config;
	return terms_apply(&spec->terms, NULL, event);
}

/* Most published encodings name the PMU called cpu, which many machines lack. */
static struct sonde_error *no_cpu_pmu(const struct pmus *pmus)
{
	AUTO_BUFFER struct buffer cores = { 0 };

	for (const char *name = NULL; names_next(&pmus->cores, &name);)
		put_format(&cores, "%s%s", cores.size ? " or " : "", name);
	if (cores.size)
		return error_new(ENOENT, "this machine has no PMU called cpu; use %s",
				 buffer_text(&cores));
	return error_new(ENOENT, "this machine has no PMU called cpu, as is usual in a virtual "
				 "machine; cpu-clock works without one");
}

static bool has_unit(const struct pmus *pmus, enum precise_unit unit)
{
	for (const char *name = NULL; names_next(&pmus->names, &name);)
		if (unit_named(name) == unit)
			return true;
	return false;
}

static struct sonde_error *unknown_name(const struct pmus *pmus, const struct event_spec *spec)
{
	AUTO_BUFFER struct buffer known = { 0 };
	const char *name = spec->name;

	if (equal(name, "duration_time") || equal(name, "user_time") || equal(name, "system_time"))
		return error_new(ENOTSUP, "perf's tool event '%s' is not supported", name);
	if (equal(name, "cpu") && spec->has_slashes)
		return no_cpu_pmu(pmus);
	if (strchr(name, '.'))
		return error_new(ENOENT,
				 "unknown event '%s'; names from a vendor's tables need a "
				 "resolver, so give its encoding, as in cpu/event=0xc0,umask=0/",
				 name);
	if (unit_named(name) && !has_unit(pmus, unit_named(name)))
		return error_wrap(missing_unit(unit_named(name), ENOENT), "there is no %s here",
				  name);
	if (spec->has_slashes)
		put_bytes(&known, pmus->names.data, pmus->names.size);
	else if (names_find(&pmus->names, name))
		return error_new(EINVAL, "'%s' is a PMU: write %s/TERMS/ or %s//", name, name,
				 name);
	event_name_list(&known);
	TRY(pmus_all_aliases(pmus, &known));
	return names_error_unknown(spec->has_slashes ? "PMU or event" : "event", name, &known);
}

/* Gives an event from the caller's resolver its PMU's CPUs, and applies the terms. */
static struct sonde_error *complete(struct pmus *pmus, const struct terms *terms,
				    struct event *event)
{
	TRY(pmus_load(pmus));

	const char *name = pmus_with_type(pmus, event->attr.type);

	if (!name)
		return terms_apply(terms, NULL, event);

	CLEANUP(pmu_close) struct pmu pmu;

	TRY(pmu_open(pmus, name, &pmu));
	place_on(&pmu, event);
	return terms_apply(terms, &pmu, event);
}

/* Appends what the caller's resolver makes of `name`, and says in *known whether it did. */
static struct sonde_error *ask(struct resolver *resolver, const char *name,
			       const struct event_spec *spec, struct sonde_events *events,
			       bool *known)
{
	CLEANUP(events_clear) struct sonde_events found = { 0 };

	if (resolver->ask)
		TRY(resolver->ask(resolver->context, name, &found));
	*known = found.list.count;
	vec_each(answer, &found.list) {
		struct event event = *answer;
		size_t index = events->list.count;

		if (found.list.count == 1) /* else each needs its own name */
			event.name = spec->text;
		TRY(events_join(events, event, index));
		TRY(complete(&resolver->pmus, &spec->terms, &events->list.items[index]));
	}
	return NULL;
}

/* In libpfm4's L2_LINES_IN:S and UOPS_ISSUED:c=1:e, the last letter is not perf's modifier. */
static bool may_end_in_own_letter(const struct event_spec *spec)
{
	return strlen(spec->modifiers) == 1 && !strchr("ukhp", *spec->modifiers) &&
	       !spec->has_slashes && !strpbrk(spec->head, "./");
}

static struct sonde_error *ask_about(struct resolver *resolver, struct event_spec *spec,
				     struct sonde_events *events, bool *known)
{
	if (may_end_in_own_letter(spec)) {
		struct sonde_error *error = ask(resolver, spec->text, spec, events, known);

		if (*known) {
			*spec->modifiers = '\0';
			return error;
		}
		sonde_error_free(error);
	}
	return ask(resolver, spec->head, spec, events, known);
}

/* cpu/inst_retired.any,period=1000/ is inst_retired.any/period=1000/, if that is cpu's event. */
static struct sonde_error *ask_about_first_term(struct resolver *resolver, struct event_spec spec,
						struct sonde_events *events, bool *known)
{
	const char *name = spec.terms.list.items++->name;

	spec.terms.list.count--;
	TRY(ask(resolver, name, &spec, events, known));
	if (!*known)
		return NULL;

	uint32_t type = events->list.items[events->list.count - 1].attr.type;

	if (!equal(pmus_with_type(&resolver->pmus, type) ?: "", spec.name))
		return error_new(EINVAL, "'%s' is not an event of %s", name, spec.name);
	return NULL;
}

static struct sonde_error *add_on_pmus(struct resolver *resolver, const struct buffer *names,
				       const struct event_spec *spec, struct sonde_events *events)
{
	size_t before = events->list.count;
	struct sonde_error *error = add_on_each(&resolver->pmus, names, spec, BY_PMU, events);
	const struct term *first = spec->terms.list.items;
	bool known = false;

	if (!error || sonde_error_code(error) != ENOENT || !first || *first->value)
		return error;
	events_truncate(events, before);

	struct sonde_error *second = ask_about_first_term(resolver, *spec, events, &known);

	if (known)
		sonde_error_free(TAKE(error));
	return error_first(error, second);
}

static struct sonde_error *add_named(struct resolver *resolver, struct event_spec *spec,
				     struct sonde_events *events)
{
	AUTO_BUFFER struct buffer names = { 0 };
	struct pmus *pmus = &resolver->pmus;
	struct perf_event_attr generic;
	bool known = false;

	if (lookup_generic(spec->name, &generic))
		return add_generic(pmus, spec, &generic, events);
	TRY(pmus_load(pmus));
	if (spec->has_slashes)
		TRY(pmus_matching(pmus, spec->name, &names));
	if (names.size)
		return add_on_pmus(resolver, &names, spec, events);
	TRY(pmus_with_alias(pmus, spec->name, &names));
	if (names.size)
		return add_on_each(pmus, &names, spec, BY_ALIAS, events);
	TRY(ask_about(resolver, spec, events, &known));
	return known ? NULL : unknown_name(pmus, spec);
}

static struct sonde_error *add_foreign(struct resolver *resolver, struct event_spec *spec,
				       struct sonde_events *events)
{
	bool known = false;

	TRY(ask_about(resolver, spec, events, &known));
	return known ? NULL
		     : error_new(ENOENT, "unknown event, program or modifier in '%s'", spec->head);
}

static struct sonde_error *unknown_tracepoint(int tracefs, const struct event_spec *spec)
{
	CLEANUP(tracepoints_free) struct tracepoints all = { 0 };
	AUTO_BUFFER struct buffer known = { 0 }, name = { 0 };

	TRY(tracefs_match(tracefs, "*", "*", &all));
	vec_each(tracepoint, &all.list)
		put_format(&known, "%s:%s%c", tracepoint->system, tracepoint->name, '\0');
	put_format(&name, "%s:%s", spec->name, spec->tracepoint);
	return names_error_unknown("tracepoint", buffer_text(&name), &known);
}

static struct sonde_error *find_tracepoints(struct resolver *resolver,
					    const struct event_spec *spec,
					    struct tracepoints *found)
{
	if (resolver->tracefs < 0)
		TRY(tracefs_open(&resolver->tracefs));
	return tracefs_match(resolver->tracefs, spec->name, spec->tracepoint, found);
}

/* cycles:x has the form of a tracepoint, but what is wrong with it is the modifier. */
static struct sonde_error *blame_modifiers(struct pmus *pmus, const struct event_spec *spec)
{
	AUTO_BUFFER struct buffer owners = { 0 };
	struct perf_event_attr unused;

	TRY(pmus_load(pmus));
	TRY(pmus_with_alias(pmus, spec->name, &owners));
	if (owners.size || lookup_generic(spec->name, &unused))
		return modifiers_check(spec->tracepoint);
	return NULL;
}

/* A mistake in kvm:NAME is about a tracepoint, even if there is a program called kvm. */
static bool is_tracepoint_system(int tracefs, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "events/%s", name);
	return faccessat(tracefs, path, F_OK, 0) == 0;
}

/* prog:main and INST_RETIRED:ANY have the form of a tracepoint too. */
static struct sonde_error *add_lookalike(struct resolver *resolver, struct event_spec *spec,
					 struct sonde_events *events, bool *known)
{
	struct sonde_error *error = ask_about(resolver, spec, events, known);

	if (*known)
		return error;
	if (is_tracepoint_system(resolver->tracefs, spec->name))
		sonde_error_free(TAKE(error));
	return error_first(blame_modifiers(&resolver->pmus, spec), error);
}

static struct sonde_error *add_tracepoints(struct resolver *resolver, struct event_spec *spec,
					   struct sonde_events *events)
{
	CLEANUP(tracepoints_free) struct tracepoints found = { 0 };
	struct sonde_error *error = find_tracepoints(resolver, spec, &found);

	if (error || !found.list.count) {
		bool known = false;
		struct sonde_error *other = add_lookalike(resolver, spec, events, &known);

		if (!known && !other)
			return error ?: unknown_tracepoint(resolver->tracefs, spec);
		sonde_error_free(error);
		return other;
	}
	vec_each(tracepoint, &found.list) {
		struct event *event = append(events, "%s:%s", tracepoint->system, tracepoint->name);

		TRY_ALLOC(event);
		event->attr.type = PERF_TYPE_TRACEPOINT;
		event->attr.config = tracepoint->id;
		TRY(terms_apply(&spec->terms, NULL, event));
	}
	return NULL;
}

static struct sonde_error *add_breakpoint(const struct event_spec *spec,
					  struct sonde_events *events)
{
	const char *access = *spec->breakpoint.access ? spec->breakpoint.access : "rw";
	uint32_t type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
			(strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
			(strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
	bool executes = type & HW_BREAKPOINT_X;

	if ((size_t)__builtin_popcount(type) != strlen(access) || (executes && access[1]))
		return error_new(EINVAL, "a breakpoint's access is r, w, rw or x, not '%s'",
				 access);

	struct event *event = append(events, "%s", spec->text);

	TRY_ALLOC(event);
	event->attr.type = PERF_TYPE_BREAKPOINT;
	event->attr.bp_type = type;
	event->attr.bp_addr = spec->breakpoint.address;
	event->attr.bp_len =
		spec->breakpoint.length ?: (executes ? EXECUTE_LENGTH : HW_BREAKPOINT_LEN_4);
	return terms_apply(&spec->terms, NULL, event);
}

struct sonde_error *resolve_event(struct resolver *resolver, struct event_spec *spec,
				  struct sonde_events *events)
{
	switch (spec->form) {
	case FORM_TRACEPOINT:
		return add_tracepoints(resolver, spec, events);
	case FORM_BREAKPOINT:
		return add_breakpoint(spec, events);
	case FORM_FOREIGN:
		return add_foreign(resolver, spec, events);
	default:
		return add_named(resolver, spec, events);
	}
}
