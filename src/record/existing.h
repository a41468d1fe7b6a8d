/* Makes up the records that the kernel would have sent, had we been there from the start. */
#pragma once

#include "abi/record.h"
#include "binary/kallsyms.h"

/* The records have no time, and the trailer that `attr` asks for. */
struct existing {
	struct buffer *out;
	const struct perf_event_attr *attr; /* its mmap_data asks for more than code */
};

/* Fills in all but the ids from a line of /proc/PID/maps, into which the path points. */
bool mapping_parse(const char *line, struct mmap_record *mmap);

/* A process as it is just after an exec. */
void existing_put_name(const struct existing *existing, pid_t pid, const char *name);

/* Its threads and its mappings. One that is gone, or is not ours to see, gives what can be had. */
MUST_CHECK struct sonde_error *existing_put_process(const struct existing *existing, pid_t pid);

/* The kernel itself, its modules, and its BPF programs. */
MUST_CHECK struct sonde_error *existing_put_kernel(const struct existing *existing,
						   const struct kallsyms *kallsyms);
