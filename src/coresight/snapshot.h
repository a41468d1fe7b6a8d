/*
 * An Arm trace snapshot: a folder of ini files, trace buffers and dumps of memory. It enters as a
 * perf.data, with a process and a queue of trace for each core.
 */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

#define SNAPSHOT_HEAD "snapshot.ini"

/* In the order of perf's metadata. */
enum snapshot_register {
	SNAPSHOT_CONFIGR,
	SNAPSHOT_TRACEIDR,
	SNAPSHOT_IDR0,
	SNAPSHOT_IDR1,
	SNAPSHOT_IDR2,
	SNAPSHOT_IDR8,
	SNAPSHOT_AUTHSTATUS,
	SNAPSHOT_DEVARCH, /* of ETE only */
	SNAPSHOT_REGISTERS,
};

enum buffer_format {
	BUFFER_RAW,
	BUFFER_FRAMED,
	BUFFER_DSTREAM, /* frames from a trace port, in the blocks of Arm's probe */
};

struct snapshot_buffer {
	const char *name;
	enum buffer_format format;
	VEC(const char *) paths;
	uint64_t size;
};

struct snapshot_unit {
	const char *name; /* of its core, if it has one */
	uint32_t cpu;
	size_t core, buffer; /* the first counts among all devices, and may be SIZE_MAX */
	bool is_ete;
	uint64_t registers[SNAPSHOT_REGISTERS];
};

struct snapshot_dump {
	size_t device;
	const char *path; /* absolute */
	const char *space;
	uint64_t address, offset, size;
};

/* All zeroes is none. */
struct snapshot {
	VEC(struct snapshot_buffer) buffers;
	VEC(struct snapshot_unit) units;
	VEC(struct snapshot_dump) dumps;
	VEC(char *) paths;     /* of all its files, absolute */
	VEC(char *) texts;     /* which the names point into */
	struct buffer remarks; /* what is left out: a string for each line */
};

/* Whether the path is that of a snapshot's folder, or of the snapshot.ini in it. */
bool is_snapshot(const char *path);

/* Free it even if this fails. */
MUST_CHECK struct sonde_error *snapshot_read(struct snapshot *snapshot, const char *path);
void snapshot_free(struct snapshot *snapshot);

/* Gives a perf.data that has no name. Close the descriptor even if this fails. */
MUST_CHECK struct sonde_error *snapshot_convert(struct snapshot *snapshot, int *fd);
