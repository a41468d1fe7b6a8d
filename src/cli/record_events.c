#include "cli/record_events.h"

#include <stdio.h>

#include "cli/cli.h"
#include "kernel/diagnose.h"
#include "kernel/missing.h"
#include "output/attr_text.h"
#include "output/text.h"

enum {
	RULE_WIDTH = 60,
};

static void put_imprecision(struct buffer *text, const struct event *event)
{
	struct sonde_error *cause = event->note ? NULL : missing_precise_unit(event);

	put_text(text, "its samples are not precise: ");
	put_on_one_line(text, cause ? sonde_error_message(cause) : event->note);
	sonde_error_free(cause);
}

/* Either :P came down to 0, or the PMU accepts any level and ignores it, as Arm's do. */
static bool lacks_precision(const struct event *event)
{
	return event_is_hardware(event) && !event->only_counts &&
	       (event->most_precise || event->attr.precise_ip) &&
	       (!event->unit || (!event->attr.precise_ip && event->attr.type < PERF_TYPE_MAX));
}

void say_shortfalls(const struct sonde_events *events)
{
	vec_each(event, &events->list) {
		AUTO_BUFFER struct buffer text = { 0 };

		if (lacks_precision(event))
			put_imprecision(&text, event);
		else if (event->note)
			put_text(&text, event->note);
		if (text.size)
			say("%s: %s", event->name, buffer_text(&text));
	}
}

static void put_attr(struct buffer *out, const char *name, const struct perf_event_attr *attr,
		     const struct features *features)
{
	AUTO_BUFFER struct buffer fields = { 0 };
	struct attr_source source = { cursor_over(attr, attr->size), name,
				      feature_body(features, FEATURE_PMU_MAPPINGS) };

	put_attr_text(&fields, &source, &(struct attr_style){ "", "\n", "\t" });
	put_repeated(out, '-', RULE_WIDTH);
	put_text(out, "\nperf_event_attr of ");
	put_printable(out, name);
	put_text(out, ":\n");
	for (const char *line = buffer_text(&fields); *line;) {
		int label = (int)strcspn(line, "\t"), length = (int)strcspn(line, "\n");

		put_format(out, "  %-32.*s %.*s\n", label, line, length - label - 1,
			   line + label + 1);
		line += length + (line[length] != '\0');
	}
}

void print_attrs(const struct sonde_sampler *sampler, const struct features *features)
{
	const struct sonde_events *events = sonde_sampler_events(sampler);
	AUTO_BUFFER struct buffer out = { 0 };

	for (size_t i = 0; i < events->list.count; i++) {
		const struct event *event = &events->list.items[i];
		union long_attr whole = event_long_attr(event);
		const char *reason;
		enum sonde_pebs_mode mode = sonde_events_pebs_mode(events, i, &reason);

		put_attr(&out, event->name, &whole.attr, features);
		if (event->filter)
			put_format(&out, "filter: %s\n", event->filter);
		if (mode != SONDE_PEBS_NONE)
			put_format(&out, "PEBS: %s-entry, as %s\n",
				   mode == SONDE_PEBS_MULTI_ENTRY ? "multi" : "single", reason);
	}
	put_attr(&out, "the tracker of tasks and mappings", &sampler->tracker_attr, features);
	put_repeated(&out, '-', RULE_WIDTH);
	fprintf(stderr, "%s\n", buffer_text(&out));
}
