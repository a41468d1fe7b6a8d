/* Making errors and passing them on. <sonde/error.h> states the convention. */
#pragma once

#include <errno.h>

#include <sonde/error.h>

#include "base/base.h"

#define MAKES_ERROR MUST_CHECK __attribute__((returns_nonnull))

MAKES_ERROR PRINTF_LIKE(2) struct sonde_error *error_new(int code, const char *format, ...);

/* Takes the code from errno, and appends ": " and its description to the message. */
MAKES_ERROR PRINTF_LIKE(1) struct sonde_error *error_errno(const char *format, ...);

/* Puts a context and ": " before the message of `cause`, which it frees. */
MAKES_ERROR PRINTF_LIKE(2) struct sonde_error *error_wrap(struct sonde_error *cause,
							  const char *format, ...);

extern const struct sonde_error no_memory_error;

MAKES_ERROR static inline struct sonde_error *error_no_memory(void)
{
	return (struct sonde_error *)&no_memory_error;
}

/* Returns the earlier of two results and frees the other. Either may be NULL. */
struct sonde_error *error_first(struct sonde_error *earlier, struct sonde_error *later);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                    \
	do {                                         \
		struct sonde_error *error_ = (call); \
		if (__builtin_expect(!!error_, 0))   \
			return error_;               \
	} while (0)

/* The same for an allocation, which fails by giving NULL or false. */
#define TRY_ALLOC(allocation)                           \
	do {                                            \
		if (__builtin_expect(!(allocation), 0)) \
			return error_no_memory();       \
	} while (0)
