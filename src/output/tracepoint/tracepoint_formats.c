/* kernel/tracing_data.c has the layout. */
#include "output/tracepoint/tracepoint_formats.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define MAGIC "\x17\x08\x44tracing"

enum {
	TRIAL_SECONDS = 5,
};

static struct sonde_error *damaged(const char *how)
{
	return error_new(EBADMSG, "the formats of its tracepoints %s; -F -trace leaves them out",
			 how);
}

static struct sonde_error *add_format(struct trace_formats *formats, struct cursor text,
				      const char *system)
{
	struct tep_event *event = NULL;

	/* An event whose print format is beyond the parser still has its fields. */
	tep_parse_format(formats->parser, &event, (const char *)text.pos, cursor_left(&text),
			 system);
	if (!event)
		return NULL;

	struct table_slot *slot = table_insert(&formats->by_id, (uint32_t)event->id);
	struct trace_format *format;

	TRY_ALLOC(slot);
	if (slot->pointer)
		return NULL;
	TRY_ALLOC(slot->pointer = format = calloc(1, sizeof *format));
	format->event = event;
	return trace_format_compile(format);
}

static struct sonde_error *add_system(struct trace_formats *formats, struct cursor *data,
				      const char *system)
{
	for (uint32_t left = take_u32(data); left && !data->overrun; left--)
		TRY(add_format(formats, take_cursor(data, take_u64(data)), system));
	return NULL;
}

/* Each line is like `0xffffffff82a0c3e1 : "Start context switch"`. */
static struct sonde_error *add_constants(struct trace_formats *formats, struct cursor text)
{
	if (!text.pos)
		return NULL;
	TRY_ALLOC(formats->constants = strndup((const char *)text.pos, cursor_left(&text)));
	for (char *rest = formats->constants, *line; (line = strsep(&rest, "\n"));) {
		char *first = strchr(line, '"'), *last = strrchr(line, '"');
		uint64_t address = strtoull(line, NULL, 16);

		if (first == last || address == TABLE_FREE)
			continue;

		struct table_slot *slot = table_insert(&formats->context.strings, address);

		TRY_ALLOC(slot);
		*last = '\0';
		if (last - first > 2 && equal(last - 2, "\\n"))
			last[-2] = '\0';
		slot->pointer = first + 1;
	}
	return NULL;
}

static unsigned long long first_argument(struct trace_seq *text, unsigned long long *arguments)
{
	(void)text;
	return arguments[0];
}

static struct sonde_error *start_parser(struct trace_formats *formats, struct cursor *data)
{
	const void *magic = take_bytes(data, strlen(MAGIC));

	take_string(data); /* the version */
	if (take_u8(data) || !magic || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return damaged("are of an unknown kind");
	formats->context.long_size = take_u8(data) == 4 ? 4 : 8;
	take_u32(data);		      /* the size of a page */
	for (int i = 0; i < 2; i++) { /* header_page and header_event */
		take_string(data);
		take_bytes(data, take_u64(data));
	}
	tep_set_loglevel(TEP_LOG_NONE);
	TRY_ALLOC(formats->parser = tep_alloc());
	tep_set_long_size(formats->parser, (int)formats->context.long_size);
	TRY_ALLOC(!tep_register_print_function(formats->parser, first_argument, TEP_FUNC_ARG_LONG,
					       (char[]){ "__builtin_expect" }, TEP_FUNC_ARG_LONG,
					       TEP_FUNC_ARG_LONG, TEP_FUNC_ARG_VOID));
	return NULL;
}

static struct sonde_error *parse(struct trace_formats *formats, struct cursor data)
{
	TRY(start_parser(formats, &data));
	TRY(add_system(formats, &data, "ftrace"));
	for (uint32_t left = take_u32(&data); left && !data.overrun; left--)
		TRY(add_system(formats, &data, take_string(&data)));
	take_bytes(&data, take_u32(&data)); /* kernel symbols, which recorders leave empty */

	struct cursor constants = take_cursor(&data, take_u32(&data));

	return data.overrun ? damaged("are cut short") : add_constants(formats, constants);
}

_Noreturn static void run_trial(struct trace_formats *formats, struct cursor data, int verdict)
{
	prctl(PR_SET_DUMPABLE, 0);
	signal(SIGSEGV, SIG_DFL);
	signal(SIGFPE, SIG_DFL);
	setrlimit(RLIMIT_CPU, &(struct rlimit){ TRIAL_SECONDS, TRIAL_SECONDS });
	if (verdict != STDERR_FILENO)
		close(STDERR_FILENO);
	sonde_error_free(parse(formats, data));
	trace_formats_free(formats);
	_exit(write(verdict, "", 1) != 1);
}

/*
 * libtraceevent trusts its input: it divides by what a format says, and recurses as deep as that
 * nests. So a child goes first. It answers through a pipe, as SIGCHLD may be ignored.
 */
static struct sonde_error *try_in_child(struct trace_formats *formats, struct cursor data)
{
	int ends[2];
	char sign;

	if (pipe2(ends, O_CLOEXEC))
		return error_errno("cannot make a pipe");

	AUTO_CLOSE int from_child = ends[0], to_parent = ends[1];
	pid_t child = fork();

	if (child < 0)
		return error_errno("cannot start a process to check the formats of tracepoints");
	if (child == 0)
		run_trial(formats, data, to_parent);
	close_descriptor(&to_parent);

	bool has_survived = TEMP_FAILURE_RETRY(read(from_child, &sign, 1)) == 1;

	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return has_survived ? NULL : damaged("are damaged");
}

struct sonde_error *trace_formats_read(struct trace_formats *formats, struct cursor data)
{
	TRY(try_in_child(formats, data));
	return parse(formats, data);
}

void trace_formats_free(struct trace_formats *formats)
{
	table_each(slot, &formats->by_id) {
		if (slot->pointer)
			trace_format_free(slot->pointer);
		free(slot->pointer);
	}
	table_free(&formats->by_id);
	table_free(&formats->context.strings);
	free(formats->constants);
	tep_free(formats->parser);
}
