#include "cli/diff_events.h"

#include "cli/cli.h"

#define MODIFIERS "ukhIGHpPSDWebRX"

/* Without the modifiers of "cycles:u" or "cpu/cycles/u". */
static size_t bare_length(const char *name)
{
	size_t length = strlen(name), at = length;

	while (at && strchr(MODIFIERS, name[at - 1]))
		at--;
	if (at && name[at - 1] == ':')
		return at - 1;
	return at && name[at - 1] == '/' ? at : length;
}

static bool is_same_name(const char *a, const char *b)
{
	return bare_length(a) == bare_length(b) && !strncmp(a, b, bare_length(a));
}

/* The kernel's generic events have several names, such as "faults" and "page-faults/period=1/". */
static bool is_same_event(const struct catalog_event *a, const struct catalog_event *b)
{
	bool is_generic = a->attr.type == PERF_TYPE_HARDWARE || a->attr.type == PERF_TYPE_SOFTWARE;

	return is_same_name(a->name, b->name) ||
	       (is_generic && a->attr.type == b->attr.type && a->attr.config == b->attr.config);
}

static const struct catalog *catalog_of(const struct comparison *comparison, enum side side)
{
	return comparison->replays[side]->pipeline->catalog;
}

static bool is_sampled(const struct comparison *comparison, enum side side,
		       const struct catalog_event *event)
{
	return profile_of(comparison->sources[side].profile, event->index)->taken.period;
}

static const char *list_sampled(const struct comparison *comparison, enum side side,
				struct buffer *names)
{
	vec_each(event, &catalog_of(comparison, side)->events)
		if (is_sampled(comparison, side, event))
			put_format(names, "%s%s", names->size ? ", " : "", event->name);
	return buffer_text(names);
}

static struct sonde_error *explain_mismatch(const struct comparison *comparison, const char *wanted)
{
	AUTO_BUFFER struct buffer before = { 0 }, after = { 0 };
	const char *names[] = { list_sampled(comparison, BEFORE, &before),
				list_sampled(comparison, AFTER, &after) };

	for (enum side side = BEFORE; side < SIDES; side++)
		if (!*names[side])
			return error_new(EINVAL, "%s has no samples, or none that the filters take",
					 comparison->replays[side]->path);
	return error_new(EINVAL, "the recordings have no event%s%s in common: %s has %s; %s has %s",
			 wanted ? " called " : "", wanted ?: "", comparison->replays[BEFORE]->path,
			 names[BEFORE], comparison->replays[AFTER]->path, names[AFTER]);
}

/* 0 if they are no pair. Modifiers decide only where there is a choice. */
static int fitness(const struct catalog_event *a, const struct catalog_event *b, const char *wanted)
{
	if (!is_same_event(a, b) ||
	    (wanted && !is_same_name(a->name, wanted) && !is_same_name(b->name, wanted)))
		return 0;
	return 1 + equal(a->name, b->name) + 2 * (wanted && equal(a->name, wanted));
}

static void say_caveats(const struct comparison *comparison, bool had_choice)
{
	const struct catalog_event *a = comparison->sources[BEFORE].event;
	const struct catalog_event *b = comparison->sources[AFTER].event;

	if (had_choice)
		say("comparing %s; -e chooses another event", a->name);
	if (a->attr.exclude_kernel != b->attr.exclude_kernel ||
	    a->attr.exclude_user != b->attr.exclude_user)
		say("only one recording leaves out the kernel or user mode, which shows as a "
		    "change");
}

struct sonde_error *choose_events(struct comparison *comparison, const char *wanted)
{
	struct diff_source *sources = comparison->sources;
	int best = 0, pairs = 0;

	vec_each(a, &catalog_of(comparison, BEFORE)->events) {
		vec_each(b, &catalog_of(comparison, AFTER)->events) {
			int fit = fitness(a, b, wanted);

			if (!fit || !is_sampled(comparison, BEFORE, a) ||
			    !is_sampled(comparison, AFTER, b))
				continue;
			pairs++;
			if (fit > best && (!best || is_same_event(a, sources[BEFORE].event))) {
				best = fit;
				sources[BEFORE].event = a;
				sources[AFTER].event = b;
			}
		}
	}
	if (!best)
		return explain_mismatch(comparison, wanted);
	say_caveats(comparison, pairs > 1 && !wanted);
	return NULL;
}
