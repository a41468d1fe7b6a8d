/* One record as text, the way `perf script --show-mmap-events` and its kin print it. */
#pragma once

#include "abi/record.h"
#include "output/text.h"

/* "MMAP2" and the like, or NULL for a type that we do not know. */
const char *record_name(uint32_t type);

/* Such as "PERF_RECORD_COMM: ls:7/7\n". The fields that a short record lacks are 0. */
void put_record_text(struct buffer *out, const struct perf_event_header *record);

/* In hex, without spaces. */
void put_build_id_text(struct buffer *out, const struct build_id *id);

/* The text in the next `size` bytes, which need not hold a NUL, made printable. */
void put_text_field(struct buffer *out, struct cursor *cursor, size_t size);

/* Adds the place of each bit that is set. */
void ranges_add_bitmap(struct ranges *ranges, struct cursor bitmap);
