/* What all records have in common, and the kernel's records about tasks and their memory. */
#pragma once

#include <sonde/sample.h>

#include "base/buffer.h"
#include "base/cursor.h"

enum {
	RECORD_MAX_SIZE = 65528, /* the last multiple of 8 that the 16-bit size can hold */
	BUILD_ID_MAX_SIZE = 20,
	COMM_SIZE = 16,
};

/* Records that recorders add to the kernel's. They have no trailer. */
enum user_record_type {
	RECORD_FIRST_USER_TYPE = 64,
	RECORD_ATTR = 64,
	RECORD_NOTE = 65, /* obsolete in perf, which skips it; sonde's additions travel in it */
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_LAST_OF_PERF = 86,
	RECORD_SIMPLEPERF_KERNEL_SYMBOLS = 32769,
	RECORD_SIMPLEPERF_SPLIT = 32772,
	RECORD_SIMPLEPERF_SPLIT_END = 32773,
	RECORD_SIMPLEPERF_EVENT_IDS = 32774,
	RECORD_SIMPLEPERF_TRACING_DATA = 32777,
	RECORD_LAST_OF_SIMPLEPERF = 32778,
};

/* Newer than the oldest kernel headers that we build with. */
enum {
	RECORD_DEFERRED_CHAIN = 22,
	RECORD_LAST_OF_KERNEL = 22,
};

static inline bool is_known_record(uint32_t type)
{
	return (type && type <= RECORD_LAST_OF_KERNEL) ||
	       (type >= RECORD_FIRST_USER_TYPE && type <= RECORD_LAST_OF_PERF) ||
	       (type >= RECORD_SIMPLEPERF_KERNEL_SYMBOLS && type <= RECORD_LAST_OF_SIMPLEPERF);
}

static inline struct cursor record_body(const struct perf_event_header *record)
{
	return cursor_over(record + 1, record->size - sizeof *record);
}

static inline bool record_in_kernel(const struct perf_event_header *record)
{
	return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static inline bool is_switch(const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

/* The error for a record whose cursor overran. */
MAKES_ERROR struct sonde_error *record_too_short(const struct perf_event_header *record);

/* Starts a record in `out`, and returns the position that record_end needs. */
size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc);

/* Pads the record to a multiple of 8 and fills in its size. */
void record_end(struct buffer *out, size_t start);

struct build_id {
	uint8_t size; /* 0 if there is none */
	uint8_t bytes[BUILD_ID_MAX_SIZE];
};

/* Which file was mapped: by build ID where one is known, else by inode. */
struct file_id {
	struct build_id build_id;
	uint32_t major, minor;
	uint64_t inode, generation;
};

/* Older writers pad a short build ID with zeroes and lose its size, so padding is ignored. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* The 24 bytes that MMAP2 gives a file_id. Its header says which form they have. */
struct file_id take_file_id(struct cursor *cursor, bool has_build_id);
void put_file_id(struct buffer *out, const struct file_id *id);

/* MMAP and MMAP2. */
struct mmap_record {
	int32_t pid, tid;
	uint64_t start, length, offset;
	struct file_id file;
	uint32_t protection, flags;
	bool in_kernel;
	const char *path;
};

struct comm_record {
	int32_t pid, tid;
	bool is_exec;
	const char *name;
};

/* FORK and EXIT. */
struct task_record {
	int32_t pid, parent_pid, tid, parent_tid;
};

MUST_CHECK struct sonde_error *mmap_decode(const struct perf_event_header *record,
					   struct mmap_record *mmap);
MUST_CHECK struct sonde_error *comm_decode(const struct perf_event_header *record,
					   struct comm_record *comm);
MUST_CHECK struct sonde_error *task_decode(const struct perf_event_header *record,
					   struct task_record *task);

/* Whether the decoders, of samples and of the records above, will accept it. */
bool record_is_whole(const struct perf_event_attr *attr, const struct perf_event_header *record);

/* The count of a LOST or LOST_SAMPLES record. */
uint64_t lost_count(const struct perf_event_header *record);

/* These end the record with those fields of `trailer` that `attr` selects. */
void mmap_encode(struct buffer *out, const struct mmap_record *mmap,
		 const struct perf_event_attr *attr, const struct sonde_sample *trailer);
void comm_encode(struct buffer *out, const struct comm_record *comm,
		 const struct perf_event_attr *attr, const struct sonde_sample *trailer);
void lost_encode(struct buffer *out, uint64_t count, const struct perf_event_attr *attr,
		 const struct sonde_sample *trailer);
