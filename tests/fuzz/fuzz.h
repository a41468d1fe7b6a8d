/* The targets of sonde_fuzz. Each runs in a folder that seeds.py has filled, and sees no other. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* The input is an allocation of its exact size, so the sanitizer sees any read beyond it. */
typedef void fuzz_target(struct cursor input);

fuzz_target fuzz_recording, fuzz_trace, fuzz_snapshot;
fuzz_target fuzz_elf, fuzz_unwind;
fuzz_target fuzz_records, fuzz_etm, fuzz_speculation;
fuzz_target fuzz_events, fuzz_names, fuzz_tracepoint;

/* While this is on, opening a file outside the working folder fails, and there is one thread. */
void confine(bool is_on);

/* Shortens the input by its last byte, which tells a target what to do with the rest. */
static inline uint8_t take_choice(struct cursor *input)
{
	return cursor_left(input) ? *--input->end : 0;
}

/* A file in memory, to be read from its start. */
int file_of(struct cursor bytes);

/* A copy with no spare room, for the caller to free. */
void *exact_copy(struct cursor bytes);

/* Has the sanitizer check a string, which may be NULL. */
void touch_text(const char *text);

/* An error is a fine answer to bad input, as long as it says something. True if there is none. */
bool succeeds(struct sonde_error *error);

/* Unlike assert, it holds in every build. */
#define REQUIRE(condition) ((condition) ? (void)0 : __builtin_trap())
