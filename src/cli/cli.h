/* What the commands share. Results go to standard output, and all else to standard error. */
#pragma once

#include "base/error.h"
#include "output/report/summary.h"

enum {
	EXIT_USAGE = 2,
};

/* Each takes the whole command line, and returns the exit status. */
int run_record(int argc, char **argv);
int run_report(int argc, char **argv);
int run_script(int argc, char **argv);
int run_annotate(int argc, char **argv);
int run_mem(int argc, char **argv);
int run_mem_record(int argc, char **argv);
int run_mem_report(int argc, char **argv);
int run_exceptions(int argc, char **argv);
int run_export(int argc, char **argv);
int run_diff(int argc, char **argv);
int run_view(int argc, char **argv);
int run_top(int argc, char **argv);
int run_evlist(int argc, char **argv);
int run_buildid_list(int argc, char **argv);
int run_stat(int argc, char **argv);
int run_list(int argc, char **argv);
int run_doctor(int argc, char **argv);
int run_workload(int argc, char **argv);

/* Prints "sonde: " and a message, in which names cannot act on the terminal. */
PRINTF_LIKE(1) void say(const char *format, ...);

/* Says and frees the error, if there is one. Returns `status` then, and 0 otherwise. */
int say_error(struct sonde_error *error, int status);

/* Replaces EXIT_FAILURE as the status of fail_at_once and final_status. */
void set_failure_status(int status);

/* For a signal handler. It removes a partly written output file. */
_Noreturn void fail_at_once(const char *line);

/* `status`, unless output or memory has failed; then it says so. */
int final_status(int status);

/* The size of the terminal at `fd`, or one that suits a file. */
struct screen screen_of(int fd);
