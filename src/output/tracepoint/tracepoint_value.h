/*
 * The arguments of a tracepoint's print format, as libtraceevent has parsed them. Its own
 * evaluator trusts offsets and divisors, and reads each constant anew for each record.
 */
#pragma once

#include <sonde/sample.h>
#include <traceevent/event-parse.h>

#include "base/buffer.h"
#include "base/table.h"

/* What the records of all tracepoints refer to. */
struct trace_context {
	size_t long_size;
	struct table strings; /* the kernel's constant ones, by address */
	/* The name of the kernel's function at `address`, or NULL. */
	const char *(*find_function)(void *finder, uint64_t address, uint64_t *offset);
	void *finder;
};

struct trace_record {
	const struct trace_context *context;
	struct sonde_bytes raw;
};

/* These give 0, or fewer bytes, for what lies outside the record. */
uint64_t field_number(const struct tep_format_field *field, struct sonde_bytes raw);
struct sonde_bytes field_bytes(const struct tep_format_field *field, struct sonde_bytes raw);
void put_field_text(struct buffer *out, const struct tep_format_field *field,
		    struct sonde_bytes raw);

/* The whole numbers of `size` bytes each that `bytes` holds; 0 beyond them. */
uint64_t number_at(struct sonde_bytes bytes, uint64_t index, size_t size);

static inline int64_t with_sign(uint64_t number, size_t size)
{
	unsigned spare = size && size < 8 ? 64 - 8 * (unsigned)size : 0;

	return (int64_t)(number << spare) >> spare;
}

/* As in "0-3,8", or as in "00000000,0000010f". */
void put_bit_set(struct buffer *out, struct sonde_bytes mask, bool as_ranges);

struct trace_value;

/* It refers to the event. Free it even if this fails. */
MUST_CHECK struct sonde_error *value_compile(struct tep_event *event,
					     const struct tep_print_arg *argument,
					     struct trace_value **value);
void value_free(struct trace_value *value);

/* A value that is NULL, or has no such form, is 0 or empty. The text is printable. */
uint64_t value_number(const struct trace_value *value, const struct trace_record *record);
struct sonde_bytes value_bytes(const struct trace_value *value, const struct trace_record *record);
void put_value(struct buffer *out, const struct trace_value *value,
	       const struct trace_record *record);
