#include "process/space.h"

struct space *space_share(struct space *space)
{
	if (space)
		space->references++;
	return space;
}

void space_release(struct space *space)
{
	if (space && --space->references == 0)
		free(space);
}

static struct map *append(struct map *to, const struct map *from, size_t count)
{
	return mempcpy(to, from, count * sizeof *from);
}

struct sonde_error *space_map(struct space **space, struct map map)
{
	static const struct space empty;
	const struct space *old = *space ?: &empty;
	/* Those from `first` up to `after` overlap the new map. */
	size_t first = partition_point(i, old->count, old->maps[i].end <= map.start);
	size_t after = partition_point(i, old->count, old->maps[i].start < map.end);

	if (map.start >= map.end || (!map.module && first == after))
		return NULL;

	struct space *new = malloc(sizeof *new + (old->count + 2) * sizeof map);

	TRY_ALLOC(new);

	struct map *next = append(new->maps, old->maps, first);

	if (first < after && old->maps[first].start < map.start) {
		*next = old->maps[first];
		next++->end = map.start;
	}
	if (map.module)
		*next++ = map;
	if (first < after && old->maps[after - 1].end > map.end) {
		*next = old->maps[after - 1];
		next->offset += map.end - next->start;
		next++->start = map.end;
	}
	next = append(next, old->maps + after, old->count - after);
	new->references = 1;
	new->count = (size_t)(next - new->maps);
	space_release(*space);
	*space = new;
	return NULL;
}
