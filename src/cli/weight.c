#include "cli/weight.h"

#include "cli/cli.h"

struct sonde_error *parse_weight(const char *text, enum weighing *weighing)
{
	static const char *const names[] = {
		[WEIGH_SAMPLES] = "samples",
		[WEIGH_PERIOD] = "period",
		[WEIGH_WALL] = "wall",
	};

	for (*weighing = WEIGH_SAMPLES; *weighing < ARRAY_SIZE(names); ++*weighing)
		if (equal(text, names[*weighing]))
			return NULL;
	return error_new(EINVAL, "'%s' is none of samples, period and wall", text);
}

static struct sonde_error *do_without_waits(const struct replay *replay)
{
	if (!wall_event(replay->pipeline->catalog, WALL_RUNNING))
		return error_new(ENODATA,
				 "--weight wall needs time, but %s has neither waits nor a clock; "
				 "record with --off-cpu",
				 replay->path);
	say("%s has no waiting time, so this is its CPU time alone; record with --off-cpu",
	    replay->path);
	return NULL;
}

struct sonde_error *weight_apply(struct replay *replay, enum weighing weighing, const char *event)
{
	AUTO_BUFFER struct buffer note = { 0 };

	if (!has_waits(replay->pipeline->catalog))
		return weighing == WEIGH_WALL ? do_without_waits(replay) : NULL;
	if (event ? !equal(event, WALL_CLOCK_EVENT) : weighing && weighing != WEIGH_WALL)
		return NULL;
	TRY(wall_clock_add(replay, &note));
	if (note.size)
		say("%s: %s", replay->path, buffer_text(&note));
	return NULL;
}

struct sonde_error *weight_apply_to_pair(struct replay *a, struct replay *b, enum weighing weighing,
					 const char *event)
{
	bool a_waits = has_waits(a->pipeline->catalog), b_waits = has_waits(b->pipeline->catalog);

	if (weighing == WEIGH_SAMPLES)
		return error_new(EINVAL, "the number of samples depends on their rate, so diff's "
					 "--weight is period or wall");
	if (a_waits == b_waits)
		return weight_apply(a, weighing, event) ?: weight_apply(b, weighing, event);
	if (weighing == WEIGH_WALL)
		return error_new(ENODATA,
				 "%s has no waiting time to compare; record it with --off-cpu",
				 (a_waits ? b : a)->path);
	return NULL;
}
