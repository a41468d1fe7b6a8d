/* The fields that `script` prints, and the syntax of its -F option. */
#pragma once

#include "abi/catalog.h"

enum field {
	FIELD_COMM = 1 << 0,
	FIELD_PID = 1 << 1,
	FIELD_TID = 1 << 2,
	FIELD_CPU = 1 << 3,
	FIELD_TIME = 1 << 4,
	FIELD_PERIOD = 1 << 5,
	FIELD_EVENT = 1 << 6,
	FIELD_ADDR = 1 << 7,
	FIELD_IP = 1 << 8,
	FIELD_SYM = 1 << 9,
	FIELD_SYMOFF = 1 << 10,
	FIELD_DSO = 1 << 11,
	FIELD_UREGS = 1 << 12,
};

/* All zeroes is the default. */
struct field_choice {
	bool replaces_default;
	unsigned added, removed;
};

/* Takes "comm,tid", or "+pid,-period" to change what is chosen so far. */
MUST_CHECK struct sonde_error *fields_parse(const char *list, struct field_choice *choice);

/* Fails if a field that was asked for was not recorded. */
MUST_CHECK struct sonde_error *fields_of_event(const struct field_choice *choice,
					       const struct catalog_event *event, bool shows_stack,
					       unsigned *fields);
