/* The exceptions in an instruction trace, each paired with its return. */
#pragma once

#include "pipeline/replay/replay.h"

enum resumption {
	RESUMES_SAME, /* at the instruction that it was taken from */
	RESUMES_NEXT,
	RESUMES_ELSEWHERE,
	RESUMES_UNKNOWN,
	RESUMPTIONS,
};

/* Such as "same". */
const char *resumption_name(enum resumption resumption);

struct occurrence {
	uint64_t number;	 /* counts up from 0, in the order of the trace */
	const struct site *site; /* of `from` */
	uint64_t from, resumed_at;
	uint64_t time;	       /* 0 if it is not known */
	int32_t pid, tid, cpu; /* -1 likewise */
	uint8_t kind;	       /* an `enum exception_kind` */
	uint8_t resumption;    /* an `enum resumption` */
	uint8_t level;	       /* the exception level of `from` */
	bool is_inferred; /* the return was not traced, but the thread's next instruction was */
	char comm[COMM_SIZE];
};

/* Gets each occurrence once, as soon as its end is known; so not in the order of their numbers. */
typedef struct sonde_error *occurrence_sink(void *context, const struct occurrence *occurrence);

/*
 * Runs the replay, and fails if it has no CoreSight trace. `kinds` has a bit for each
 * `enum exception_kind` that is wanted, or is 0 for all. Like the pipeline's filter it chooses
 * among entries, and has no effect on where they resume. Sites last as long as the replay.
 */
MUST_CHECK struct sonde_error *find_exceptions(struct replay *replay, unsigned kinds,
					       occurrence_sink *sink, void *context);
