/* A process's program and code mappings. A tracer is not told of changes, so it reads /proc. */
#pragma once

#include "record/ptrace/ptrace_journal.h"
#include "record/ptrace/ptrace_proc.h"

struct known_mapping {
	uint64_t start, end;
	uint64_t hash; /* of its line */
};

typedef VEC(struct known_mapping) mapping_list;

/* Set the pid, and leave the rest zero. Any thread may use it. */
struct known_maps {
	pid_t pid;
	pthread_mutex_t lock;
	uint64_t code_start, stack_start, code_size;
	uint64_t programs; /* how many it has been seen to run */
	mapping_list mappings;
	uint64_t read_at, read_cost;
	bool is_suspect; /* a page fault may have come since the last read */
};

void known_maps_free(struct known_maps *maps);

/* Tells the journal if `stat` shows another program. Gives maps->programs. */
uint64_t known_maps_follow_exec(struct known_maps *maps, struct journal *journal, pid_t tid,
				const struct thread_stat *stat);

/* The signs of a change that a stopped thread gives. */
struct map_clues {
	uint64_t pc, code_size;
	bool may_have_faulted;
};

/* Tells the journal of new mappings. */
void known_maps_update(struct known_maps *maps, struct journal *journal, pid_t tid,
		       struct map_clues clues);
