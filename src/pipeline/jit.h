/*
 * Names for code that is made at run time. jit_runs.c follows the processes that make it, and jit.c
 * names their frames in a recording. A recorder cannot wait for names, so record/jit_names.h adds
 * them to its file later.
 */
#pragma once

#include <time.h>

#include "binary/jit_index.h"
#include "pipeline/item.h"
#include "pipeline/jit_files.h"
#include "process/namer.h"

/* A process that has JIT code, from its fork or exec to its next exec or its exit. */
struct jit_run {
	pid_t pid;
	uint64_t since, until;	 /* `since` is 0 if it ran before the recording */
	uint64_t seen_at;	 /* when it first had such code */
	uint64_t ended_at;	 /* 0 while it runs */
	struct jit_run *earlier; /* with the same pid */
	struct jit_run *parent;	 /* whose code it has, by a fork */
	size_t children;
	struct jit_files *files; /* NULL until they are needed */

	bool is_loaded;
	struct jit_index index;
};

struct jit_place;
struct replay;

/* All zeroes, but for the namer. */
struct jit {
	struct namer *namer;
	const struct replay *replay; /* NULL in a recorder */
	struct jit_rules rules;

	struct table births;	    /* the times, by pid */
	struct table latest;	    /* the runs, by pid */
	struct table files;	    /* by pid, of the processes that have not ended */
	VEC(struct jit_run *) runs; /* parents first */

	bool is_prepared, has_all_notes, has_warned, has_restarted;
	struct table noted; /* an index of what the recorder has noted, by jit_run_key */
	VEC(struct jit_place) places;
	struct table place_of_code; /* by a hash of its name, size and lines */
};

/* Before the first record. With `any_owner`, it believes the files of other users too. */
void jit_set_recording(struct jit *jit, const struct replay *replay, bool any_owner);

/* Takes each record that is not a sample, in time order, after the machine has. */
MUST_CHECK struct sonde_error *jit_follow(struct jit *jit, const struct item *item);

/* Takes a live MMAP2 before it has its turn, as a container may soon be gone. */
MUST_CHECK struct sonde_error *jit_look_ahead(struct jit *jit,
					      const struct perf_event_header *record);

/* NULL if the process had no JIT code then. */
static inline struct jit_run *jit_run_at(const struct jit *jit, pid_t pid, uint64_t time)
{
	struct jit_run *run = table_pointer(&jit->latest, (uint32_t)pid);

	while (run && run->since > time)
		run = run->earlier;
	return run && time < run->until ? run : NULL;
}

static inline uint64_t jit_run_key(pid_t pid, uint64_t since)
{
	return (since ^ (uint64_t)pid << 41) & INT64_MAX;
}

static inline bool has_monotonic_clock(const struct perf_event_attr *attr)
{
	return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

static inline bool may_be_jit_code(const struct module *module)
{
	return module->kind == MODULE_ANONYMOUS || module->kind == MODULE_FILE;
}

/* Sets run->files. */
MUST_CHECK struct sonde_error *jit_need_files(struct jit *jit, struct jit_run *run);

/* The run at this index must have no children, and no samples under way. */
void jit_forget_run(struct jit *jit, size_t index);
void jit_forget_all(struct jit *jit);

/* Takes a note of a recording, and passes over those that are not of JIT code. */
MUST_CHECK struct sonde_error *jit_take_note(struct jit *jit,
					     const struct perf_event_header *record);

/*
 * For a sample's frame in a MODULE_ANONYMOUS, or in a file that may have no name for it. It moves
 * the frame to a module and an offset that stand for the code that was there at the time, if that
 * is known.
 */
MUST_CHECK struct sonde_error *jit_locate(struct jit *jit, const struct item *item,
					  struct frame *frame);

/* Gives a site that has just been described its file and line, if a jitdump file has them. */
void jit_add_line(const struct jit *jit, struct site *site);

/* For another recording: forgets all processes. Code that is alike will share a place. */
void jit_restart(struct jit *jit);
void jit_free(struct jit *jit);
