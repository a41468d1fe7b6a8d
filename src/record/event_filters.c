#include "record/event_filters.h"

#include "base/file.h"
#include "kernel/pmu_rules.h"
#include "record/address_filters.h"

static void put_condition(struct buffer *out, const char *earlier, const char *text)
{
	if (earlier)
		put_format(out, "(%s) && (%s)", earlier, text);
	else
		put_text(out, text);
}

/* The kernel gives one error for all of these. */
static struct sonde_error *check_for_etm(const struct event *event, const char *filters)
{
	CLEANUP(pmus_free) struct pmus pmus = { 0 };
	CLEANUP(pmu_close) struct pmu pmu = { .directory = -1 };
	long count = 0, ranges = 0;

	for (const char *at = filters; at; at = strchr(at + 1, ',')) {
		bool is_range = starts_with(at + (*at == ','), "filter");

		if (!is_range && at[strcspn(at + 1, "/@,") + 1] == '/')
			return error_new(
				ENOTSUP,
				"CoreSight starts and stops at an address, not in a range");
		count++;
		ranges += is_range;
	}
	if (ranges && ranges < count)
		return error_new(ENOTSUP,
				 "CoreSight takes either ranges, or start and stop, but not both");
	TRY(pmu_open_for(&pmus, &event->attr, &pmu));

	long most = file_read_number(pmu.directory, "nr_addr_filters", count);

	return count > most ? error_new(E2BIG, "CoreSight takes at most %ld filters", most) : NULL;
}

static struct sonde_error *put_addresses(struct buffer *out, const struct event *event,
					 const char *text)
{
	put_text(out, event->filter ?: "");
	TRY(address_filters_translate(text, out));
	return check_for_etm(event, buffer_text(out));
}

static struct sonde_error *add_filter(struct event *event, const char *text)
{
	AUTO_BUFFER struct buffer filter = { 0 };

	if (event->attr.type == PERF_TYPE_TRACEPOINT)
		put_condition(&filter, event->filter, text);
	else if (event->unit == UNIT_ETM)
		TRY(put_addresses(&filter, event, text));
	else
		return error_new(ENOTSUP, "only tracepoints and cs_etm can be filtered, not %s",
				 event->name);
	put_char(&filter, '\0');
	TRY(buffer_check(&filter));
	free(event->filter);
	event->filter = TAKE(filter.data);
	return NULL;
}

struct sonde_error *events_add_filter(struct sonde_events *events, size_t first, const char *text)
{
	if (first == events->list.count)
		return error_new(EINVAL, "it must follow the -e that it is for");
	if (!text[strspn(text, " \t\n")])
		return error_new(EINVAL, "the filter is empty");
	TRY(rules_find_units(events));
	for (size_t i = first; i < events->list.count; i++)
		TRY(add_filter(&events->list.items[i], text));
	return NULL;
}
