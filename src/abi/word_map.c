#include "abi/word_map.h"

#include "abi/sample.h"

#define ONE_WORD_FIELDS                                                             \
	(TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |  \
	 PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION | \
	 PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |  \
	 PERF_SAMPLE_CODE_PAGE_SIZE)

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum {
	PREFETCH_WORDS = 256,
};

_Static_assert(offsetof(struct sonde_sample, ip) - offsetof(struct sonde_sample, cpu) == 8,
	       "the CPU's word may spill into padding");

/* The decoder alone knows the layout, so it is given marked words, to see where they land. */
struct word_map word_map_of(const struct perf_event_attr *attr)
{
	enum {
		MARK = 0x4d41524b
	};
	size_t count = (size_t)__builtin_popcountll(attr->sample_type);
	struct word_map map = { 0 };
	struct {
		struct perf_event_header header;
		uint64_t words[ARRAY_SIZE(map.places)];
	} record = { { PERF_RECORD_SAMPLE, 0, (uint16_t)(8 * (count + 1)) } };
	struct perf_event_attr unweighted = { .sample_type = attr->sample_type };
	struct sonde_sample sample;

	if (attr->sample_type & ~ONE_WORD_FIELDS || count > ARRAY_SIZE(map.places))
		return map;
	for (size_t i = 0; i < count; i++)
		record.words[i] = MARK + i;
	memset(&sample, 0, sizeof sample);
	sample_decode(&unweighted, &record.header, &sample);
	/* IDENTIFIER lands nowhere if ID follows it, and so keeps place 0, which is the id's. */
	for (size_t place = 0; place < sizeof sample; place += sizeof(uint64_t)) {
		uint32_t word;

		memcpy(&word, (const char *)&sample + place, sizeof word);
		if (word - MARK < count)
			map.places[word - MARK] = (uint16_t)place;
	}
	map.record_size = record.header.size;
	return map;
}

/* Without a sink, each sample goes to the next of `records`. */
static ALWAYS_INLINE size_t decode_words(const struct word_map *map, size_t words,
					 const uint64_t *next, size_t most,
					 struct sonde_record *records, struct word_map_sink *sink)
{
	const struct word_map local = *map; /* so that its places stay in registers */
	size_t count = 0;

	for (; count < most; count++, next += 1 + words) {
		const struct perf_event_header *header = (const void *)next;
		struct sonde_record *record = sink ? records : &records[count];

		if (header->type != PERF_RECORD_SAMPLE)
			break;
		__builtin_prefetch(next + PREFETCH_WORDS);
		record->header = header;
#pragma GCC unroll 8
		for (size_t i = 0; i < words; i++)
			memcpy((char *)&record->sample + local.places[i], &next[1 + i],
			       sizeof *next);
		if (sink && !sink->handle(sink->context, record)) {
			sink->has_stopped = true;
			return count + 1;
		}
	}
	return count;
}

/* A loop for each usual size, as counting the words would cost as much as moving them. */
static ALWAYS_INLINE size_t decode(const struct word_map *map, const void *samples, size_t most,
				   struct sonde_record *records, struct word_map_sink *sink)
{
	size_t words = map->record_size / sizeof(uint64_t) - 1;

	switch (words) {
	case 3:
		return decode_words(map, 3, samples, most, records, sink);
	case 4:
		return decode_words(map, 4, samples, most, records, sink);
	case 5:
		return decode_words(map, 5, samples, most, records, sink);
	case 6:
		return decode_words(map, 6, samples, most, records, sink);
	default:
		return decode_words(map, words, samples, most, records, sink);
	}
}

size_t word_map_apply(const struct word_map *map, const void *samples, size_t most,
		      struct sonde_record *records)
{
	return decode(map, samples, most, records, NULL);
}

__attribute__((nonnull)) size_t word_map_stream(const struct word_map *map, const void *samples,
						size_t most, struct sonde_record *record,
						struct word_map_sink *sink)
{
	return decode(map, samples, most, record, sink);
}
