/* The thread that a trace is in, and the code that it sees, as the trace goes on. */
#pragma once

#include "pipeline/trace/trace_history.h"
#include "process/code_images.h"

enum {
	VIEW_WINDOWS = 4,
};

/* It never changes, and lasts as long as its view. */
struct traced_thread {
	int32_t pid, tid;
	char comm[COMM_SIZE];
	struct space *space;
};

/* All zeroes, but for the first three. */
struct view {
	const struct history *history;
	const struct machine *machine;
	struct code_images *images;

	const struct traced_thread *thread;
	const struct era *era;	   /* of its process; or NULL */
	uint64_t earliest, latest; /* the trace is between these moments, */
	bool is_exact;		   /* and close to the first */
	bool is_guest;
	struct code_window windows[VIEW_WINDOWS];
	size_t misses;

	struct sonde_error *error;
	struct table newest; /* by tid */
	VEC(struct traced_thread *) threads;
};

void view_free(struct view *view);

/* These leave their error in the view. `pid` is for a thread that the history does not know. */
void view_enter(struct view *view, int32_t pid, int32_t tid, bool is_guest);
void view_set_moment(struct view *view, uint64_t moment);

/* An etm_code_reader for a view. It may find that time has passed, and so change the thread. */
size_t view_read(void *context, uint64_t address, void *bytes, size_t size);

/* For an address that cannot be read. The module may be NULL. */
const char *view_why_missing(struct view *view, uint64_t address, const struct module **module);

/* Looks at the space of a thread that another view has found. */
void view_revisit(struct view *view, const struct traced_thread *thread);
