/* The fields of a perf_event_attr that are set, with perf's names for them and their values. */
#pragma once

#include "output/json.h"
#include "perfdata/format.h"

/* What comes before each field, and between its name and its value. */
struct attr_style {
	const char *before_first, *before_next, *equals;
};

struct attr_source {
	struct cursor bytes;	    /* an attr of any size */
	const char *name;	    /* of its event, which names a tracepoint; or NULL */
	struct cursor pmu_mappings; /* that feature, which names the other types; or empty */
};

void put_attr_text(struct buffer *out, const struct attr_source *source,
		   const struct attr_style *style);

/* An object of the same fields. One that shares its place has the first of its two names. */
void json_attr(struct json *json, const char *key, const struct attr_source *source);

/* One entry of the EVENT_DESC feature. */
struct described_event {
	struct cursor attr, ids;
	const char *name;
};

struct described_event take_described_event(struct cursor *body, uint32_t attr_size);
