#include "binary/jit_index.h"

#include "base/sort.h"

/*
 * The entries that start at one address, oldest first. The sorted groups are also an interval tree,
 * in which the root of each stretch is the one in its middle.
 */
struct jit_group {
	uint64_t start, end;
	uint64_t reach; /* the highest end in the stretch that it is the root of */
	uint32_t first, count;
};

struct query {
	const struct jit_shelf *shelf;
	uint64_t address, time;
	bool needs_one_owner;

	struct jit_entry *latest;
	bool is_covered, is_disputed;
};

struct sonde_error *jit_index_add(void *index, const struct jit_code *code)
{
	struct jit_shelf *shelf = &((struct jit_index *)index)->shelves[code->source];
	struct jit_entry entry = { code->start,
				   code->time,
				   code->rank,
				   shelf->texts.size,
				   (uint32_t)(code->end - code->start),
				   (uint32_t)cursor_left(&code->lines) };

	put_string(&shelf->texts, code->name);
	put_bytes(&shelf->texts, code->lines.pos, entry.lines_size);
	TRY_ALLOC(!shelf->texts.failed && vec_push(&shelf->entries, entry));
	shelf->groups.count = 0;
	return NULL;
}

static int compare_ages(const void *left, const void *right)
{
	const struct jit_entry *a = left, *b = right;

	return compare_u64(a->time, b->time) ?: compare_u64(a->rank, b->rank);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves the stretch */
static uint64_t set_reaches(struct jit_group *groups, size_t count)
{
	if (!count)
		return 0;

	struct jit_group *root = groups + count / 2;
	uint64_t below = set_reaches(groups, count / 2);
	uint64_t above = set_reaches(root + 1, (count - 1) / 2);

	return root->reach = MAX(root->end, MAX(below, above));
}

static struct sonde_error *sort_shelf(struct jit_shelf *shelf)
{
	struct jit_entry *entries = shelf->entries.items;

	TRY_ALLOC(vec_sort_by_key(&shelf->entries));
	TRY_ALLOC(vec_reserve(&shelf->groups, shelf->entries.count));
	for (uint32_t i = 0; i < shelf->entries.count;) {
		struct jit_group group = { entries[i].start, .first = i };

		for (; i < shelf->entries.count && entries[i].start == group.start; i++)
			group.end = MAX(group.end, group.start + entries[i].size);
		group.count = i - group.first;
		if (group.count > 1)
			qsort(entries + group.first, group.count, sizeof *entries, compare_ages);
		shelf->groups.items[shelf->groups.count++] = group;
	}
	set_reaches(shelf->groups.items, shelf->groups.count);
	return NULL;
}

static const char *name_of(const struct jit_shelf *shelf, const struct jit_entry *entry)
{
	return shelf->texts.data + entry->text;
}

static void search_group(struct query *query, const struct jit_group *group)
{
	const struct jit_shelf *shelf = query->shelf;
	struct jit_entry *entries = shelf->entries.items + group->first;
	size_t left = partition_point(i, group->count, entries[i].time <= query->time);

	query->is_covered = true;
	while (left-- && !query->is_disputed) {
		struct jit_entry *entry = &entries[left];

		if (query->address - entry->start >= entry->size)
			continue;
		if (query->needs_one_owner && query->latest)
			query->is_disputed =
				!equal(name_of(shelf, entry), name_of(shelf, query->latest));
		if (!query->latest || compare_ages(entry, query->latest) > 0)
			query->latest = entry;
		if (!query->needs_one_owner)
			return;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves the stretch */
static void search_stretch(struct query *query, const struct jit_group *groups, size_t count)
{
	while (count && query->address < groups[count / 2].reach) {
		const struct jit_group *root = groups + count / 2;

		if (query->address < root->start) {
			count /= 2;
			continue;
		}
		search_stretch(query, groups, count / 2);
		if (query->address < root->end)
			search_group(query, root);
		groups = root + 1;
		count = (count - 1) / 2;
	}
}

struct sonde_error *jit_index_find(struct jit_index *index, uint64_t address, uint64_t time,
				   struct jit_match *match)
{
	*match = (struct jit_match){ 0 };
	for (size_t source = JIT_SOURCES; source--;) {
		struct jit_shelf *shelf = &index->shelves[source];
		struct query query = { shelf, address, time, source == JIT_UNTIMED_DUMP };

		if (shelf->entries.count && !shelf->groups.count)
			TRY(sort_shelf(shelf));
		search_stretch(&query, shelf->groups.items, shelf->groups.count);

		const char *name = query.latest ? name_of(shelf, query.latest) : "";

		if (*name && !query.is_disputed)
			*match = (struct jit_match){ query.latest, name,
						     cursor_over(name + strlen(name) + 1,
								 query.latest->lines_size) };
		if (query.is_covered)
			break;
	}
	return NULL;
}

void jit_index_free(struct jit_index *index)
{
	for (size_t source = 0; source < JIT_SOURCES; source++) {
		vec_free(&index->shelves[source].entries);
		vec_free(&index->shelves[source].groups);
		buffer_free(&index->shelves[source].texts);
	}
}
