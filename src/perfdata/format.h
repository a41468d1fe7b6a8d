/* The perf.data container: its header, and the features that follow the records. */
#pragma once

#include "abi/catalog.h"

#define PERFDATA_MAGIC "PERFILE2"

/* The OSRELEASE of what was a trace snapshot. It maps dumps of memory, which need not be ELF. */
#define SNAPSHOT_RELEASE "trace snapshot"

struct section {
	uint64_t offset, size;
};

/* A stream that went through a pipe has only the first two fields. */
struct file_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_entry_size; /* an attr and the section of its ids */
	struct section attrs, data, obsolete;
	uint64_t features[4];
};

enum {
	PIPE_HEADER_SIZE = offsetof(struct file_header, attr_entry_size),
	EVENT_UPDATE_NAME = 2,
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUDESC = 8,
	FEATURE_CPUID = 9,
	FEATURE_TOTAL_MEM = 10,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_CPU_TOPOLOGY = 13,
	FEATURE_BRANCH_STACK = 15,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_GROUP_DESC = 17,
	FEATURE_AUXTRACE = 18,
	FEATURE_STAT = 19,
	FEATURE_CACHE = 20,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_CLOCKID = 23,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_COMPRESSED = 27,
	FEATURE_CPU_PMU_CAPS = 28,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_HYBRID_TOPOLOGY = 30,
	FEATURE_PMU_CAPS = 31,
	FEATURE_E_MACHINE = 33,
	FEATURE_LAST_OF_PERF = 34,
	FEATURE_SIMPLEPERF_FILES = 128,
	FEATURE_SIMPLEPERF_INFO = 129,
	FEATURE_SIMPLEPERF_FILES2 = 132,
	FEATURE_LAST_OF_SIMPLEPERF = 134,
	FEATURE_LIMIT = 256,
};

/* Whether the record holds what a finished file has in its header and its features. */
static inline bool record_describes_file(const struct perf_event_header *record)
{
	return record->type == RECORD_ATTR || record->type == RECORD_FEATURE ||
	       record->type == RECORD_TRACING_DATA || record->type == RECORD_EVENT_UPDATE;
}

/* The body of each feature. A writer leaves out those that are empty. */
struct features {
	struct buffer bodies[FEATURE_LIMIT];
	uint64_t present[FEATURE_LIMIT / 64]; /* in a recording that is read, even if empty */
};

void features_free(struct features *features);

static inline struct cursor feature_body(const struct features *features, enum feature feature)
{
	return cursor_over(features->bodies[feature].data, features->bodies[feature].size);
}

static inline bool has_feature(const struct features *features, enum feature feature)
{
	return features->present[feature / 64] & BIT(feature % 64);
}

/* Features spell a string as its padded size, then its bytes. */
void put_sized_string(struct buffer *out, const char *text);
const char *take_sized_string(struct cursor *cursor);

/* An attr of any size, cut or extended to ours. */
struct perf_event_attr take_attr(struct cursor *cursor);

/* Sets the EVENT_DESC and GROUP_DESC features. */
void features_describe_events(struct features *features, const struct catalog *catalog);

/* One entry of the BUILD_ID feature, which is also the layout of a BUILD_ID record. */
struct build_id_entry {
	struct build_id id;
	bool in_kernel;
	const char *path;
};

struct build_id_entry take_build_id_entry(struct cursor *cursor);
