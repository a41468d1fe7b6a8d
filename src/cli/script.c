#include "output/script/script.h"

#include <fcntl.h>

#include "cli/cli.h"
#include "cli/input.h"
#include "cli/itrace_options.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "output/dump/header.h"
#include "output/text.h"

enum {
	OPTION_MAX_STACK = FIRST_AFTER_INPUT,
	OPTION_INLINE,
	OPTION_NO_INLINE,
	OPTION_DEMANGLE,
	OPTION_NO_DEMANGLE,
	OPTION_FULL_PATHS,
	OPTION_NS,
	OPTION_RELTIME,
	OPTION_DELTATIME,
	OPTION_ITRACE,
	OPTION_NO_ITRACE,
	OPTION_INSN_TRACE,
	OPTION_CALL_TRACE,
	OPTION_CALL_RET_TRACE,
	OPTION_DSOS,
	OPTION_HEADER,
	OPTION_HEADER_ONLY,
	OPTION_JSON,
	OPTION_ROUNDS,
	OPTION_TASKS,
	OPTION_MMAPS,
	OPTION_SWITCHES,
	OPTION_LOST,
	OPTION_NAMESPACES,
	OPTION_CGROUPS,
	OPTION_BPF,
	OPTION_TEXT_POKES,
};

enum {
	CALL_TRACE_MODULE_WIDTH = 50,
};

struct settings {
	struct input input;
	struct script_options script;
	struct itrace itrace;
	bool shows_header, shows_full_header, shows_only_header;
};

static const struct option_spec options[] = {
	INPUT_OPTIONS,
	SEARCH_OPTIONS,
	FILTER_OPTIONS_WITH(OPTION_DSOS),
	{ 'F', "fields", "LIST", "which to print; +FIELD and -FIELD change the default" },
	{ 'G', "hide-call-graph", NULL, "print only each sample's leaf" },
	{ OPTION_MAX_STACK, "max-stack", "N", "print at most N frames of a stack (default: all)" },
	{ OPTION_INLINE, "inline", NULL, "show inlined functions, as is the default" },
	{ OPTION_NO_INLINE, "no-inline", NULL, "leave them out" },
	{ OPTION_DEMANGLE, "demangle", NULL, "demangle names, as is the default" },
	{ OPTION_NO_DEMANGLE, "no-demangle", NULL, "print them as the symbols have them" },
	{ OPTION_FULL_PATHS, "full-source-path", NULL, "print the folders of source files" },
	{ OPTION_NS, "ns", NULL, "print times in nanoseconds" },
	{ OPTION_RELTIME, "reltime", NULL, "count times from the first line" },
	{ OPTION_DELTATIME, "deltatime", NULL, "count times from the line before" },
	{ 'L', "Latency", NULL, "print the comm and the CPU in narrow columns" },
	ITRACE_OPTIONS(OPTION_ITRACE, OPTION_NO_ITRACE),
	{ OPTION_INSN_TRACE, "insn-trace", "[=raw|disasm]", "print each instruction of a trace" },
	{ OPTION_CALL_TRACE, "call-trace", NULL, "print its calls, indented" },
	{ OPTION_CALL_RET_TRACE, "call-ret-trace", NULL, "and its returns" },
	{ OPTION_HEADER, "header", NULL, "print the recording's header first" },
	{ OPTION_HEADER_ONLY, "header-only", NULL, "print only that" },
	{ 'I', "show-info", NULL, "add the machine's topology to the header" },
	{ OPTION_TASKS, "show-task-events", NULL, "print forks, execs, new names and exits too" },
	{ OPTION_MMAPS, "show-mmap-events", NULL, "mappings" },
	{ OPTION_SWITCHES, "show-switch-events", NULL, "context switches" },
	{ OPTION_LOST, "show-lost-events", NULL, "where records were lost" },
	{ OPTION_ROUNDS, "show-round-events", NULL, "the recorder's passes over its rings" },
	{ OPTION_NAMESPACES, "show-namespace-events", NULL, "the namespaces of threads" },
	{ OPTION_CGROUPS, "show-cgroup-events", NULL, "new cgroups" },
	{ OPTION_BPF, "show-bpf-events", NULL, "BPF programs and their symbols" },
	{ OPTION_TEXT_POKES, "show-text-poke-events", NULL, "changes to the kernel's code" },
	{ OPTION_JSON, "json", NULL, "print one line of JSON for each sample" },
	{ 0 },
};

static uint64_t records_shown_by(int id)
{
	static const struct {
		int id;
		uint64_t types;
	} shown[] = {
		{ OPTION_TASKS,
		  BIT(PERF_RECORD_COMM) | BIT(PERF_RECORD_FORK) | BIT(PERF_RECORD_EXIT) },
		{ OPTION_MMAPS, BIT(PERF_RECORD_MMAP) | BIT(PERF_RECORD_MMAP2) },
		{ OPTION_SWITCHES, BIT(PERF_RECORD_SWITCH) | BIT(PERF_RECORD_SWITCH_CPU_WIDE) },
		{ OPTION_LOST, BIT(PERF_RECORD_LOST) },
		{ OPTION_NAMESPACES, BIT(PERF_RECORD_NAMESPACES) },
		{ OPTION_CGROUPS, BIT(PERF_RECORD_CGROUP) },
		{ OPTION_BPF, BIT(PERF_RECORD_KSYMBOL) | BIT(PERF_RECORD_BPF_EVENT) },
		{ OPTION_TEXT_POKES, BIT(PERF_RECORD_KSYMBOL) | BIT(PERF_RECORD_TEXT_POKE) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		if (shown[i].id == id)
			return shown[i].types;
	return 0;
}

static void apply_flag(struct settings *settings, int id)
{
	struct script_options *script = &settings->script;

	if (id == OPTION_INLINE || id == OPTION_NO_INLINE)
		script->hides_inlines = id == OPTION_NO_INLINE;
	if (id == OPTION_DEMANGLE || id == OPTION_NO_DEMANGLE)
		script->keeps_mangled = id == OPTION_NO_DEMANGLE;
	script->hides_stacks |= id == 'G';
	script->has_full_paths |= id == OPTION_FULL_PATHS;
	script->nanoseconds |= id == OPTION_NS;
	script->is_narrow |= id == 'L';
	script->records |= records_shown_by(id);
	script->shows_rounds |= id == OPTION_ROUNDS;
	script->as_json |= id == OPTION_JSON;
	settings->shows_header |= id == OPTION_HEADER || id == OPTION_HEADER_ONLY;
	settings->shows_only_header |= id == OPTION_HEADER_ONLY;
	settings->shows_full_header |= id == 'I';
}

static struct sonde_error *set_time_origin(struct script_options *script, enum time_origin origin)
{
	if (script->time_origin != TIME_AS_RECORDED && script->time_origin != origin)
		return error_new(EINVAL, "give --reltime or --deltatime, but not both");
	script->time_origin = origin;
	return NULL;
}

static struct sonde_error *trace_instructions(struct settings *settings, const char *form)
{
	bool is_raw = !form || equal(form, "raw");

	if (!is_raw && !equal(form, "disasm"))
		return error_new(EINVAL, "'%s' is neither raw nor disasm", form);
	settings->script.nanoseconds = true;
	TRY(fields_parse(is_raw ? "+insn,-event,-period" : "+disasm,-event,-period",
			 &settings->script.fields));
	return parse_itrace("i1ie", &settings->itrace);
}

static struct sonde_error *trace_calls(struct settings *settings, bool with_returns)
{
	struct script_options *script = &settings->script;

	script->nanoseconds = true;
	script->module_width = with_returns ? 0 : CALL_TRACE_MODULE_WIDTH;
	TRY(fields_parse("-ip,-addr,-event,-period,+callindent", &script->fields));
	if (with_returns)
		TRY(fields_parse("+flags", &script->fields));
	return parse_itrace(with_returns ? "cre" : "ce", &settings->itrace);
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	struct script_options *script = &settings->script;
	uint64_t number;

	switch (id) {
	case 'F':
		return fields_parse(value, &script->fields);
	case OPTION_MAX_STACK:
		TRY(parse_number(value, 0, INT32_MAX, &number));
		script->max_stack = number;
		return NULL;
	case OPTION_ITRACE:
		return parse_itrace(value, &settings->itrace);
	case OPTION_NO_ITRACE:
		settings->itrace.is_off = true;
		return NULL;
	case OPTION_INSN_TRACE:
		return trace_instructions(settings, value);
	case OPTION_CALL_TRACE:
	case OPTION_CALL_RET_TRACE:
		return trace_calls(settings, id == OPTION_CALL_RET_TRACE);
	case OPTION_DSOS:
		return input_apply(&settings->input, 'd', value);
	case OPTION_RELTIME:
		return set_time_origin(script, TIME_SINCE_FIRST);
	case OPTION_DELTATIME:
		return set_time_origin(script, TIME_SINCE_PREVIOUS);
	default:
		apply_flag(settings, id);
		if (settings->shows_header && script->as_json)
			return error_new(EINVAL, "the header has no form in JSON");
		return input_apply(&settings->input, id, value);
	}
}

static struct sonde_error *take_operand(void *settings, const char *word)
{
	if ((equal(word, "report") || equal(word, "record")) && access(word, F_OK))
		return error_new(ENOTSUP, "perf's scripts are not supported; sonde view draws a "
					  "flame graph, and sonde export feeds other tools");
	return apply(settings, 'i', word);
}

static void clear_progress(void)
{
	progress_show(NULL);
}

static struct sonde_error *print_header(const struct replay *replay, bool in_full)
{
	AUTO_BUFFER struct buffer text = { 0 };

	TRY(put_header(&text, replay, in_full));
	return print_buffer(&text);
}

static struct sonde_error *print_all(struct settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };

	TRY((settings->shows_only_header ? input_open : input_open_all)(&settings->input, &replay));
	if (settings->shows_header)
		TRY(print_header(&replay, settings->shows_full_header));
	if (settings->shows_only_header)
		return input_say_if_cut(&replay);
	replay.itrace = script_itrace(&settings->script, settings->itrace);
	TRY(replay_add_trace_events(&replay));
	if (isatty(STDOUT_FILENO))
		settings->script.before_writing = clear_progress;
	/* A larger pipe means fewer waits for its reader. */
	fcntl(STDOUT_FILENO, F_SETPIPE_SZ, (int)MiB(1));
	TRY(print_script(&replay, &settings->script));
	input_say_gaps(&replay);
	return NULL;
}

int run_script(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde script [OPTION]... [RECORDING]...\n"
		"Prints each sample of a recording, in perf's text format.\n"
		"Fields: comm, pid, tid, cpu, misc, tod, time, period, event, flags, trace, addr,\n"
		"data_src, weight, ins_lat, retire_lat, cgroup, ip, sym, symoff, dso, dsoff, "
		"srcline,\n"
		"iregs, uregs, brstack, brstacksym, brstackoff, bpf-output, phys_addr,\n"
		"data_page_size, code_page_size, srccode, insn, insnlen, disasm, callindent.\n"
		"A list that starts with hw:, sw:, trace:, raw: or break: is for that type of "
		"event.\n",
		options,
		apply,
		take_operand,
		.examples = "  sonde script                        # each sample with its stack\n"
			    "  sonde script -G -F tid,time,ip,sym  # a line for each\n",
	};
	struct settings settings = { .script.max_stack = SIZE_MAX };
	int status;

	if (options_read(&command, argc, argv, &settings, &status))
		status = say_error(print_all(&settings), EXIT_FAILURE);
	input_free(&settings.input);
	return status;
}
