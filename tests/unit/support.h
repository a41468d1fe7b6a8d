/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buffer.h"

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Macros, so that a failure names the caller's line. */
#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
#define assert_fails(call) assert_true(failed(call))

static inline void check_ok(struct sonde_error *error, const char *file, int line)
{
	if (error) {
		print_error("%s\n", sonde_error_message(error));
		_fail(file, line);
		abort(); /* not reached, which cmocka's header does not say */
	}
}

/* Frees the error. */
static inline bool failed(struct sonde_error *error)
{
	bool has_failed = error;

	sonde_error_free(error);
	return has_failed;
}

/* Marsaglia's xorshift. The seed must not be 0. */
static inline uint64_t next_random(uint64_t *seed)
{
	*seed ^= *seed << 13;
	*seed ^= *seed >> 7;
	return *seed ^= *seed << 17;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return limit ? next_random(seed) % limit : 0;
}

static inline void put_random(struct buffer *out, uint64_t *seed, size_t size)
{
	for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
		uint64_t word = next_random(seed);

		put_bytes(out, &word, MIN(size - done, sizeof word));
	}
}

/* A copy with no room after it, so that AddressSanitizer sees any read past its end. */
static inline void *exact_copy(const void *bytes, size_t size)
{
	void *copy = malloc(MAX(size, 1));

	if (!copy)
		abort();
	return size ? memcpy(copy, bytes, size) : copy;
}
