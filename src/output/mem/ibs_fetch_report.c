#include "output/mem/ibs_fetch_report.h"

#include <inttypes.h>

#include "analysis/fetches.h"
#include "output/labels.h"
#include "output/text.h"
#include "output/trust.h"
#include "precise/ibs_recording.h"

enum {
	CELL_WIDTH = 8,
};

static const struct {
	const char *heading, *key;
} faults[FETCH_FAULTS] = {
	[FETCH_OP_CACHE_MISS] = { "Op cache", "op_cache_miss" },
	[FETCH_ICACHE_MISS] = { "L1i", "icache_miss" },
	[FETCH_L2_MISS] = { "L2", "l2_miss" },
	[FETCH_L3_MISS] = { "L3", "l3_miss" },
	[FETCH_L1_TLB_MISS] = { "L1 ITLB", "l1_tlb_miss" },
	[FETCH_L2_TLB_MISS] = { "L2 ITLB", "l2_tlb_miss" },
	[FETCH_ABORTED] = { "Aborted", "aborted" },
};

struct report {
	const struct fetch_report_options *options;
	const struct replay *replay;
	struct recorded_ibs ibs;
	struct fetches fetches;
	uint64_t undecoded;
	struct labels labels;
	struct buffer out;
};

bool has_fetch_samples(const struct replay *replay)
{
	struct recorded_ibs ibs = recorded_ibs_of(reader_features(replay->reader));

	vec_each(event, &reader_catalog(replay->reader)->events)
		if (has_fetch_registers(&ibs, &event->attr))
			return true;
	return false;
}

static struct sonde_error *on_item(void *context, const struct item *item)
{
	struct report *report = context;
	struct sonde_ibs_fetch fetch = { sizeof fetch };

	if (!is_sample(item) || is_filtered_out(item) ||
	    !has_fetch_registers(&report->ibs, &item->event->attr))
		return NULL;
	if (sonde_ibs_fetch_decode(item->sample.raw, report->ibs.cpu, &fetch))
		return fetches_add(&report->fetches, item, &fetch);
	report->undecoded++;
	return NULL;
}

static const char *event_name(struct report *report, const struct fetch_sums *total)
{
	const struct catalog *catalog = report->replay->pipeline->catalog;

	return label_of_event(&report->labels, &catalog->events.items[total->event]).text;
}

static bool is_shown(const struct report *report, const struct fetch_sums *row,
		     const struct fetch_sums *total)
{
	return percent(row->latency, total->latency) >= report->options->percent_limit;
}

static void put_cell(struct buffer *out, const char *text)
{
	put_char(out, ' ');
	put_aligned(out, text, CELL_WIDTH);
}

/* A column is left out if no sample could tell. */
static void put_headings(struct report *report, const struct fetch_sums *total)
{
	struct buffer *out = &report->out;

	put_format(out, "%s# ", out->size ? "\n" : "");
	put_count(out, total->samples);
	put_format(out, " instruction fetches sampled by %s\n", event_name(report, total));
	put_text(out,
		 "# Latency is in cycles. Under each cache and TLB: the share that missed it.\n"
		 "#\n# Latency  Samples    mean    p50    p90    p99    max");
	for (size_t i = 0; i < FETCH_FAULTS; i++)
		if (total->faults[i].known)
			put_cell(out, faults[i].heading);
	put_text(out, "  Function\n");
}

static void put_latencies(struct buffer *out, const struct fetch_sums *row)
{
	const struct percentiles *at = &row->percentiles;

	if (row->timed)
		put_format(out, " %7.1f %6" PRIu64 " %6" PRIu64 " %6" PRIu64 " %6" PRIu64,
			   (double)row->latency / (double)row->timed, at->p50, at->p90, at->p99,
			   at->max);
	else
		put_text(out, "       -      -      -      -      -");
}

static void put_row(struct report *report, const struct fetch_sums *row,
		    const struct fetch_sums *total)
{
	struct buffer *out = &report->out;

	put_format(out, "%8.2f%% %8" PRIu64, percent(row->latency, total->latency), row->samples);
	put_latencies(out, row);
	for (size_t i = 0; i < FETCH_FAULTS; i++)
		if (row->faults[i].known)
			put_format(out, " %*.2f%%", CELL_WIDTH - 1,
				   percent(row->faults[i].count, row->faults[i].known));
		else if (total->faults[i].known)
			put_cell(out, "-");
	if (!row->function) {
		put_text(out, "  (all)\n");
		return;
	}
	put_format(out, "  %s", label_of_function(&report->labels, row->function).text);
	put_format(out, " (%s)\n", label_of_text(&report->labels, row->function->module->name));
}

static void put_table(struct report *report)
{
	const struct fetch_sums *total = report->fetches.rows.items;

	vec_each(row, &report->fetches.rows) {
		if (!row->function)
			put_headings(report, total = row);
		if (row == total || is_shown(report, row, total))
			put_row(report, row, total);
	}
	if (!total)
		put_text(&report->out, "# No instruction fetches were sampled.\n");
	if (report->undecoded)
		put_format(&report->out,
			   "# Samples left out, as their registers hold no fetch: %" PRIu64 "\n",
			   report->undecoded);
}

static void json_sums(struct json *json, const struct fetch_sums *sums)
{
	json_number(json, "samples", sums->samples);
	if (sums->timed) {
		json_open(json, "latency", '{');
		json_number(json, "samples", sums->timed);
		json_number(json, "total", sums->latency);
		json_number(json, "mean", (sums->latency + sums->timed / 2) / sums->timed);
		json_number(json, "p50", sums->percentiles.p50);
		json_number(json, "p90", sums->percentiles.p90);
		json_number(json, "p99", sums->percentiles.p99);
		json_number(json, "max", sums->percentiles.max);
		json_close(json, '}');
	}
	for (size_t i = 0; i < FETCH_FAULTS; i++) {
		if (!sums->faults[i].known)
			continue;
		json_open(json, faults[i].key, '{');
		json_number(json, "count", sums->faults[i].count);
		json_number(json, "of", sums->faults[i].known);
		json_close(json, '}');
	}
}

static void json_event(struct json *json, struct report *report, const struct fetch_sums *total)
{
	const struct fetch_sums *end = report->fetches.rows.items + report->fetches.rows.count;
	struct labels *labels = &report->labels;

	json_open(json, NULL, '{');
	json_text(json, "name", event_name(report, total));
	json_sums(json, total);
	json_open(json, "functions", '[');
	for (const struct fetch_sums *row = total + 1;
	     row < end && row->function && is_shown(report, row, total); row++) {
		json_open(json, NULL, '{');
		json_text(json, "name", label_of_function(labels, row->function).text);
		json_text(json, "module", label_of_module(labels, row->function->module).text);
		json_sums(json, row);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void put_json(struct report *report)
{
	struct json json = { &report->out };

	json_open(&json, NULL, '{');
	json_trust(&json, report->replay->pipeline, replay_damage(report->replay));
	json_number(&json, "undecoded", report->undecoded);
	json_open(&json, "events", '[');
	vec_each(row, &report->fetches.rows)
		if (!row->function)
			json_event(&json, report, row);
	json_close(&json, ']');
	json_close(&json, '}');
	put_char(&report->out, '\n');
}

static void report_free(struct report *report)
{
	fetches_free(&report->fetches);
	labels_free(&report->labels);
	buffer_free(&report->out);
}

struct sonde_error *print_fetch_report(struct replay *replay,
				       const struct fetch_report_options *options)
{
	CLEANUP(report_free)
	struct report report = {
		.options = options,
		.replay = replay,
		.ibs = recorded_ibs_of(reader_features(replay->reader)),
		.labels.keeps_mangled = options->keeps_mangled,
	};

	if (!has_fetch_samples(replay))
		return error_new(ENODATA,
				 "the recording has no raw samples of instruction fetches; "
				 "on an AMD CPU, `sonde record -R -e ibs_fetch//` takes them");
	replay->pipeline->wants = WANT_NAMES;
	TRY(replay_run(replay, on_item, &report));
	TRY(fetches_finish(&report.fetches));
	if (options->as_json)
		put_json(&report);
	else
		put_table(&report);
	TRY(labels_check(&report.labels));
	return print_buffer(&report.out);
}
