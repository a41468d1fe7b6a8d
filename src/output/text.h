/* Text for people and their tools. Widths and character classes need a UTF-8 LC_CTYPE. */
#pragma once

#include "base/buffer.h"

#define INLINED_MARK " (inlined)"

struct screen {
	size_t columns, rows;
};

/* Spells as \xNN each byte of a control character or of invalid UTF-8. Any name needs this. */
void put_printable(struct buffer *out, const char *text);
void put_printable_bytes(struct buffer *out, const char *text, size_t size);

/* Those below take text that is printable. */
size_t text_width(const char *text);

/* Keeps the end, and puts "..." for the start, if it is wider than `width`. */
void put_at_most(struct buffer *out, const char *text, size_t width);

/* The same, but it keeps the start. */
void put_start_of(struct buffer *out, const char *text, size_t width);

/* Pads with spaces: on the left for a positive width, on the right for a negative one. */
void put_aligned(struct buffer *out, const char *text, int width);

/* These pad on the left, with `fill`. */
void put_decimal(struct buffer *out, uint64_t value, size_t width, char fill);
void put_hex(struct buffer *out, uint64_t value, size_t width);

void put_octal(struct buffer *out, uint64_t value);

/* As in 0x1f. */
void put_address(struct buffer *out, uint64_t address);

/* Two digits for each byte. */
void put_hex_bytes(struct buffer *out, const void *bytes, size_t size, const char *separator);

/* These pad the end of the buffer, from the given position on, to `width` bytes. */
void insert_padding(struct buffer *out, size_t at, size_t width, char fill);
void append_padding(struct buffer *out, size_t start, size_t width);

/* As in 1,234,567. */
void put_count(struct buffer *out, uint64_t count);

/* Rounded down to a whole unit, as in 4K. */
void put_rough_size(struct buffer *out, uint64_t bytes);

/* Writes numbers that come in rising order as a list such as "0-3,8". */
struct ranges {
	struct buffer *out;
	uint64_t first, end; /* of the range that is not yet written */
};

void ranges_add(struct ranges *ranges, uint64_t number);
void ranges_end(struct ranges *ranges);

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Writes the buffer to standard output, and empties it. */
MUST_CHECK struct sonde_error *print_buffer(struct buffer *text);

/* The same, but only once it holds enough to be worth a system call. */
MUST_CHECK struct sonde_error *print_if_long(struct buffer *text);
