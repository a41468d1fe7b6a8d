/* Small things that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (UINT64_C(1) << (n))
#define KiB(n) ((size_t)(n) << 10)
#define MiB(n) ((size_t)(n) << 20)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* gcc's way of telling this, for clang too. */
#ifdef __has_feature
#if __has_feature(address_sanitizer) && !defined(__SANITIZE_ADDRESS__)
#define __SANITIZE_ADDRESS__ 1 /* NOLINT(bugprone-reserved-identifier) */
#endif
#endif

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

/* Scope guards: `CLEANUP(f) T x` calls f(&x) when x goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)

/* Moves a pointer out of its variable, and so out of the reach of a scope guard. */
#define TAKE(pointer)                                   \
	({                                              \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

/* Binary search: the first `index` below `count` for which `holds` is false, or else `count`. */
#define partition_point(index, count, holds)                      \
	({                                                        \
		size_t low_ = 0;                                  \
		for (size_t high_ = (count); low_ < high_;) {     \
			size_t index = low_ + (high_ - low_) / 2; \
			if (holds)                                \
				low_ = index + 1;                 \
			else                                      \
				high_ = index;                    \
		}                                                 \
		low_;                                             \
	})

static inline void free_pointer(void *variable)
{
	free(*(void **)variable);
}

static inline void close_descriptor(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline bool equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline size_t align8(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

/* Three-way comparison, for qsort and its kin. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Multiplicative hashing: the top bits of the product depend on every bit of the key. */
static inline size_t hash_to_bits(uint64_t key, unsigned bits)
{
	return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}
