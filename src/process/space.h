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

/*
 * A change copies the maps. So that this stays cheap, a large space is a stack of layers, each less
 * than half the size of the one under it. Above the lowest, a map without a module is a hole.
 */
struct space {
	size_t references;
	struct space *under; /* what shows where `maps` has nothing */
	struct space *data;  /* the mappings that hold no code, kept out of the way of frames */
	size_t count;
	struct map maps[]; /* sorted, without overlap; no layer under them reaches higher */
};

struct space *space_share(struct space *space);
void space_release(struct space *space);

/* Replaces whatever the map overlaps. One without a module leaves a hole. */
MUST_CHECK struct sonde_error *space_map(struct space **space, struct map map);

/* The same for a mapping that holds no code, which only space_find_data finds. */
MUST_CHECK struct sonde_error *space_map_data(struct space **space, struct map map);

static inline uint64_t mmap_end(const struct mmap_record *mmap)
{
	return mmap->start + MIN(mmap->length, UINT64_MAX - mmap->start);
}

static inline bool map_holds(const struct map *map, uint64_t address)
{
	return address - map->start < map->end - map->start;
}

/* The code at an address, or NULL. */
static inline const struct map *space_find(const struct space *space, uint64_t address)
{
	for (; space; space = space->under) {
		size_t count = partition_point(i, space->count, space->maps[i].start <= address);

		if (count && address < space->maps[count - 1].end)
			return space->maps[count - 1].module ? &space->maps[count - 1] : NULL;
	}
	return NULL;
}

/* The first code that starts above an address, or NULL. */
const struct map *space_next(const struct space *space, uint64_t address);

/* Whatever is mapped at an address that was read or written, which may be code too. */
static inline const struct map *space_find_data(const struct space *space, uint64_t address)
{
	return space ? space_find(space, address) ?: space_find(space->data, address) : NULL;
}
