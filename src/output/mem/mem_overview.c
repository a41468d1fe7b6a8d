#include "output/mem/mem_overview.h"

#include "output/text.h"
#include "precise/ibs_recording.h"

enum {
	USUAL_LINE_SIZE = 64,
	LARGEST_LINE_SIZE = KiB(4),
	ROWS_SHOWN = 5,
};

static void overview_free(struct overview *overview)
{
	contention_free(&overview->contention);
	accesses_free(&overview->accesses);
	labels_free(&overview->labels);
}

static struct sonde_error *add_access(void *accesses, const struct item *item)
{
	return accesses_add(accesses, item);
}

uint64_t recorded_line_size(const struct replay *replay)
{
	struct cursor caches = feature_body(reader_features(replay->reader), FEATURE_CACHE);

	take_array(&caches, 3, sizeof(uint32_t)); /* the version, the count and the level */

	uint32_t size = take_u32(&caches);

	return size > 1 && size <= LARGEST_LINE_SIZE && powerof2(size) ? size : USUAL_LINE_SIZE;
}

static struct sonde_error *check_for_accesses(const struct overview *overview)
{
	const struct replay *replay = overview->replay;
	struct recorded_ibs ibs = recorded_ibs_of(reader_features(replay->reader));
	bool has_faults = false, has_hardware = false;

	vec_each(event, &overview->accesses.events)
		if (event->whole.samples)
			return NULL;
	vec_each(event, &replay->pipeline->catalog->events) {
		const struct perf_event_attr *attr = &event->attr;

		if (!(attr->sample_type & PERF_SAMPLE_ADDR) && !has_op_registers(&ibs, attr))
			continue;
		has_faults |= counts_page_faults(attr);
		has_hardware |= attr->type != PERF_TYPE_SOFTWARE;
	}
	if (has_faults && !has_hardware && overview->accesses.only)
		return error_new(ENODATA,
				 "%s has page faults, which do not tell loads from stores; drop -t",
				 replay->path);
	return error_new(ENODATA, "%s has no samples of memory accesses%s%s", replay->path,
			 has_faults || has_hardware ? ", or none that the options take" : "",
			 has_faults ? "" : "; 'sonde mem record' records them");
}

struct sonde_error *print_overview(struct replay *replay, const struct overview_options *options)
{
	CLEANUP(overview_free)
	struct overview overview = {
		replay,
		{ options->only },
		.labels = { options->as_json ? LABELS_FULL : LABELS_SHORT,
			    .keeps_mangled = options->keeps_mangled },
		.has_full_paths = options->has_full_paths || options->as_json,
	};
	struct sharing *sharing = &overview.accesses.sharing;
	AUTO_BUFFER struct buffer out = { 0 };

	replay->pipeline->wants = WANT_NAMES | WANT_LINES | WANT_DATA;
	TRY(replay_run(replay, add_access, &overview.accesses));
	TRY(check_for_accesses(&overview));
	sharing->line_size = options->line_size ?: recorded_line_size(replay);
	TRY(sharing_find(sharing, replay->pipeline->namer.functions.items, &overview.contention));
	TRY(options->as_json ? put_overview_json(&out, &overview, options->rows ?: SIZE_MAX)
			     : put_overview_text(&out, &overview, options->rows ?: ROWS_SHOWN,
						 options->columns));
	TRY(labels_check(&overview.labels));
	return print_buffer(&out);
}
