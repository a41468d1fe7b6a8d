/* The fields that `script` prints, and the syntax of its -F option. */
#pragma once

#include "abi/catalog.h"

enum field {
	FIELD_COMM,
	FIELD_PID,
	FIELD_TID,
	FIELD_CPU,
	FIELD_MISC,
	FIELD_TOD,
	FIELD_TIME,
	FIELD_PERIOD,
	FIELD_EVENT,
	FIELD_FLAGS,
	FIELD_CALLINDENT,
	FIELD_TRACE,
	FIELD_ADDR,
	FIELD_DATA_SRC,
	FIELD_WEIGHT,
	FIELD_INS_LAT,
	FIELD_RETIRE_LAT,
	FIELD_CGROUP,
	FIELD_IP,
	FIELD_SYM,
	FIELD_SYMOFF,
	FIELD_DSO,
	FIELD_DSOFF,
	FIELD_SRCLINE,
	FIELD_IREGS,
	FIELD_UREGS,
	FIELD_BRSTACK,
	FIELD_BRSTACKSYM,
	FIELD_BRSTACKOFF,
	FIELD_BPF_OUTPUT,
	FIELD_INSNLEN,
	FIELD_INSN,
	FIELD_DISASM,
	FIELD_PHYS_ADDR,
	FIELD_DATA_PAGE_SIZE,
	FIELD_CODE_PAGE_SIZE,
	FIELD_SRCCODE,
	FIELD_COUNT,
};

typedef uint64_t field_set;

#define FIELD(name) BIT(FIELD_##name)
#define BRANCH_FIELDS (FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF))
#define INSTRUCTION_FIELDS (FIELD(INSNLEN) | FIELD(INSN) | FIELD(DISASM))

/* All zeroes is the default. */
struct field_choice {
	struct fields_of_type {
		bool replaces_default;
		bool is_named; /* by a prefix such as "hw:" */
		field_set added, removed;
	} types[PERF_TYPE_MAX + 1]; /* the last is for all other PMUs */
	field_set branch_extras;    /* what branches have by default, beyond perf's choice */
	field_set always_known;	    /* may be asked of events that do not record them */
};

/* Each sample is one taken branch, as of Intel BTS or an instruction trace. */
static inline bool samples_each_branch(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE && !attr->freq && attr->sample_period == 1 &&
	       (attr->config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
}

/* Takes "comm,tid", or "+pid,-period" to change what is chosen so far; either may follow "sw:". */
MUST_CHECK struct sonde_error *fields_parse(const char *list, struct field_choice *choice);

/* Whether any type of event has been given one of these by name. */
bool fields_ask_for(const struct field_choice *choice, field_set fields);

/* Those that are chosen for the event, and that it has. */
field_set fields_of_event(const struct field_choice *choice, const struct perf_event_attr *attr,
			  bool shows_stack);

/* Fails if the choice makes no sense, or asks for what none of the events has. */
MUST_CHECK struct sonde_error *fields_check(const struct field_choice *choice,
					    const struct catalog *catalog);
