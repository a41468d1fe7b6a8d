/* Where and when a recording was made, which tells whether a file here can be the one it saw. */
#pragma once

#include "binary/binary.h"
#include "perfdata/format.h"
#include "process/successors.h"

/* All zeroes means that nothing is known, so no file is refused for its origin. */
struct origin {
	bool is_other_host;
	bool is_converted;   /* it has features, but not the host name that perf always writes */
	bool is_snapshot;    /* its files are its own dumps of memory */
	bool is_this_kernel; /* by host name and release */
	bool is_exact;	     /* else it is a copy, and its times are too late */
	uint64_t end;	     /* by the wall clock; 0 if unknown */
	uint64_t first_sample;
	uint64_t wall_offset; /* from a record's time to the wall clock; it errs on the late side */
	struct successors successors;
};

/* The part of a file that a process had mapped as code. Its size is 0 if that is unknown. */
struct extent {
	uint64_t offset, size;
	uint64_t time; /* of its record; 0 if it was mapped before the recording */
};

/* `fd` is the recording's. */
struct origin origin_of(const struct features *features, int fd);

/* Whether the binary's code lies exactly there. */
bool extent_is_code_of(struct extent extent, const struct binary *binary);

/* For a mapping without a build ID. If the user has chosen the file, it need only fit. */
bool origin_admits(const struct origin *origin, const struct binary *binary, const char *path,
		   const struct file_id *id, struct extent extent, bool is_chosen);

/* False if the mapping has no inode, or one that a converter has made up. */
static inline bool origin_has_inode(const struct origin *origin, const struct file_id *id)
{
	return id->inode && (id->major || id->minor) && !origin->is_converted;
}

bool leads_to_inode(const char *path, const struct file_id *id);

/* sonde's recorder mixes the time of change into the generation of a file without a build ID. */
bool is_version_noted(int fd, const struct file_id *id);

/*
 * perf reads the build IDs of its header when it has finished, from whatever then has the path.
 * Whether this file, which has that path and build ID, may be another than the one mapped.
 */
bool origin_doubts_listed_id(const struct origin *origin, const struct binary *binary,
			     const struct file_id *id, struct extent extent);
