#include "cli/input.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "cli/filter_options.h"
#include "cli/perf_config.h"
#include "cli/progress.h"
#include "cli/shortage.h"
#include "cli/shrinking.h"
#include "kernel/names.h"
#include "record/limits.h"

#define DEFAULT_PATH "perf.data"

enum {
	MOST_REMARKS = 20,
};

static struct sonde_error *set_path(const char **setting, const char *path, mode_t type)
{
	struct stat status;

	if (stat(path, &status))
		return error_errno("cannot read %s", path);
	if (S_ISDIR(status.st_mode) != S_ISDIR(type))
		return error_new(EINVAL, "%s is %s", path,
				 S_ISDIR(type) ? "no folder" : "a folder");
	*setting = path;
	return NULL;
}

/* perf takes the folder's layout after a comma. We try both layouts in any case. */
static struct sonde_error *set_symfs(struct input *input, const char *value)
{
	const char *comma = strrchr(value, ',') ?: "";
	bool has_layout = equal(comma, ",flat") || equal(comma, ",hierarchy");

	input->search.symfs = NULL;
	free(input->symfs);
	TRY_ALLOC(input->symfs = strndup(value, strlen(value) - (has_layout ? strlen(comma) : 0)));
	return *input->symfs ? set_path(&input->search.symfs, input->symfs, S_IFDIR) : NULL;
}

struct sonde_error *input_apply(struct input *input, int id, const char *value)
{
	struct filter *filter = &input->filter;

	switch (id) {
	case 'i':
		input->path = value;
		put_string(&input->words, value);
		return buffer_check(&input->words);
	case 'f':
		input->any_owner = true;
		return NULL;
	case OPTION_SYMFS:
		return set_symfs(input, value);
	case OPTION_BUILDID_DIR:
		return set_path(&input->search.build_id_cache, value, S_IFDIR);
	case OPTION_KALLSYMS:
		return set_path(&input->search.kallsyms, value, S_IFREG);
	case 'k':
		return set_path(&input->search.vmlinux, value, S_IFREG);
	case OPTION_TIME:
		return parse_time_spans(value, filter);
	case 'C':
		filter->has_cpus = true;
		return cpus_parse(value, &filter->cpus);
	case OPTION_PID:
		return parse_task_list(value, &filter->pids);
	case OPTION_TID:
		return parse_task_list(value, &filter->tids);
	case 'c':
		return parse_name_list(value, &filter->comms);
	case 'd':
		return parse_name_list(value, &filter->modules);
	case 'S':
		return parse_name_list(value, &filter->functions) ?: filter_find_addresses(filter);
	default:
		return NULL;
	}
}

static bool is_piped_to(void)
{
	struct stat status;

	return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

/* Each once, as cores tend to list the same files. */
static void say_remarks(const char *path, const struct buffer *remarks)
{
	struct cursor lines = cursor_over(remarks->data, remarks->size);

	for (int said = 0; cursor_left(&lines) && said < MOST_REMARKS;) {
		const char *line = take_string(&lines);

		if (memmem(remarks->data, remarks->size, line, strlen(line) + 1) == line) {
			say("%s: %s", path, line);
			said++;
		}
	}
}

static struct search complete_search(struct input *input)
{
	struct search search = input->search;
	const char *home = getenv("HOME");

	search.build_id_cache = search.build_id_cache ?: getenv("PERF_BUILDID_DIR");
	if (!search.build_id_cache && home) {
		if (!perf_config_get(home, "buildid", "dir", &input->home_cache))
			put_format(&input->home_cache, "%s/.debug", home);
		search.build_id_cache = buffer_text(&input->home_cache);
	}
	search.show_progress = progress_show;
	search.warn = warn_unless_short;
	return search;
}

static struct sonde_error *find_paths(struct input *input)
{
	const char *path = input->path;

	if (input->words.size)
		return find_recordings(&input->words, &input->paths);
	if (!path && access(DEFAULT_PATH, F_OK) == 0)
		path = DEFAULT_PATH;
	if (!path && !is_piped_to())
		return error_new(ENOENT, "there is no " DEFAULT_PATH " here: make one with "
					 "'sonde record', or name a recording with -i");
	put_string(&input->paths, path ?: "-");
	return buffer_check(&input->paths);
}

static struct sonde_error *open_paths(struct input *input, struct replay *replay)
{
	signal(SIGPIPE, SIG_DFL); /* a closed pipe ends us quietly, also under systemd */
	explain_shrinking_files();
	raise_limits(); /* each module keeps its file open */
	TRY(replay_open_all(replay, &input->paths, input->any_owner));
	say_remarks(replay->path, &replay->snapshot.remarks);
	replay->show_progress = progress_show_reading;
	replay->pipeline->machine.modules.search = complete_search(input);
	replay->pipeline->filter = input->filter;
	input->filter = (struct filter){ 0 };
	return NULL;
}

struct sonde_error *input_open(struct input *input, struct replay *replay)
{
	TRY(find_paths(input));
	if (names_count(&input->paths) > 1)
		return error_new(EINVAL, "this shows one recording at a time, and %zu are named",
				 names_count(&input->paths));
	return open_paths(input, replay);
}

struct sonde_error *input_open_all(struct input *input, struct replay *replay)
{
	return find_paths(input) ?: open_paths(input, replay);
}

static void say_damage(const struct replay *replay)
{
	if (replay_damage(replay) && replay->pieces)
		say("%s; all else was used", replay_damage(replay));
	else if (replay_damage(replay))
		say("%s: %s; all before that was used", replay->path, replay_damage(replay));
}

void input_say_gaps(const struct replay *replay)
{
	uint64_t lost = quality_lost(&replay->pipeline->quality);
	const char *trace = replay_undecoded_trace(replay);
	AUTO_BUFFER struct buffer skipped = { 0 };

	if (lost)
		say("%s: %" PRIu64 " samples were lost while recording", replay->path, lost);
	replay_describe_skipped(replay, &skipped);
	if (skipped.size)
		say("%s: %s", replay->path, buffer_text(&skipped));
	if (trace)
		say("%s: its %s trace is not decoded; only ordinary samples are shown",
		    replay->path, trace);
	say_damage(replay);
}

struct sonde_error *input_say_if_cut(const struct replay *replay)
{
	const struct description *description = reader_description(replay->reader);
	const struct perf_event_header *record;

	while ((description->is_cut_short || description->is_unfinished) &&
	       !reader_has_ended(replay->reader)) {
		reader_recycle_all(replay->reader);
		TRY(reader_next(replay->reader, &record));
	}
	say_damage(replay);
	return NULL;
}

void input_free(struct input *input)
{
	filter_free(&input->filter);
	buffer_free(&input->words);
	buffer_free(&input->paths);
	buffer_free(&input->home_cache);
	free(input->symfs);
}
