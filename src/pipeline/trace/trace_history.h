/*
 * What threads were called and what processes had mapped, at any moment of a recording. A moment is
 * a record's time, or its number if records have none. An era ends only where something is undone,
 * so its space also has what was added during it.
 */
#pragma once

#include "process/machine.h"

struct era {
	uint64_t end;	      /* the first moment after it; UINT64_MAX if it is the last so far */
	struct space *space;  /* of a process */
	int32_t pid;	      /* of a thread */
	char comm[COMM_SIZE]; /* of a thread */
};

typedef VEC(struct era) era_list;

/* All zeroes is an empty one. */
struct history {
	struct table threads, processes; /* of era_list, in order */
};

/* Takes each record in order, before the machine does. */
MUST_CHECK struct sonde_error *history_follow(struct history *history,
					      const struct machine *machine,
					      const struct perf_event_header *record,
					      uint64_t moment);

/* After the last record. From then on it does not change. */
MUST_CHECK struct sonde_error *history_finish(struct history *history,
					      const struct machine *machine);
void history_free(struct history *history);

/* NULL for an unknown id. Later eras follow it in the array, up to one without an end. */
const struct era *era_at(const struct table *eras, int32_t id, uint64_t moment);
