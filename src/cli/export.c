#include <fcntl.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "cli/input.h"
#include "cli/output_file.h"
#include "cli/weight.h"
#include "kernel/names.h"
#include "output/export/export.h"

enum {
	OPTION_FORMAT = FIRST_AFTER_INPUT,
	OPTION_WEIGHT,
	OPTION_INLINE,
	OPTION_NO_INLINE,
	OPTION_DEMANGLE,
	OPTION_NO_DEMANGLE,
};

/* The first row of a format is its usual form. */
static const struct format {
	const char *name;
	const char *ending; /* of a file's name, which implies the format */
	struct sonde_error *(*write)(const struct export_job *job);
	enum {
		BINARY,
		GZIPPED,
		TEXT
	} form;
} formats[] = {
	{ "perf", ".data", export_perf, BINARY },
	{ "folded", ".folded", export_folded, TEXT },
	{ "folded", ".txt", export_folded, TEXT },
	{ "pprof", ".pb.gz", export_pprof, GZIPPED },
	{ "pprof", ".pprof", export_pprof, GZIPPED },
	{ "pprof", ".pb", export_pprof, BINARY },
	{ "firefox", ".json.gz", export_firefox, GZIPPED },
	{ "firefox", ".json", export_firefox, TEXT },
};

struct settings {
	struct input input;
	const struct format *format;
	const char *output;
	struct export_options options;
};

static const struct option_spec options[] = {
	INPUT_OPTIONS,
	{ 'o', "output", "FILE", "where to write; - is standard output" },
	{ OPTION_FORMAT, "format", "NAME",
	  "folded, pprof, firefox or perf (default: by FILE's ending)" },
	{ 'e', "event", "NAME", "the event to export (default: the first that has samples)" },
	WEIGHT_OPTION(OPTION_WEIGHT),
	{ OPTION_INLINE, "inline", NULL, NULL },
	{ OPTION_NO_INLINE, "no-inline", NULL, "leave out inlined functions" },
	{ OPTION_DEMANGLE, "demangle", NULL, NULL },
	{ OPTION_NO_DEMANGLE, "no-demangle", NULL, "write symbols as they are" },
	FILTER_OPTIONS,
	SEARCH_OPTIONS,
	{ 0 },
};

static struct sonde_error *set_format(struct settings *settings, const char *name)
{
	AUTO_BUFFER struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		settings->format = &formats[i];
		if (equal(name, formats[i].name))
			return NULL;
		if (!names_find(&names, formats[i].name))
			put_string(&names, formats[i].name);
	}
	return names_error_unsupported("format", name, &names);
}

static struct sonde_error *apply(void *context, int id, const char *value)
{
	struct settings *settings = context;
	struct export_options *chosen = &settings->options;

	switch (id) {
	case 'o':
		settings->output = value;
		return NULL;
	case 'e':
		if (chosen->event)
			return error_new(EINVAL, "an export holds one event, so give -e once");
		chosen->event = value;
		return NULL;
	case OPTION_FORMAT:
		return set_format(settings, value);
	case OPTION_WEIGHT:
		return parse_weight(value, &chosen->weight);
	case OPTION_INLINE:
	case OPTION_NO_INLINE:
		chosen->omits_inlines = id == OPTION_NO_INLINE;
		return NULL;
	case OPTION_DEMANGLE:
	case OPTION_NO_DEMANGLE:
		chosen->keeps_mangled = id == OPTION_NO_DEMANGLE;
		return NULL;
	default:
		return input_apply(&settings->input, id, value);
	}
}

/* perf.data holds whole samples of every event, and no inlined or demangled names. */
static struct sonde_error *refuse_for_perf(const struct export_options *chosen)
{
	if (!chosen->event && !chosen->weight)
		return NULL;
	return error_new(EINVAL, "the format perf keeps all events and periods, so it takes no %s",
			 chosen->event ? "--event" : "--weight");
}

static struct sonde_error *complete(struct settings *settings)
{
	const char *output = settings->output;

	if (!output)
		return error_new(EINVAL, "export needs -o FILE, or -o - for standard output");
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		size_t length = strlen(output), ending = strlen(formats[i].ending);

		if (length >= ending && equal(output + length - ending, formats[i].ending) &&
		    (!settings->format || settings->format->write == formats[i].write))
			settings->format = &formats[i];
	}
	if (!settings->format)
		return error_new(EINVAL,
				 "the name '%s' implies no format; choose one with --format: "
				 "folded, pprof, firefox or perf. sonde view draws flame graphs",
				 output);
	return settings->format->write == export_perf ? refuse_for_perf(&settings->options) : NULL;
}

/* Standard output too, if it is a new file: fewer readers take a stream. */
static bool can_seek(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && !lseek(fd, 0, SEEK_CUR) &&
	       !(fcntl(fd, F_GETFL) & O_APPEND);
}

/* A destination is never a terminal, which text may go to. */
static struct sonde_error *open_output(const struct settings *settings,
				       struct destination *destination, int *fd)
{
	*fd = STDOUT_FILENO;
	if (settings->format->form == TEXT && is_standard_output(settings->output))
		return NULL;
	TRY(output_open(destination, settings->output));
	*fd = destination->fd;
	return NULL;
}

static struct sonde_error *export(struct settings *settings)
{
	CLEANUP(replay_close) struct replay replay = { 0 };
	CLEANUP(output_close) struct destination destination = { 0 };
	AUTO_BUFFER struct buffer note = { 0 };
	struct export_job job = {
		.replay = &replay,
		.is_gzipped = settings->format->form == GZIPPED,
		.options = settings->options,
		.note = &note,
	};

	TRY(input_open_all(&settings->input, &replay));
	TRY(protect_input(&replay, settings->output));
	if (settings->format->write != export_perf)
		TRY(weight_apply(&replay, job.options.weight, job.options.event));
	TRY(open_output(settings, &destination, &job.fd));
	job.can_seek = can_seek(job.fd);
	TRY(settings->format->write(&job));
	TRY(output_publish(&destination));
	input_say_gaps(&replay);
	if (note.size)
		say("%s", buffer_text(&note));
	if (replay.snapshot.dumps.count && settings->format->write == export_perf)
		say("the export names the snapshot's dumps of memory by their full paths, "
		    "so keep them where they are");
	return NULL;
}

int run_export(int argc, char **argv)
{
	static const struct command_spec command = {
		"Usage: sonde export [--format NAME] -o FILE [OPTION]... [RECORDING]...\n"
		"Writes a recording, or an Arm trace snapshot, in a form that other tools read.\n",
		options,
		apply,
		.examples = "  sonde export -o cpu.pb.gz          # for go tool pprof\n"
			    "  sonde export -o cpu.json.gz        # for the Firefox Profiler\n"
			    "  sonde export --format folded -o -  # for flame graph tools\n",
	};
	struct settings settings = { 0 };
	int status;

	if (options_read(&command, argc, argv, &settings, &status))
		status = say_error(complete(&settings), EXIT_USAGE)
				 ?: say_error(export(&settings), EXIT_FAILURE);
	input_free(&settings.input);
	return status;
}
