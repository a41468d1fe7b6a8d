#include "output/report/report.h"

#include "output/amounts.h"
#include "output/report/report_text.h"
#include "output/text.h"
#include "output/trust.h"

#define ANONYMOUS_GROUP "{anon_group}"
#define TIP "sonde report, without --stdio, has the gist on one screen"

/* Events that follow each other in the catalog, and share a table. */
struct event_group {
	const char *name; /* NULL if it was not recorded as one */
	size_t first, count;
};

/* Some Intel CPUs need this leader, which has no samples. As in perf, it makes no group. */
static bool only_enables_loads(const struct replay *replay, size_t leader)
{
	return strstr(replay->pipeline->catalog->events.items[leader].name, "mem-loads-aux");
}

static struct event_group group_at(const struct report *report, size_t first)
{
	const struct replay *replay = report->keys.replay;
	struct cursor groups = feature_body(reader_features(replay->reader), FEATURE_GROUP_DESC);
	enum grouping grouping = report->plan.options->grouping;
	size_t most = replay->pipeline->catalog->events.count - first;
	uint32_t count = grouping == GROUPS_NONE ? 0 : take_u32(&groups);

	for (uint32_t i = 0; i < count && !groups.overrun; i++) {
		const char *name = take_sized_string(&groups);
		uint32_t leader = take_u32(&groups), members = take_u32(&groups);

		if (leader == first && members > 1 && !only_enables_loads(replay, first))
			return (struct event_group){ equal(name, ANONYMOUS_GROUP) ? "anon group"
										  : name,
						     first, MIN(members, most) };
	}
	return (struct event_group){ NULL, first, !count && grouping == GROUPS_FORCED ? most : 1 };
}

static void put_rounded_count(struct buffer *out, uint64_t count)
{
	const char *unit = " KMG";

	for (; count > 1000 && unit[1]; unit++)
		count /= 1000;
	put_decimal(out, count, 0, ' ');
	put_char(out, *unit);
}

static void put_sort_order(struct buffer *out, const struct report_options *options)
{
	if (!options->sort_text && has_own_fields(options))
		return;
	put_text(out, "# Sort order   : ");
	put_text(out, !options->sort_text     ? MEMORY_KEYS
		      : options->extends_sort ? MEMORY_KEYS ","
					      : "");
	put_printable(out, options->sort_text ? options->sort_text + options->extends_sort : "");
	put_char(out, '\n');
}

static void put_title(struct buffer *out, const struct sheet *sheet, struct event_group group)
{
	const struct plan *plan = &sheet->report->plan;
	struct weight whole = { 0 };

	vec_each(event, &sheet->events)
		weight_add(&whole, event->whole);
	put_text(out, "# Samples: ");
	put_rounded_count(out, whole.samples);
	put_text(out, group.count > 1 ? " of events '" : " of event '");
	if (group.name) {
		put_printable(out, group.name);
		put_text(out, " { ");
	}
	vec_each(event, &sheet->events) {
		put_text(out, event == sheet->events.items ? "" : ", ");
		put_printable(out, event->event->name);
	}
	put_text(out, group.name ? " }'" : "'");
	put_text(out,
		 plan->mode == MODE_MEMORY ? "\n# Total weight : " : "\n# Event count (approx.): ");
	put_decimal(out, whole.period, 0, ' ');
	put_char(out, '\n');
	if (is_wall_clock(sheet->events.items->event)) {
		put_text(out, "# Time: ");
		put_split(out, &sheet->report->split);
		put_char(out, '\n');
	}
	if (plan->mode == MODE_MEMORY)
		put_sort_order(out, plan->options);
	put_text(out, "#\n");
}

static struct sonde_error *print_group(struct buffer *out, struct report *report,
				       struct event_group group)
{
	AUTO_VEC VEC(size_t) sampled = { 0 };

	for (size_t i = group.first; i < group.first + group.count; i++)
		if (profile_of(&report->profile, i)->recorded.samples)
			TRY_ALLOC(vec_push(&sampled, i));
	if (!sampled.count)
		return NULL;

	CLEANUP(sheet_free) struct sheet sheet;

	TRY(sheet_init(&sheet, report, sampled.items, sampled.count));
	if (!report->plan.options->is_quiet)
		put_title(out, &sheet, group);
	TRY(print_sheet(out, &sheet));
	put_text(out, "\n\n");
	return NULL;
}

static void put_preamble(struct buffer *out, const struct report *report)
{
	for (const struct column *column = report->plan.columns; column->kind; column++) {
		if (!column->only_value)
			continue;
		put_format(out, "# %s: ", column->kind->name);
		put_printable(out, column->only_value);
		put_char(out, '\n');
	}
	if (report->plan.options->is_quiet)
		return;
	put_text(out, "#\n# Total Lost Samples: ");
	put_decimal(out, quality_lost(&report->keys.replay->pipeline->quality), 0, ' ');
	put_text(out, "\n#\n");
}

static struct sonde_error *print_text(struct buffer *out, struct report *report)
{
	const struct catalog *catalog = report->keys.replay->pipeline->catalog;

	put_preamble(out, report);
	for (size_t first = 0; first < catalog->events.count;) {
		struct event_group group = group_at(report, first);

		TRY(print_group(out, report, group));
		first += group.count;
	}
	if (!report->plan.options->is_quiet)
		put_text(out, "#\n# (Tip: " TIP ")\n#\n");
	return NULL;
}

static struct sonde_error *print_json(struct buffer *out, struct report *report)
{
	const struct replay *replay = report->keys.replay;
	struct json json = { out };

	json_open(&json, NULL, '{');
	json_trust(&json, replay->pipeline, replay_damage(replay));
	json_open(&json, "events", '[');
	vec_each(event, &replay->pipeline->catalog->events) {
		if (is_in_wall_clock(replay->pipeline->catalog, event))
			continue;

		CLEANUP(sheet_free) struct sheet sheet;

		TRY(sheet_init(&sheet, report, &event->index, 1));
		json_open(&json, NULL, '{');
		json_text(&json, "name", label_of_event(&report->keys.full, event).text);
		if (is_wall_clock(event))
			json_split(&json, "wall_us", &report->split);
		TRY(print_sheet_json(&json, &sheet));
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
	put_char(out, '\n');
	return keys_check(&report->keys);
}

struct sonde_error *print_report(struct replay *replay, const struct report_options *options)
{
	CLEANUP(report_free) struct report report;
	AUTO_BUFFER struct buffer out = { 0 };

	TRY(report_gather(&report, replay, options));
	TRY(options->as_json ? print_json(&out, &report) : print_text(&out, &report));
	return print_buffer(&out);
}
