/* A shortcut past the decoder, for events whose samples are always the same few words. */
#pragma once

#include "abi/record.h"

struct word_map {
	uint16_t record_size; /* 0 if the samples vary in size */
	uint16_t places[16];  /* where each word belongs in a struct sonde_sample */
};

struct word_map word_map_of(const struct perf_event_attr *attr);

/* `sample` must hold another sample of the same event, as only the words are replaced. */
static inline void word_map_apply(const struct word_map *map,
				  const struct perf_event_header *record,
				  struct sonde_sample *sample)
{
	const uint64_t *words = (const void *)(record + 1);
	size_t count = map->record_size / sizeof *words - 1;

	for (size_t i = 0; i < count; i++)
		memcpy((char *)sample + map->places[i], &words[i], sizeof *words);
}
