/* What the loader puts in a binary's slots. Rust, and C with -fno-plt, call through them. */
#pragma once

#include "base/table.h"
#include "binary/binary.h"

struct got_slot {
	const char *symbol; /* it lasts as long as the binary; NULL if the slot gets `address` */
	uint64_t address;
};

/* All zeroes is an empty one. */
struct got {
	VEC(struct got_slot) slots;
	struct table by_address;
};

MUST_CHECK struct sonde_error *got_load(struct got *got, const struct binary *binary);
void got_free(struct got *got);

/* All zeroes if there is no such slot. */
struct got_slot got_slot_at(const struct got *got, uint64_t address);

/* The same without an index, and also for the slots of the PLT. */
struct got_slot got_search(const struct binary *binary, uint64_t address);
