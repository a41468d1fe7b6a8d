#include "output/report/summary_branches.h"

#include "output/amounts.h"
#include "output/json.h"
#include "output/report/summary_frame.h"
#include "output/site_text.h"
#include "output/text.h"
#include "output/trust.h"

#define NUMBERS_HEADING "  Share       Count  Missed  Cycles"

enum {
	COUNT_WIDTH = 12,
	WIDEST_END = 60,
	WIDEST_LINE = 30,
	ROOM_FOR_LINES = 60, /* with less, the two ends need it all */
};

struct summary {
	struct buffer *out;
	branch_profile *profile;
	struct labels labels;
	struct buffer cell;
	size_t end_width, line_width;
};

static void summary_free(struct summary *summary)
{
	labels_free(&summary->labels);
	buffer_free(&summary->cell);
}

static struct event_branches *branches_of(branch_profile *profile,
					  const struct catalog_event *event)
{
	bool has_any = event->index < profile->count && profile->items[event->index].whole.taken;

	return has_any ? &profile->items[event->index] : NULL;
}

static void put_numbers(struct summary *summary, const struct branch_counts *counts, double share)
{
	struct buffer *out = summary->out;

	put_format(out, "%6.1f%%", share);

	size_t start = out->size;

	put_count(out, counts->taken);
	insert_padding(out, start, COUNT_WIDTH, ' ');
	if (counts->judged)
		put_format(out, "%7.1f%%", percent(counts->mispredicted, counts->judged));
	else
		put_aligned(out, "-", 8);
	if (counts->timed)
		put_format(out, "%8.1f", (double)counts->cycles / (double)counts->timed);
	else
		put_aligned(out, "-", 8);
}

static void put_branch(struct summary *summary, const struct branch_sum *branch, double share)
{
	put_numbers(summary, &branch->counts, share);
	put_summary_column(summary->out,
			   site_name(&summary->cell, &summary->labels, branch->source),
			   summary->end_width, false);

	bool has_line = summary->line_width && branch->source->scopes[0].file;

	put_summary_column(summary->out,
			   site_name(&summary->cell, &summary->labels, branch->target),
			   summary->end_width, !has_line);
	if (has_line)
		put_summary_column(summary->out, site_line(&summary->cell, branch->source, false),
				   summary->line_width, true);
	put_char(summary->out, '\n');
}

static void put_table_heading(const struct summary *summary, const char *title)
{
	put_text(summary->out, "\n" NUMBERS_HEADING);
	put_summary_column(summary->out, title, summary->end_width, false);
	put_text(summary->out, "  To\n");
}

static void put_hottest(struct summary *summary, struct event_branches *event, size_t rows)
{
	branches_rank_by_count(event);
	put_table_heading(summary, "Hottest, from");
	for (size_t i = 0; i < MIN(rows, event->all.count); i++)
		put_branch(summary, &event->all.items[i],
			   percent(event->all.items[i].counts.taken, event->whole.taken));
}

static void put_mispredicted(struct summary *summary, struct event_branches *event, size_t rows)
{
	branches_rank_by_mispredictions(event);
	put_table_heading(summary, "Most missed, from");
	for (size_t i = 0; i < MIN(rows, event->all.count); i++) {
		const struct branch_sum *branch = &event->all.items[i];

		if (branch->counts.mispredicted)
			put_branch(summary, branch,
				   percent(branch->counts.mispredicted, event->whole.mispredicted));
	}
}

static struct sonde_error *put_event(void *context, const struct catalog_event *event, size_t rows)
{
	struct summary *summary = context;
	struct buffer *out = summary->out;
	struct event_branches *branches = branches_of(summary->profile, event);

	if (!branches)
		return NULL;

	const struct branch_counts *whole = &branches->whole;
	size_t tables = whole->mispredicted ? 2 : 1;
	size_t each = MAX(rows / tables, HEADING_ROWS + FEWEST_ROWS) - HEADING_ROWS;

	put_char(out, '\n');
	put_label(out, label_of_event(&summary->labels, event));
	put_text(out, ": ");
	put_count(out, whole->taken);
	put_text(out, whole->taken == 1 ? " branch in " : " branches in ");
	put_sample_count(out, branches->samples);
	if (whole->judged)
		put_format(out, ", %.1f%% mispredicted",
			   percent(whole->mispredicted, whole->judged));
	put_char(out, '\n');
	put_hottest(summary, branches, each);
	if (whole->mispredicted)
		put_mispredicted(summary, branches, each);
	return NULL;
}

struct sonde_error *put_branch_summary(struct buffer *out, const struct replay *replay,
				       branch_profile *profile, struct screen screen,
				       bool keeps_mangled)
{
	CLEANUP(summary_free)
	struct summary summary = { out, profile, { LABELS_SHORT, .keeps_mangled = keeps_mangled } };
	size_t room = screen.columns - strlen(NUMBERS_HEADING) - 1, sampled = 0;
	size_t for_lines = room < ROOM_FOR_LINES ? 0 : MIN(room / 4, WIDEST_LINE);

	summary.line_width = for_lines ? for_lines - 2 : 0;
	summary.end_width = MIN((room - for_lines) / 2 - 2, WIDEST_END);
	vec_each(event, profile)
		sampled += event->whole.taken > 0;
	TRY(put_summary_frame(out, replay, screen, sampled, put_event, &summary));
	return buffer_check(&summary.cell) ?: labels_check(&summary.labels);
}

static void json_end(struct json *json, const char *key, struct summary *summary,
		     const struct site *site)
{
	json_open(json, key, '{');
	json_text(json, "name", site_name(&summary->cell, &summary->labels, site));
	json_text(json, "module", label_of_module(&summary->labels, site->module).text);
	json_address(json, "offset", site->offset);
	json_text(json, "srcline", site_line(&summary->cell, site, true));
	json_close(json, '}');
}

static void json_counts(struct json *json, const struct branch_counts *counts)
{
	json_number(json, "count", counts->taken);
	json_number(json, "predicted", counts->judged - counts->mispredicted);
	json_number(json, "mispredicted", counts->mispredicted);
	json_number(json, "timed", counts->timed);
	json_number(json, "cycles", counts->cycles);
}

static void json_event(struct json *json, struct summary *summary,
		       const struct catalog_event *event, struct event_branches *branches)
{
	branches_rank_by_count(branches);
	json_open(json, NULL, '{');
	json_text(json, "name", label_of_event(&summary->labels, event).text);
	json_number(json, "samples", branches->samples);
	json_counts(json, &branches->whole);
	json_open(json, "branches", '[');
	vec_each(branch, &branches->all) {
		json_open(json, NULL, '{');
		json_end(json, "from", summary, branch->source);
		json_end(json, "to", summary, branch->target);
		json_counts(json, &branch->counts);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

struct sonde_error *put_branch_summary_json(struct buffer *out, const struct replay *replay,
					    branch_profile *profile, bool keeps_mangled)
{
	CLEANUP(summary_free)
	struct summary summary = { out, profile, { LABELS_FULL, .keeps_mangled = keeps_mangled } };
	struct json json = { out };

	json_open(&json, NULL, '{');
	json_trust(&json, replay->pipeline, replay_damage(replay));
	json_open(&json, "events", '[');
	vec_each(event, &replay->pipeline->catalog->events)
		if (branches_of(profile, event))
			json_event(&json, &summary, event, branches_of(profile, event));
	json_close(&json, ']');
	json_close(&json, '}');
	put_char(out, '\n');
	return buffer_check(&summary.cell) ?: labels_check(&summary.labels);
}
