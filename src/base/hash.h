/* A quick hash of bytes. It is never TABLE_FREE, nor is any of the next 2^62 numbers. */
#pragma once

#include "base/base.h"

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

static inline uint64_t hash_bytes(uint64_t seed, const void *start, size_t size)
{
	const char *bytes = start;
	uint64_t hash = hash_mix(seed, size), word;

	for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
		memcpy(&word, bytes, sizeof word);
		hash = hash_mix(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | (uint8_t)*bytes++;
	return hash_mix(hash, word) >> 2;
}
