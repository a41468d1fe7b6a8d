/* Which events open on this machine for this user, found by trying. */
#pragma once

#include "base/error.h"

enum event_kind {
	KIND_HARDWARE,
	KIND_SOFTWARE,
	KIND_CACHE,
	KIND_PMU,
	KIND_PFM,
	KIND_TRACEPOINT,
	KIND_COUNT,
};

struct offer {
	enum event_kind kind;
	const char *name;
	const char *alias, *description; /* may be NULL */
};

struct survey {
	/* The question: whether an event is worth trying, and what to do with one that opens. */
	bool (*wants)(void *context, const struct offer *offer);
	void (*take)(void *context, const struct offer *offer);
	void *context;

	/* The answer, for one kind. */
	size_t known, opened;
	struct sonde_error *refusal; /* the first */
};

/* Fails, with the reason, if there are no events of that kind or none of those wanted opens. */
MUST_CHECK struct sonde_error *survey_kind(struct survey *survey, enum event_kind kind);
