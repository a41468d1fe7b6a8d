/* Highest digit first: the parts soon fit in a cache, and most keys take three passes. */
#include "base/sort.h"

enum {
	WIDEST_DIGIT = 10,
	FEW_ITEMS = 24, /* which are quicker to place by comparing */
};

/* Items, and as much room beside them. They must end up in one or the other. */
struct part {
	uint64_t *items, *spare;
	size_t count, words;
	bool ends_in_spare;
};

static inline void copy_item(uint64_t *to, const uint64_t *from, size_t words)
{
	if (words == 1)
		memcpy(to, from, sizeof *to);
	else if (words <= 4) { /* two copies that may overlap need no loop */
		memcpy(to, from, 2 * sizeof *to);
		memcpy(to + words - 2, from + words - 2, 2 * sizeof *to);
	} else
		memcpy(to, from, words * sizeof *to);
}

/* The bits in which the keys differ; but 0 if they are in order. */
static uint64_t bits_to_sort(const uint64_t *items, size_t count, size_t words)
{
	uint64_t differing = 0;
	bool is_sorted = true;

	for (size_t at = words; at < count * words; at += words) {
		differing |= items[at] ^ items[at - words];
		is_sorted &= items[at] >= items[at - words];
	}
	return is_sorted ? 0 : differing;
}

static void insert_each(const uint64_t *from, uint64_t *to, size_t count, size_t words)
{
	for (const uint64_t *item = from; item < from + count * words; item += words) {
		uint64_t *place = to + (item - from);

		for (; place > to && *(place - words) > *item; place -= words)
			copy_item(place, place - words, words);
		copy_item(place, item, words);
	}
}

/* Into the spare. Gives where each digit's items end. */
static void distribute(struct part part, unsigned shift, size_t digits, size_t *ends)
{
	const uint64_t *end = part.items + part.count * part.words;

	memset(ends, 0, (digits + 1) * sizeof *ends);
	for (const uint64_t *item = part.items; item < end; item += part.words)
		ends[(*item >> shift & (digits - 1)) + 1]++;
	for (size_t digit = 1; digit < digits; digit++)
		ends[digit] += ends[digit - 1];
	for (const uint64_t *item = part.items; item < end; item += part.words)
		copy_item(part.spare + ends[*item >> shift & (digits - 1)]++ * part.words, item,
			  part.words);
}

static void sort_few(struct part part)
{
	insert_each(part.items, part.spare, part.count, part.words);
	if (!part.ends_in_spare)
		memcpy(part.items, part.spare, part.count * part.words * sizeof *part.items);
}

static struct part slice(struct part part, size_t first, size_t end)
{
	return (struct part){ part.items + first * part.words, part.spare + first * part.words,
			      end - first, part.words, part.ends_in_spare };
}

/* Each level takes four bits or more, so there are at most 16. */
static void sort_part(struct part part, uint64_t differing) /* NOLINT(misc-no-recursion) */
{
	if (!differing) {
		if (part.ends_in_spare)
			memcpy(part.spare, part.items,
			       part.count * part.words * sizeof *part.items);
		return;
	}

	unsigned top = 64 - (unsigned)__builtin_clzll(differing);
	unsigned bits = MIN(MIN(64 - (unsigned)__builtin_clzll(part.count), WIDEST_DIGIT), top);
	struct part moved = { part.spare, part.items, part.count, part.words, !part.ends_in_spare };
	size_t ends[BIT(WIDEST_DIGIT) + 1], done = 0;

	distribute(part, top - bits, BIT(bits), ends);
	/* Small parts that lie side by side are sorted as one. */
	for (size_t digit = 0, edge = 0; digit < BIT(bits); edge = ends[digit++]) {
		struct part large = slice(moved, edge, ends[digit]);

		if (large.count <= FEW_ITEMS)
			continue;
		sort_few(slice(moved, done, edge));
		sort_part(large, bits_to_sort(large.items, large.count, large.words));
		done = ends[digit];
	}
	sort_few(slice(moved, done, part.count));
}

bool sort_by_key(void *items, size_t count, size_t item_size)
{
	size_t words = item_size / sizeof(uint64_t);
	uint64_t differing = bits_to_sort(items, count, words);

	if (!differing)
		return true;

	AUTO_FREE uint64_t *spare = reallocarray(NULL, count, item_size);

	if (spare)
		sort_part((struct part){ items, spare, count, words }, differing);
	return spare;
}
