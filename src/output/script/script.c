#include "output/script/script.h"

#include "output/script/script_entry.h"
#include "output/text.h"
#include "perfdata/clock_data.h"
#include "precise/ibs_recording.h"

enum {
	FLUSH_SIZE = KiB(128),
};

static const struct catalog *catalog_of(const struct script *script)
{
	return reader_catalog(script->replay->reader);
}

/* Events share a style where they can, and so the text of their sites. */
static struct sonde_error *find_style(struct script *script, field_set fields, bool is_stacked,
				      struct frame_style **style)
{
	vec_each(known, &script->styles) {
		*style = *known;
		if ((*style)->fields == fields && (*style)->is_stacked == is_stacked)
			return NULL;
	}
	TRY_ALLOC(vec_reserve(&script->styles, 1));
	TRY_ALLOC(*style = malloc(sizeof **style));
	**style = (struct frame_style){ &script->labels, script->options, fields, is_stacked };
	script->styles.items[script->styles.count++] = *style;
	return NULL;
}

static struct sonde_error *read_formats(struct script *script)
{
	const struct reader *reader = replay_current(script->replay)->reader;
	struct cursor data = feature_body(reader_features(reader), FEATURE_TRACING_DATA);

	if (script->formats.parser || !cursor_left(&data))
		return NULL;
	return trace_formats_read(&script->formats, data);
}

/* `attr` is the event's in the current recording. */
static struct sonde_error *fit_layout(struct script *script, struct layout *layout,
				      const struct perf_event_attr *attr)
{
	layout->is_fitted = true;
	layout->fields =
		layout->chosen & fields_of_event(&script->fields, attr, layout->style->is_stacked);
	layout->task_text.size = 0;
	layout->format = NULL;
	if (!(layout->fields & FIELD(TRACE) && attr->sample_type & PERF_SAMPLE_RAW))
		return NULL;
	TRY(read_formats(script));
	layout->format = trace_format_of(&script->formats, attr->config);
	return NULL;
}

static struct sonde_error *add_layout(struct script *script, const struct catalog_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool is_stacked = has_stacks(attr) && !script->options->hides_stacks;
	field_set fields = fields_of_event(&script->fields, attr, is_stacked);

	TRY_ALLOC(vec_push(&script->layouts, (struct layout){ fields }));

	struct layout *layout = &script->layouts.items[event->index];

	script->needs_past |= script->options->records ||
			      fields & (FIELD(TRACE) | FIELD(CGROUP) | INSTRUCTION_FIELDS);
	layout->names_address = (counts_page_faults(attr) || samples_each_branch(attr)) &&
				fields & FIELD(ADDR) && fields & (FIELD(SYM) | FIELD(DSO));
	if (samples_each_branch(attr))
		TRY(find_style(script, fields & FRAME_FIELDS & ~FIELD(SRCLINE), false,
			       &layout->target_style));
	TRY(find_style(script, fields & FRAME_FIELDS, is_stacked, &layout->style));
	return fit_layout(script, layout, attr);
}

/* A pipe may describe more events at any time. */
static struct sonde_error *add_layouts(struct script *script)
{
	const struct catalog *catalog = catalog_of(script);

	while (script->layouts.count < catalog->events.count)
		TRY(add_layout(script, &catalog->events.items[script->layouts.count]));
	return NULL;
}

/* Not before the first sample, as a pipe may name its events after it has described them. */
static struct sonde_error *format_name(struct script *script, const struct catalog_event *event,
				       struct buffer *name)
{
	if (!script->name_width)
		vec_each(other, &catalog_of(script)->events)
			script->name_width =
				MAX(script->name_width,
				    text_width(label_of_event(&script->labels, other).text));
	put_aligned(name, label_of_event(&script->labels, event).text, (int)script->name_width);
	put_text(name, ": ");
	return buffer_check(name);
}

static unsigned wants_of(const struct layout *layout, const struct script_options *options)
{
	field_set fields = layout->fields;
	unsigned wants = layout->names_address ? WANT_DATA : 0;

	if (fields & (FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF)) ||
	    (fields & FIELD(BRSTACK) && fields & FIELD(DSO)))
		wants |= WANT_BRANCHES;
	if (fields & FIELD(BRSTACKSYM) ||
	    (fields & FIELD(SYM) && (fields & FIELD(IP) || layout->names_address)))
		wants |= WANT_NAMES;
	if (fields & FIELD(IP) && layout->style->is_stacked)
		wants |= WANT_STACKS | (options->hides_inlines ? 0 : WANT_NAMES | WANT_INLINES);
	if (fields & FIELD(CALLINDENT))
		wants |= WANT_NAMES | WANT_DATA;
	if (fields & (FIELD(SRCLINE) | FIELD(SRCCODE)))
		wants |= WANT_NAMES | WANT_LINES;
	return wants;
}

static struct sonde_error *prepare(struct script *script, struct pipeline *pipeline)
{
	const struct script_options *options = script->options;
	const struct features *features = reader_features(script->replay->reader);
	struct recorded_ibs ibs = recorded_ibs_of(features);
	field_set fields = 0;

	if (options->as_json)
		script->fields.branch_extras = FIELD(FLAGS) | FIELD(ADDR) | FIELD(INSN);
	/* One list of fields is to serve both the branches and the instructions of a trace. */
	if (reader_description(script->replay->reader)->trace_type == TRACE_CORESIGHT)
		script->fields.always_known = FIELD(ADDR) | FIELD(CPU);
	vec_each(event, &catalog_of(script)->events)
		if (has_op_registers(&ibs, &event->attr))
			script->fields.always_known = FIELD(ADDR) | FIELD(DATA_SRC) |
						      FIELD(WEIGHT) | FIELD(INS_LAT) |
						      FIELD(PHYS_ADDR) | FIELD(DATA_PAGE_SIZE);
	TRY(fields_check(&script->fields, catalog_of(script)));
	TRY(add_layouts(script));
	pipeline->wants = pipeline->filter.functions.count ? WANT_NAMES : 0;
	vec_each(layout, &script->layouts) {
		pipeline->wants |= wants_of(layout, options);
		fields |= layout->fields;
	}
	if (fields & FIELD(TOD) && !read_wall_offset(features, &script->wall_offset))
		return error_new(ENODATA, "the field 'tod' needs a recording made with -k");
	return NULL;
}

static struct sonde_error *flush(void *context)
{
	struct script *script = context;

	TRY(labels_check(&script->labels));
	if (script->out.size && script->options->before_writing)
		script->options->before_writing();
	return print_buffer(&script->out);
}

static uint64_t time_shown(struct script *script, uint64_t time)
{
	if (script->options->time_origin == TIME_AS_RECORDED)
		return time;

	uint64_t origin = script->time_origin ?: time;

	script->time_origin = script->options->time_origin == TIME_SINCE_FIRST ? origin : time;
	return time - MIN(origin, time);
}

static struct entry entry_of(struct script *script, const struct item *item, struct layout *layout)
{
	bool is_stacked = layout->style->is_stacked;

	return (struct entry){
		.script = script,
		.item = item,
		.layout = layout,
		.fields = layout->fields,
		.time = time_shown(script, item->sample.time),
		.frames = is_stacked ? item->frames : &item->leaf,
		.depth = is_stacked ? MIN(item->depth, script->options->max_stack) : 1,
	};
}

static struct sonde_error *put_other(struct script *script, const struct item *item,
				     struct layout *layout)
{
	struct entry entry = entry_of(script, item, layout);

	if (script->options->as_json)
		return json_entry(&entry);
	if (is_gap(item))
		put_gap_entry(&entry);
	else
		put_record_entry(&entry);
	return NULL;
}

static bool is_hidden_branch(const struct script *script, const struct item *item)
{
	unsigned shown = script->options->shown_branches;

	return shown && item->branch_flags && !(item->branch_flags & shown);
}

static struct sonde_error *on_sample(struct script *script, const struct item *item,
				     struct layout *layout)
{
	size_t call_depth = 0;

	if (layout->fields & FIELD(CALLINDENT))
		TRY(calls_follow(&script->calls, item, &call_depth));
	if (!layout->fields || is_filtered_out(item) || is_hidden_branch(script, item))
		return NULL;

	struct entry entry = entry_of(script, item, layout);

	entry.call_depth = call_depth;
	if (layout->fields & INSTRUCTION_FIELDS)
		TRY(spell_instruction(&script->speller, item, &entry.instruction));
	if (script->options->as_json)
		return json_entry(&entry);
	if (!layout->name.size)
		TRY(format_name(script, item->event, &layout->name));
	return put_sample_entry(&entry);
}

/* The heading has the name of the thread that the record is about, but the ids of its trailer. */
static void name_subject(const struct script *script, struct item *item)
{
	uint32_t type = item->record->type;
	bool is_task = type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT;
	struct cursor body = record_body(item->record);

	if (!is_task && type != PERF_RECORD_COMM && type != PERF_RECORD_MMAP &&
	    type != PERF_RECORD_MMAP2 && type != PERF_RECORD_NAMESPACES)
		return;

	pid_t pid = (pid_t)take_u32(&body);

	take_array(&body, is_task, sizeof(uint32_t)); /* the parent's pid */

	pid_t tid = (pid_t)take_u32(&body);

	thread_name(&script->past.machine, tid, item->comm);
	if (!item->event->attr.sample_id_all)
		item->sample = (struct sonde_sample){ .pid = pid, .tid = tid };
}

/* As in perf, only the choice of CPUs applies to what is no sample. */
static bool is_shown(const struct script *script, const struct item *item)
{
	const struct filter *filter = &script->replay->pipeline->filter;

	return item->record->type < RECORD_FIRST_USER_TYPE &&
	       script->options->records & BIT(item->record->type) &&
	       (!filter->has_cpus || item->sample.cpu < 0 ||
		cpus_has(&filter->cpus, item->sample.cpu));
}

static struct sonde_error *on_record(struct script *script, const struct item *item,
				     struct layout *layout)
{
	if (script->needs_past)
		TRY(past_follow(&script->past, item));
	if (!is_shown(script, item))
		return NULL;

	struct item named = *item;

	name_subject(script, &named);
	return put_other(script, &named, layout);
}

static void put_rounds_before(struct script *script, uint64_t time)
{
	while (rounds_take(&script->rounds, time))
		put_text(&script->out, script->options->as_json
					       ? "{\"record\":\"FINISHED_ROUND\"}\n"
					       : "PERF_RECORD_FINISHED_ROUND\n");
}

static struct sonde_error *on_item(void *context, const struct item *item)
{
	struct script *script = context;

	if (item->event->index >= script->layouts.count)
		TRY(add_layouts(script));
	if (script->needs_past && !script->past.is_started)
		TRY(past_init(&script->past, replay_current(script->replay)));

	struct layout *layout = &script->layouts.items[item->event->index];

	if (!layout->is_fitted)
		TRY(fit_layout(script, layout, &item->event->attr));
	if (script->options->shows_rounds)
		put_rounds_before(script, item->sample.time);
	if (is_sample(item))
		TRY(on_sample(script, item, layout));
	else if (!is_gap(item))
		TRY(on_record(script, item, layout));
	else if (!item->is_of_other_task)
		TRY(put_other(script, item, layout));
	return script->out.size >= FLUSH_SIZE ? flush(script) : NULL;
}

static struct sonde_error *on_read(void *context, const struct perf_event_header *record,
				   uint64_t offset)
{
	struct script *script = context;
	const struct replay *replay = script->replay;

	(void)offset;
	return rounds_follow(&script->rounds, replay->pipeline->catalog, record, replay->shift);
}

/* Sets up the parts that belong to one recording. */
static void begin_recording(struct script *script)
{
	script->past = (struct past){ 0 };
	script->speller = (struct speller){ &script->past, fields_ask_for(&script->options->fields,
									  FIELD(DISASM)) };
	script->formats = (struct trace_formats){
		.context = { .find_function = past_kernel_function, .finder = &script->past },
	};
	script->rounds.latest = 0;
}

static void end_recording(struct script *script)
{
	trace_formats_free(&script->formats);
	speller_free(&script->speller);
	past_free(&script->past);
}

static struct sonde_error *on_next(void *context)
{
	struct script *script = context;

	put_rounds_before(script, UINT64_MAX);
	vec_each(layout, &script->layouts)
		layout->is_fitted = false;
	end_recording(script);
	begin_recording(script);
	return NULL;
}

static void script_free(struct script *script)
{
	vec_each(layout, &script->layouts) {
		buffer_free(&layout->name);
		buffer_free(&layout->task_text);
	}
	vec_free(&script->layouts);
	vec_each(style, &script->styles) {
		frame_style_free(*style);
		free(*style);
	}
	vec_free(&script->styles);
	vec_free(&script->rounds.ends);
	source_lines_free(&script->sources);
	calls_free(&script->calls);
	end_recording(script);
	labels_free(&script->labels);
	buffer_free(&script->scratch);
	buffer_free(&script->out);
}

/* The depth of a call depends on returns too, so those that are not wanted are only hidden. */
static void take_all_branches(struct script_options *options, struct itrace *itrace)
{
	unsigned kinds = itrace->is_given ? itrace->kinds : ITRACE_CALLS | ITRACE_GAPS;

	if (!(kinds & (ITRACE_CALLS | ITRACE_RETURNS)))
		return;
	options->shown_branches = call_and_return_flags(kinds);
	itrace->kinds = (kinds & ~(unsigned)(ITRACE_CALLS | ITRACE_RETURNS)) | ITRACE_BRANCHES;
	itrace->is_given = true;
}

struct itrace script_itrace(struct script_options *options, struct itrace itrace)
{
	itrace.is_for_script = true;
	itrace.wants_code =
		options->as_json ||
		fields_ask_for(&options->fields, INSTRUCTION_FIELDS | FIELD(CALLINDENT));
	if (fields_ask_for(&options->fields, FIELD(CALLINDENT)))
		take_all_branches(options, &itrace);
	if (options->as_json && itrace.is_given)
		itrace.kinds |= ITRACE_GAPS;
	return itrace;
}

struct sonde_error *print_script(struct replay *replay, const struct script_options *options)
{
	CLEANUP(script_free)
	struct script script = {
		.options = options,
		.replay = replay,
		.fields = options->fields,
		.labels.keeps_mangled = options->keeps_mangled,
		.rounds.lock = PTHREAD_MUTEX_INITIALIZER,
	};

	begin_recording(&script);
	TRY(prepare(&script, replay->pipeline));
	replay->keeps_raw = true;
	replay->on_next = on_next;
	replay->on_wait = flush;
	replay->on_read = options->shows_rounds ? on_read : NULL;

	struct sonde_error *error = replay_run(replay, on_item, &script);

	put_rounds_before(&script, error ? 0 : UINT64_MAX);
	return error_first(error, flush(&script));
}
