/* The events of one stream of records, and the ids that say whose each record is. */
#pragma once

#include "abi/record.h"
#include "base/table.h"
#include "base/vec.h"

struct catalog_event {
	struct perf_event_attr attr;
	char *name;
	size_t index, leader;
	VEC(uint64_t) ids;
	bool is_named; /* by someone, and not from its attr */
};

/* All zeroes is an empty one. Events move when more are added. */
struct catalog {
	VEC(struct catalog_event) events;
	struct table index_by_id;
	size_t id_count;
};

/* Adds an event that leads itself. Without a name, it gets one from its attr. */
MUST_CHECK struct sonde_error *catalog_add(struct catalog *catalog,
					   const struct perf_event_attr *attr, const char *name);
MUST_CHECK struct sonde_error *catalog_add_id(struct catalog *catalog, size_t index, uint64_t id);
MUST_CHECK struct sonde_error *catalog_rename(struct catalog_event *event, const char *name);
void catalog_free(struct catalog *catalog);

/* The first id from `least` on that no event has. */
uint64_t catalog_unused_id(const struct catalog *catalog, uint64_t least);

/* These give NULL for an id that the catalog does not know. */
struct catalog_event *catalog_by_id(const struct catalog *catalog, uint64_t id);
struct catalog_event *catalog_by_record(const struct catalog *catalog,
					const struct perf_event_header *record);

/* NULL only for a sample, as old recorders made up other records with ids that mean nothing. */
struct catalog_event *catalog_owner(const struct catalog *catalog,
				    const struct perf_event_header *record);

/* The time that orders a record, or 0. Unless all records have one, none counts. */
uint64_t catalog_time(const struct catalog *catalog, const struct perf_event_header *record);

/* Whether the samples of any event have this field. */
bool catalog_samples(const struct catalog *catalog, uint64_t field);
