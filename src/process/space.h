/*
 * An address space at one moment. It is shared until it changes, so a fork costs nothing, and a
 * sample can hold on to the space of its time. NULL is an empty one.
 */
#pragma once

#include "process/module.h"

struct map {
	uint64_t start, end;
	uint64_t offset; /* in the module, of `start` */
	struct module *module;
};

struct space {
	size_t references;
	size_t count;
	struct map maps[]; /* sorted, without overlap */
};

struct space *space_share(struct space *space);
void space_release(struct space *space);

/* Replaces whatever the map overlaps. One without a module leaves a hole. */
MUST_CHECK struct sonde_error *space_map(struct space **space, struct map map);

static inline bool map_holds(const struct map *map, uint64_t address)
{
	return address - map->start < map->end - map->start;
}

static inline const struct map *space_find(const struct space *space, uint64_t address)
{
	size_t count =
		space ? partition_point(i, space->count, space->maps[i].start <= address) : 0;

	return count && map_holds(&space->maps[count - 1], address) ? &space->maps[count - 1]
								    : NULL;
}
