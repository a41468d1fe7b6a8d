/* Command lines, read by getopt_long from a table that also gives the help. */
#pragma once

#include "kernel/tasks.h"

enum {
	FIRST_LONG_ONLY = 256,
};

struct option_spec {
	int id; /* the short letter, or a number from FIRST_LONG_ONLY on */
	const char *name;
	const char *value; /* what it takes, for the help: NULL for nothing, "[=X]" if optional */
	const char *help;  /* NULL to leave it out */
};

struct command_spec {
	const char *usage;
	const struct option_spec *options; /* ends with an id of 0 */
	struct sonde_error *(*apply)(void *settings, int id, const char *value);
	struct sonde_error *(*take_operand)(void *settings, const char *word); /* NULL for -i */
	bool runs_program;    /* its first operand starts another command line */
	const char *examples; /* for the help: indented lines of shell */
};

/*
 * Reads the options and operands that follow the command's name in argv[1], in any order; optind
 * is then at the program to run, if there is one.
 * False if the program should exit with `status`, after its help or an error.
 */
bool options_read(const struct command_spec *command, int argc, char **argv, void *settings,
		  int *status);

/* The first of `specs` that has the id. There must be one. */
const struct option_spec *option_with_id(const struct option_spec *specs, int id);

/* A whole number, in decimal or with 0x in hex. */
MUST_CHECK struct sonde_error *parse_number(const char *text, uint64_t least, uint64_t most,
					    uint64_t *number);

struct unit {
	const char *suffix;
	double factor;
};

/* A number above 0, with the suffix of one of `units`, which end with a NULL suffix. */
MUST_CHECK struct sonde_error *parse_quantity(const char *text, const struct unit *units,
					      const char *example, uint64_t *quantity);

/* From 0 to 100, with or without its sign. */
MUST_CHECK struct sonde_error *parse_percent(const char *text, double *percent);

/* The value of --stdio-color, which is taken only where it asks for no colours. */
MUST_CHECK struct sonde_error *check_colour_choice(const char *when);

typedef struct sonde_error *part_parser(char *part, void *result);

MUST_CHECK struct sonde_error *parse_list(const char *list, part_parser *parse, void *result);

/* Appends process or thread ids. */
MUST_CHECK struct sonde_error *parse_task_list(const char *list, task_list *tasks);
