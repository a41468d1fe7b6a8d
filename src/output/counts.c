#include "output/counts.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "abi/sample.h"
#include "output/json.h"
#include "output/text.h"

enum {
	NAME_WIDTH = 32,
	UNCOUNTED_NAME_WIDTH = 25,
	RATIO_WIDTH = 35,
	INTERVALS_PER_HEADING = 25,
};

/* What every layout shows of a row. */
struct line {
	const char *name, *unit;
	const char *cgroup; /* or NULL, for no such column */
	const char *excuse; /* in place of the value, or NULL */
	double value;
	int decimals;
	double spread, percent_running;
	uint64_t time_running;
	bool took_turns;
	struct ratio ratio;
};

static struct line line_of(const struct tally *tally, const struct tally_row *row,
			   struct buffer *name)
{
	bool is_time = is_clock(&row->attr), took_turns = row->time_running < row->time_enabled;
	const char *excuse = row->is_supported ? "<not counted>" : "<not supported>";

	put_printable(name, row->name);
	return (struct line){
		.name = buffer_text(name),
		.unit = is_time ? "msec" : "",
		.cgroup = row->cgroup,
		.excuse = row->time_running ? NULL : excuse,
		.value = row->value.mean / (is_time ? NS_PER_MS : 1),
		.decimals = is_time ? 2 : 0,
		.spread = series_error_percent(&row->value),
		.percent_running = took_turns ? percent(row->time_running, row->time_enabled) : 100,
		.time_running = row->time_running / tally->elapsed.count,
		.took_turns = took_turns,
		.ratio = tally_ratio(tally, row),
	};
}

static int ratio_decimals(struct ratio ratio)
{
	return ratio.kind == RATIO_RATE ? 3 : 2;
}

static void put_ratio(struct buffer *out, struct ratio ratio)
{
	size_t start = out->size;

	if (ratio.kind == RATIO_RATE)
		put_format(out, " # %8.3f %s", ratio.value, ratio.unit);
	else if (ratio.kind)
		put_format(out, " # %7.2f%c %s", ratio.value,
			   ratio.kind == RATIO_PERCENT ? '%' : ' ', ratio.unit);
	put_repeated(out, ' ', RATIO_WIDTH - MIN(out->size - start, RATIO_WIDTH));
}

static void put_spread(struct buffer *out, double spread)
{
	if (spread > 0)
		put_format(out, "  ( +-%6.2f%% )", spread);
}

static void put_table_line(struct buffer *out, const struct line *line)
{
	if (line->excuse)
		put_format(out, "%18s", line->excuse);
	else
		put_format(out, "%'18.*f", line->decimals, line->value);
	put_format(out, " %-4s ", line->unit);
	put_aligned(out, line->name, line->excuse ? -UNCOUNTED_NAME_WIDTH : -NAME_WIDTH);
	if (line->cgroup)
		put_format(out, " %s", line->cgroup);
	put_ratio(out, line->ratio);
	put_spread(out, line->spread);
	if (line->took_turns)
		put_format(out, "  (%.2f%%)", line->percent_running);
}

static void put_value(struct buffer *out, const struct line *line, int decimals)
{
	if (line->excuse)
		put_text(out, line->excuse);
	else
		put_format(out, "%.*f", decimals, line->value);
}

static void put_separated_line(struct buffer *out, const struct line *line,
			       const struct counts_style *style)
{
	const char *gap = style->separator;

	put_value(out, line, line->decimals);
	put_format(out, "%s%s%s%s%s", gap, line->unit, gap, line->name, gap);
	if (line->cgroup)
		put_format(out, "%s%s", line->cgroup, gap);
	if (style->shows_spread)
		put_format(out, "%.2f%%%s", line->spread, gap);
	put_format(out, "%" PRIu64 "%s%.2f%s", line->time_running, gap, line->percent_running, gap);
	if (line->ratio.kind)
		put_format(out, "%.*f", ratio_decimals(line->ratio), line->ratio.value);
	put_format(out, "%s%s", gap, line->ratio.unit ?: "");
}

/* With perf's spacing, since some of its readers are regular expressions. */
static void put_json_members(struct buffer *out, const struct line *line,
			     const struct counts_style *style)
{
	put_text(out, "\"counter-value\" : \"");
	put_value(out, line, 6);
	put_format(out, "\", \"unit\" : \"%s\", \"event\" : ", line->unit);
	json_text(&(struct json){ out }, NULL, line->name);
	if (line->cgroup) {
		put_text(out, ", \"cgroup\" : ");
		json_untrusted_text(&(struct json){ out }, NULL, line->cgroup);
	}
	if (style->shows_spread)
		put_format(out, ", \"variance\" : %.2f", line->spread);
	put_format(out, ", \"event-runtime\" : %" PRIu64 ", \"pcnt-running\" : %.2f",
		   line->time_running, line->percent_running);
	put_format(out, ", \"metric-value\" : %f, \"metric-unit\" : \"%s\"", line->ratio.value,
		   line->ratio.unit ?: "");
}

static double seconds(double ns)
{
	return ns / NS_PER_S;
}

static void put_lines(struct buffer *out, const struct tally *tally,
		      const struct counts_style *style, bool with_time)
{
	double time = seconds((double)tally->end);

	vec_each(row, &tally->rows) {
		AUTO_BUFFER struct buffer name = { 0 };
		struct line line = line_of(tally, row, &name);

		if (style->json) {
			put_char(out, '{');
			if (with_time)
				put_format(out, "\"interval\" : %.9f, ", time);
			put_json_members(out, &line, style);
			put_text(out, "}\n");
			continue;
		}
		if (with_time)
			put_format(out, "%16.9f%s", time, style->separator ?: " ");
		if (style->separator)
			put_separated_line(out, &line, style);
		else
			put_table_line(out, &line);
		put_char(out, '\n');
	}
}

static void put_tasks(struct buffer *out, const char *kind, const task_list *tasks)
{
	put_format(out, "%s id '", kind);
	vec_each(id, tasks)
		put_format(out, "%s%d", id == tasks->items ? "" : ",", *id);
}

static void put_title(struct buffer *out, const struct counting_options *options, uint64_t runs)
{
	put_text(out, "\n Performance counter stats for ");
	if (options->targets.processes.count) {
		put_tasks(out, "process", &options->targets.processes);
	} else if (options->targets.threads.count) {
		put_tasks(out, "thread", &options->targets.threads);
	} else if (options->targets.cpu_list) {
		put_text(out, "'CPU(s) ");
		put_printable(out, options->targets.cpu_list);
	} else if (targets_cpus(&options->targets)) {
		put_text(out, "'system wide");
	} else {
		for (char **word = options->targets.command; *word; word++) {
			put_char(out, word == options->targets.command ? '\'' : ' ');
			put_printable(out, *word);
		}
	}
	put_char(out, '\'');
	if (runs > 1)
		put_format(out, " (%" PRIu64 " runs)", runs);
	put_text(out, ":\n\n");
}

/* With as many decimals as give the error three digits. */
static void put_mean_elapsed(struct buffer *out, const struct series *elapsed)
{
	double error = seconds(series_error(elapsed));
	int decimals = 2 + (error > 0 && error < 1 ? (int)ceil(-log10(error)) : 0);

	put_format(out, "\n%18.*f +- %.*f seconds time elapsed", decimals, seconds(elapsed->mean),
		   decimals, error);
	put_spread(out, series_error_percent(elapsed));
	put_text(out, "\n\n");
}

static void put_times(struct buffer *out, const struct tally *tally, bool of_command)
{
	put_format(out, "\n%18.9f seconds time elapsed\n\n", seconds(tally->elapsed.mean));
	if (of_command)
		put_format(out, "%18.9f seconds user\n%18.9f seconds sys\n\n\n",
			   seconds((double)tally->user_time), seconds((double)tally->system_time));
}

void put_counts(struct buffer *out, const struct tally *tally, const struct counts_style *style,
		const struct counting_options *options)
{
	if (is_for_people(style))
		put_title(out, options, tally->elapsed.count);
	put_lines(out, tally, style, false);
	if (!is_for_people(style))
		return;
	if (tally->elapsed.count > 1)
		put_mean_elapsed(out, &tally->elapsed);
	else
		put_times(out, tally, targets_command(&options->targets));
}

void put_interval(struct buffer *out, const struct tally *tally, const struct counts_style *style,
		  uint64_t index)
{
	if (is_for_people(style) && index % INTERVALS_PER_HEADING == 0)
		put_format(out, "#%15s %18s unit events\n", "time", "counts");
	put_lines(out, tally, style, true);
}

void put_counts_date(struct buffer *out, const struct counts_style *style)
{
	time_t now = time(NULL);
	char date[32];

	if (!style->json && ctime_r(&now, date))
		put_format(out, "# started on %s\n", date);
}
