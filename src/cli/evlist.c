#include <inttypes.h>

#include "cli/cli.h"
#include "cli/input.h"
#include "output/attr_text.h"
#include "output/json.h"
#include "output/text.h"
#include "output/tracepoint/tracepoint_formats.h"

enum {
	OPTION_TRACE_FIELDS = FIRST_AFTER_INPUT,
	OPTION_JSON,
};

struct settings {
	struct input input;
	bool shows_attrs, shows_groups, shows_rates, shows_trace_fields, as_json;
};

struct listing {
	const struct settings *settings;
	const struct catalog *catalog;
	const struct features *features;
	struct trace_formats formats;
	struct cursor described; /* what is left of the EVENT_DESC feature */
	uint32_t described_size;
	struct buffer out;
};

static const struct option_spec options[] = {
	INPUT_OPTIONS,
	{ 'v', "verbose", NULL, "show each field of the attr that is set" },
	{ 'F', "freq", NULL, "show the frequency or period" },
	{ 'g', "group", NULL, "show each group on one line" },
	{ OPTION_TRACE_FIELDS, "trace-fields", NULL, "show the fields of tracepoints" },
	{ OPTION_JSON, "json", NULL, "print all of that as JSON" },
	{ 0 },
};

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;

	settings->shows_attrs |= id == 'v';
	settings->shows_rates |= id == 'F';
	settings->shows_groups |= id == 'g';
	settings->shows_trace_fields |= id == OPTION_TRACE_FIELDS;
	settings->as_json |= id == OPTION_JSON;
	if (settings->shows_groups && (settings->shows_attrs || settings->shows_rates))
		return error_new(EINVAL, "-g goes with neither -v nor -F");
	return input_apply(&settings->input, id, value);
}

/* Call it for each event in turn. The catalog lacks the fields that are newer than our headers. */
static struct attr_source next_attr(struct listing *listing, const struct catalog_event *event)
{
	struct cursor whole =
		take_described_event(&listing->described, listing->described_size).attr;
	bool is_longer = cursor_left(&whole) > sizeof event->attr &&
			 memcmp(whole.pos, &event->attr, sizeof event->attr) == 0;

	return (struct attr_source){
		is_longer ? whole : cursor_over(&event->attr, sizeof event->attr),
		event->name,
		feature_body(listing->features, FEATURE_PMU_MAPPINGS),
	};
}

static const struct tep_format_field *trace_fields(const struct listing *listing,
						   const struct catalog_event *event)
{
	const struct trace_format *format = trace_format_of(&listing->formats, event->attr.config);

	return format ? format->event->format.fields : NULL;
}

static void put_trace_fields(struct listing *listing, const struct catalog_event *event,
			     const char *before)
{
	const struct tep_format_field *field = trace_fields(listing, event);

	put_text(&listing->out, before);
	if (event->attr.type != PERF_TYPE_TRACEPOINT || !field) {
		put_text(&listing->out, event->attr.type == PERF_TYPE_TRACEPOINT
						? "(no trace field)"
						: "(not a tracepoint)");
		return;
	}
	for (before = "trace_fields: "; field; field = field->next, before = ",") {
		put_text(&listing->out, before);
		put_printable(&listing->out, field->name);
	}
}

static void put_event(struct listing *listing, const struct catalog_event *event)
{
	static const struct attr_style style = { ": ", ", ", ": " };
	const struct settings *settings = listing->settings;
	struct attr_source attr = next_attr(listing, event);
	struct buffer *out = &listing->out;

	put_printable(out, event->name);
	if (settings->shows_attrs)
		put_attr_text(out, &attr, &style);
	else if (settings->shows_rates)
		put_format(out, ": sample_%s=%" PRIu64, event->attr.freq ? "freq" : "period",
			   (uint64_t)event->attr.sample_period);
	if (settings->shows_trace_fields)
		put_trace_fields(listing, event,
				 settings->shows_attrs || settings->shows_rates ? ", " : ": ");
	put_char(out, '\n');
}

static bool follows_leader(const struct catalog *catalog, size_t index)
{
	return index < catalog->events.count && catalog->events.items[index].leader != index;
}

static void put_in_group(struct listing *listing, const struct catalog_event *event)
{
	bool follows = follows_leader(listing->catalog, event->index);
	bool is_followed = follows_leader(listing->catalog, event->index + 1);

	put_text(&listing->out, is_followed && !follows ? "{" : "");
	put_printable(&listing->out, event->name);
	put_text(&listing->out, is_followed ? "," : follows ? "}\n" : "\n");
}

static void put_lines(struct listing *listing)
{
	const struct settings *settings = listing->settings;
	bool has_tracepoints = false, has_groups = false;

	vec_each(event, &listing->catalog->events) {
		(settings->shows_groups ? put_in_group : put_event)(listing, event);
		has_tracepoints |= event->attr.type == PERF_TYPE_TRACEPOINT;
		has_groups |= event->leader != event->index;
	}
	if (has_tracepoints && !settings->shows_trace_fields)
		say("--trace-fields shows the fields of the tracepoints");
	if (has_groups && !settings->shows_groups)
		say("-g shows which events are in groups");
}

static void json_event(struct json *json, struct listing *listing,
		       const struct catalog_event *event)
{
	struct attr_source attr = next_attr(listing, event);

	json_open(json, NULL, '{');
	json_untrusted_text(json, "name", event->name);
	json_number(json, "leader", event->leader);
	json_open(json, "ids", '[');
	vec_each(id, &event->ids)
		json_number(json, NULL, *id);
	json_close(json, ']');
	json_attr(json, "attr", &attr);
	if (event->attr.type == PERF_TYPE_TRACEPOINT) {
		json_open(json, "trace_fields", '[');
		for (const struct tep_format_field *field = trace_fields(listing, event); field;
		     field = field->next)
			json_untrusted_text(json, NULL, field->name);
		json_close(json, ']');
	}
	json_close(json, '}');
}

static void put_json(struct listing *listing)
{
	struct json json = { &listing->out };

	json_open(&json, NULL, '[');
	vec_each(event, &listing->catalog->events)
		json_event(&json, listing, event);
	json_close(&json, ']');
	put_char(&listing->out, '\n');
}

static void listing_free(struct listing *listing)
{
	trace_formats_free(&listing->formats);
	buffer_free(&listing->out);
}

/* A pipe may name its events at any time before the first sample. */
static struct sonde_error *read_to_first_sample(struct reader *reader)
{
	const struct perf_event_header *record;

	do {
		reader_recycle_all(reader);
		TRY(reader_next(reader, &record));
	} while (record && record->type != PERF_RECORD_SAMPLE &&
		 record->type != RECORD_FINISHED_ROUND);
	return NULL;
}

static struct sonde_error *list_events(struct settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };
	CLEANUP(listing_free) struct listing listing = { settings };

	TRY(input_open(&settings->input, &replay));
	TRY(read_to_first_sample(replay.reader));
	listing.catalog = reader_catalog(replay.reader);
	listing.features = reader_features(replay.reader);
	listing.described = feature_body(listing.features, FEATURE_EVENT_DESC);
	take_u32(&listing.described); /* the count */
	listing.described_size = take_u32(&listing.described);
	if ((settings->shows_trace_fields || settings->as_json) &&
	    listing.features->bodies[FEATURE_TRACING_DATA].size)
		TRY(trace_formats_read(&listing.formats,
				       feature_body(listing.features, FEATURE_TRACING_DATA)));
	(settings->as_json ? put_json : put_lines)(&listing);
	return print_buffer(&listing.out) ?: input_say_if_cut(&replay);
}

int run_evlist(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde evlist [OPTION]... [RECORDING]\n"
		"Lists the events of a recording.\n",
		options,
		apply,
		.examples = "  sonde evlist -v  # with each event's attr\n",
	};
	struct settings settings = { 0 };
	int status;

	if (options_read(&command, argc, argv, &settings, &status))
		status = say_error(list_events(&settings), EXIT_FAILURE);
	input_free(&settings.input);
	return status;
}
