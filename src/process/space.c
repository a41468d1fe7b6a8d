#include "process/space.h"

enum {
	TOP_LAYER_MAPS = 256, /* few processes have more, and so a second layer to search */
};

static const struct space empty;

struct space *space_share(struct space *space)
{
	if (space)
		space->references++;
	return space;
}

void space_release(struct space *space)
{
	if (!space || --space->references)
		return;
	space_release(space->under);
	space_release(space->data);
	free(space);
}

static void release_variable(struct space **space)
{
	space_release(*space);
}

/* Gives how many of a layer's maps overlap a stretch, and the first of them. */
static size_t overlapping(const struct space *layer, uint64_t start, uint64_t end, size_t *first)
{
	*first = partition_point(i, layer->count, layer->maps[i].end <= start);
	return start < end ? partition_point(i, layer->count, layer->maps[i].start < end) - *first
			   : 0;
}

static void append_stretch(struct space *to, const struct space *from, uint64_t start, uint64_t end)
{
	size_t first, count = overlapping(from, start, end, &first);
	struct map *maps = to->maps + to->count;

	if (!count)
		return;
	memcpy(maps, from->maps + first, count * sizeof *maps);
	if (maps->start < start) {
		maps->offset += start - maps->start;
		maps->start = start;
	}
	maps[count - 1].end = MIN(maps[count - 1].end, end);
	to->count += count;
}

/* Replaces the top layer with a copy that has `maps` laid over it. They are sorted. */
static struct sonde_error *overlay(struct space **space, const struct map *maps, size_t count)
{
	const struct space *old = *space ?: &empty;
	struct space *new = malloc(sizeof *new + (old->count + 2 * count) * sizeof *maps);
	uint64_t done = 0;

	TRY_ALLOC(new);
	*new = (struct space){ 1, space_share(old->under), space_share(old->data) };
	for (size_t i = 0; i < count; done = maps[i++].end) {
		append_stretch(new, old, done, maps[i].start);
		if (maps[i].module || new->under)
			new->maps[new->count++] = maps[i];
	}
	append_stretch(new, old, done, UINT64_MAX);
	space_release(*space);
	*space = new;
	return NULL;
}

static struct sonde_error *merge_top_layers(struct space **space)
{
	struct space *top = *space;
	CLEANUP(release_variable) struct space *merged = space_share(top->under);

	TRY(overlay(&merged, top->maps, top->count));
	space_release(merged->data);
	merged->data = space_share(top->data);
	space_release(top);
	*space = TAKE(merged);
	return NULL;
}

static struct sonde_error *start_layer(struct space **space)
{
	struct space *top;

	while ((*space)->under && (*space)->under->count <= 2 * (*space)->count)
		TRY(merge_top_layers(space));
	TRY_ALLOC(top = malloc(sizeof *top + sizeof *top->maps));
	*top = (struct space){ 1, *space, space_share((*space)->data) };
	if ((*space)->count)
		top->maps[top->count++] = (*space)->maps[(*space)->count - 1];
	*space = top;
	return NULL;
}

static bool overlaps_any(const struct space *space, const struct map *map)
{
	for (size_t first; space; space = space->under)
		if (overlapping(space, map->start, map->end, &first))
			return true;
	return false;
}

struct sonde_error *space_map(struct space **space, struct map map)
{
	if (map.start >= map.end || (!map.module && !overlaps_any(*space, &map)))
		return NULL;
	if (*space && (*space)->count >= TOP_LAYER_MAPS)
		TRY(start_layer(space));
	return overlay(space, &map, 1);
}

struct sonde_error *space_map_data(struct space **space, struct map map)
{
	TRY(space_map(space, (struct map){ map.start, map.end }));
	if (!*space || (*space)->references > 1)
		TRY(overlay(space, NULL, 0));
	return space_map(&(*space)->data, map);
}

const struct map *space_next(const struct space *space, uint64_t address)
{
	for (;;) {
		uint64_t nearest = UINT64_MAX;

		for (const struct space *layer = space; layer; layer = layer->under) {
			size_t next =
				partition_point(i, layer->count, layer->maps[i].start <= address);

			if (next < layer->count)
				nearest = MIN(nearest, layer->maps[next].start);
		}

		const struct map *map = space_find(space, nearest);

		if (nearest == UINT64_MAX || (map && map->start == nearest))
			return map;
		address = nearest;
	}
}
