#include "base/sort.h"

enum {
	DIGIT_BITS = 8,
	DIGITS = 1 << DIGIT_BITS,
};

static uint64_t key_at(const uint64_t *items, size_t index, size_t words)
{
	return items[index * words];
}

static void distribute(const uint64_t *from, uint64_t *to, size_t count, size_t words,
		       unsigned shift)
{
	size_t places[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(key_at(from, i, words) >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++) {
		size_t place = places[(key_at(from, i, words) >> shift) % DIGITS]++;

		for (size_t word = 0; word < words; word++)
			memcpy(&to[place * words + word], &from[i * words + word], sizeof *to);
	}
}

bool sort_by_key(void *items, size_t count, size_t item_size)
{
	size_t words = item_size / sizeof(uint64_t);
	uint64_t differing = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		differing |= key_at(items, i, words) ^ key_at(items, i - 1, words);
		is_sorted &= key_at(items, i, words) >= key_at(items, i - 1, words);
	}
	if (is_sorted)
		return true;

	AUTO_FREE uint64_t *spare = reallocarray(NULL, count, item_size);
	uint64_t *from = items, *to = spare;

	if (!spare)
		return false;
	while (differing) {
		unsigned shift = (unsigned)__builtin_ctzll(differing);
		uint64_t *emptied = from;

		distribute(from, to, count, words, shift);
		differing &= ~((uint64_t)(DIGITS - 1) << shift);
		from = to;
		to = emptied;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
	return true;
}
