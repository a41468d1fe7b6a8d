/* A shortcut past the decoder, for events whose samples are always the same few words. */
#pragma once

#include "abi/record.h"

struct word_map {
	uint16_t record_size; /* 0 if the samples vary in size */
	uint16_t places[16];  /* where each word belongs in a struct sonde_sample */
};

struct word_map word_map_of(const struct perf_event_attr *attr);

/*
 * Decodes samples that follow one another, up to another kind of record, and returns how many.
 * Each of `records` must hold a sample of the same event, as only the words are replaced.
 */
size_t word_map_apply(const struct word_map *map, const void *samples, size_t most,
		      struct sonde_record *records);

struct word_map_sink {
	bool (*handle)(void *context, const struct sonde_record *record);
	void *context;
	bool has_stopped; /* `handle` returned false */
};

/*
 * The same with one record, which the sink gets after each sample. The calls then overlap the wait
 * for the next sample's memory.
 */
size_t word_map_stream(const struct word_map *map, const void *samples, size_t most,
		       struct sonde_record *record, struct word_map_sink *sink);
