/* The Firefox Profiler's processed format. The profiler upgrades this version to its own. */
#include "base/sort.h"
#include "output/export/export_samples.h"
#include "output/json.h"
#include "output/text.h"

enum {
	PROCESSED_VERSION = 53,
	GECKO_VERSION = 24,
	RESOURCE_LIBRARY = 1,
	SHORTEST_PIECE = 5 * NS_PER_MS,
	MOST_PIECES = 64,
	NONE = -1, /* in a row; it is written as null, but where a column keeps it */
};

enum category {
	OTHER,
	USER,
	KERNEL,
	JIT,
	BLOCKED,
	PREEMPTED
};

static const char *const categories[][2] = {
	[OTHER] = { "Other", "grey" },	   [USER] = { "User", "yellow" },
	[KERNEL] = { "Kernel", "orange" }, [JIT] = { "JIT", "green" },
	[BLOCKED] = { "Blocked", "blue" }, [PREEMPTED] = { "Preempted", "purple" },
};

enum table_kind {
	FRAMES,
	FUNCTIONS,
	SYMBOLS,
	RESOURCES,
	TABLE_KINDS
};

struct column {
	const char *name;
	const char *fixed; /* the value in every row; such columns come last */
	bool keeps_none;
};

/* clang-format off */
static const struct layout {
	const char *name;
	struct column columns[11];
} layouts[TABLE_KINDS] = {
	[FRAMES] = { "frameTable", {
		{ "address", .keeps_none = true }, { "category" }, { "inlineDepth" }, { "func" },
		{ "nativeSymbol" }, { "line" }, { "subcategory", "0" }, { "column", "null" },
		{ "innerWindowID", "null" }, { "implementation", "null" } } },
	[FUNCTIONS] = { "funcTable", {
		{ "name" }, { "resource", .keeps_none = true }, { "fileName" }, { "isJS", "false" },
		{ "relevantForJS", "false" }, { "lineNumber", "null" }, { "columnNumber", "null" } } },
	[SYMBOLS] = { "nativeSymbols", {
		{ "libIndex" }, { "address" }, { "name" }, { "functionSize" } } },
	[RESOURCES] = { "resourceTable", { { "lib" }, { "name" }, { "type" }, { "host", "null" } } },
};
/* clang-format on */

struct timed_sample {
	uint64_t time, period;
	uint32_t stack;
	bool is_wait;
};

/* The samples of one event in one thread. */
struct track {
	size_t event;
	struct export_task task; /* with its last name */
	struct trie stacks;	 /* a key is the index of a site */
	VEC(struct timed_sample) samples;
};

struct firefox {
	struct export_samples samples;
	struct interner track_numbers, libraries;
	VEC(struct track) tracks;
	struct table main_tracks; /* by pid */

	/* Of the track that is being written. */
	struct interner strings, tables[TABLE_KINDS];
	struct table site_frames; /* one more than where a site's start in `frames` */
	VEC(uint32_t) frames;	  /* outermost first */
	struct trie stacks;	  /* a key is the number of a frame */

	struct buffer out;
	struct json json;
	struct sonde_error *error; /* the first, of numbering */
};

static void forget_track(struct firefox *fox)
{
	interner_free(&fox->strings);
	for (size_t i = 0; i < TABLE_KINDS; i++)
		interner_free(&fox->tables[i]);
	table_free(&fox->site_frames);
	vec_free(&fox->frames);
	trie_free(&fox->stacks);
}

static void firefox_free(struct firefox *fox)
{
	forget_track(fox);
	vec_each(track, &fox->tracks) {
		trie_free(&track->stacks);
		vec_free(&track->samples);
	}
	vec_free(&fox->tracks);
	table_free(&fox->main_tracks);
	interner_free(&fox->track_numbers);
	interner_free(&fox->libraries);
	export_samples_free(&fox->samples);
	buffer_free(&fox->out);
	sonde_error_free(fox->error);
}

/* The profiler takes a sample for a moment, so a long wait is spread over its time. */
static struct sonde_error *add_wait(struct track *track, struct timed_sample rest)
{
	uint64_t left =
		rest.time > rest.period ? MIN(rest.period / SHORTEST_PIECE, MOST_PIECES) : 1;

	for (left = MAX(left, 1); left; left--) {
		struct timed_sample piece = rest;

		piece.period = rest.period / left;
		rest.period -= piece.period;
		piece.time -= rest.period;
		TRY_ALLOC(vec_push(&track->samples, piece));
	}
	return NULL;
}

static struct sonde_error *take_sample(void *context, const struct item *item)
{
	struct firefox *fox = context;
	struct export_task task = { item->sample.pid, item->sample.tid };
	int64_t key[] = { (int64_t)item->event->index, task.pid, task.tid };
	struct timed_sample sample = { item->sample.time, item->sample.period };
	uint32_t number;

	TRY(intern(&fox->track_numbers, key, sizeof key, &number));
	if (number == fox->tracks.count) {
		TRY_ALLOC(vec_push(&fox->tracks, (struct track){ item->event->index, task }));
		TRY(trie_init(&fox->tracks.items[number].stacks));
	}

	struct track *track = &fox->tracks.items[number];

	memcpy(track->task.comm, item->comm, sizeof item->comm);
	for (size_t i = item->depth; i > 1; i--)
		TRY(trie_descend(&track->stacks, item->frames[i - 1].site->index, &sample.stack));
	TRY(trie_descend(&track->stacks, item->leaf.site->index, &sample.stack));
	sample.is_wait = is_wait(item->leaf.site->function);
	if (sample.is_wait && fox->samples.job->options.weight != WEIGH_SAMPLES)
		return add_wait(track, sample);
	TRY_ALLOC(vec_push(&track->samples, sample));
	return NULL;
}

static uint32_t number_of(struct firefox *fox, struct interner *table, const void *key, size_t size)
{
	uint32_t number = 0;

	fox->error = fox->error ?: intern(table, key, size, &number);
	return number;
}

#define row_of(fox, kind, ...)                                           \
	number_of(fox, &(fox)->tables[kind], (int64_t[]){ __VA_ARGS__ }, \
		  sizeof((int64_t[]){ __VA_ARGS__ }))

static int64_t string_of(struct firefox *fox, const char *text)
{
	if (!text)
		return NONE;
	text = label_of_text(&fox->samples.labels, text);
	return number_of(fox, &fox->strings, text, strlen(text));
}

static int64_t name_of(struct firefox *fox, const struct function *function)
{
	struct label label = label_of_function(&fox->samples.labels, function);

	return number_of(fox, &fox->strings, label.text, label.size);
}

static enum category category_of(const struct module *module)
{
	if (module->kind == MODULE_FILE || module->kind == MODULE_VDSO)
		return USER;
	return module->kind == MODULE_KERNEL	  ? KERNEL
	       : module->kind == MODULE_ANONYMOUS ? JIT
						  : OTHER;
}

static enum category category_at(const struct site *site)
{
	if (!is_wait(site->function))
		return category_of(site->module);
	return state_at(site->function) == WALL_BLOCKED ? BLOCKED : PREEMPTED;
}

/* From the start of the first segment, which takes the binary to know. */
static int64_t relative_address(const struct module *module, uint64_t offset)
{
	const struct binary *binary = category_of(module) == USER ? module->binary : NULL;
	const struct segment *segment = binary ? binary_segment_at_offset(binary, offset) : NULL;

	if (!segment)
		return NONE;

	uint64_t address =
		offset - segment->offset + segment->address - binary->segments.items->address;

	return address <= INT32_MAX ? (int64_t)address : NONE;
}

static struct sonde_error *add_frames(struct firefox *fox, const struct site *site)
{
	const struct module *module = site->module;
	const struct function *outer = site->function;
	int64_t resource = NONE, symbol = NONE;
	int64_t address = relative_address(module, site->offset - site->is_return);

	if (category_of(module) != OTHER) {
		int64_t library = number_of(fox, &fox->libraries, &module, sizeof(struct module *));
		int64_t start = relative_address(module, outer->start);

		resource = row_of(fox, RESOURCES, library, string_of(fox, module->name),
				  RESOURCE_LIBRARY);
		if (has_bounds(outer) && start != NONE)
			symbol = row_of(fox, SYMBOLS, library, start, name_of(fox, outer),
					(uint32_t)(outer->end - outer->start));
	}
	for (size_t depth = 0; depth < site->scope_count; depth++) {
		const struct scope *scope = &site->scopes[site->scope_count - 1 - depth];
		int64_t name = name_of(fox, scope->function);
		int64_t function =
			row_of(fox, FUNCTIONS, name, resource, string_of(fox, scope->file));
		uint32_t frame = row_of(fox, FRAMES, address, category_at(site), (int64_t)depth,
					function, symbol, (int64_t)scope->line ?: NONE);

		TRY_ALLOC(vec_push(&fox->frames, frame));
	}
	return TAKE(fox->error);
}

/* Turns a track's stacks of sites into stacks of frames. `rows` leads from those to these. */
static struct sonde_error *expand(struct firefox *fox, const struct track *track, uint32_t *rows)
{
	TRY(trie_init(&fox->stacks));
	for (size_t i = 1; i < track->stacks.nodes.count; i++) {
		const struct trie_node *node = &track->stacks.nodes.items[i];
		const struct site *site =
			fox->samples.job->replay->pipeline->sites.all.items[node->key];
		struct table_slot *known = table_insert(&fox->site_frames, node->key);

		TRY_ALLOC(known);
		if (!known->number) {
			known->number = fox->frames.count + 1;
			TRY(add_frames(fox, site));
		}
		rows[i] = rows[node->parent];
		for (size_t depth = 0; depth < site->scope_count; depth++)
			TRY(trie_descend(&fox->stacks, fox->frames.items[known->number - 1 + depth],
					 &rows[i]));
	}
	return NULL;
}

/* Starts a value, which the caller appends. */
static struct buffer *raw_value(struct json *json, const char *key)
{
	json_open(json, key, '[');
	json->out->size -= !json->out->failed;
	json->needs_comma = true;
	return json->out;
}

static void json_literal(struct json *json, const char *key, const char *value)
{
	put_text(raw_value(json, key), value);
}

static void json_milliseconds(struct json *json, const char *key, uint64_t ns)
{
	json_number(json, key, ns / NS_PER_MS);
	put_char(json->out, '.');
	put_decimal(json->out, ns % NS_PER_MS, 6, '0');
}

static void json_cell(struct json *json, int64_t value, bool keeps_none)
{
	if (value == NONE)
		json_literal(json, NULL, keeps_none ? "-1" : "null");
	else
		json_number(json, NULL, (uint64_t)value);
}

static void put_table(struct json *json, const struct layout *layout, const struct interner *rows)
{
	json_open(json, layout->name, '{');
	json_number(json, "length", rows->all.count);
	for (const struct column *column = layout->columns; column->name; column++) {
		json_open(json, column->name, '[');
		vec_each(row, &rows->all)
			if (column->fixed)
				json_literal(json, NULL, column->fixed);
			else
				json_cell(json, ((int64_t *)row->bytes)[column - layout->columns],
					  column->keeps_none);
		json_close(json, ']');
	}
	json_close(json, '}');
}

/* The root has no row. */
static void put_stacks(struct json *json, const struct trie *stacks)
{
	json_open(json, "stackTable", '{');
	json_number(json, "length", stacks->nodes.count - 1);
	json_open(json, "prefix", '[');
	for (size_t i = 1; i < stacks->nodes.count; i++)
		json_cell(json, (int64_t)stacks->nodes.items[i].parent - 1, false);
	json_close(json, ']');
	json_open(json, "frame", '[');
	for (size_t i = 1; i < stacks->nodes.count; i++)
		json_number(json, NULL, stacks->nodes.items[i].key);
	json_close(json, ']');
	json_close(json, '}');
}

static void put_weights(struct firefox *fox, const struct track *track)
{
	enum weighing weighing = fox->samples.weighing;
	bool is_time = counts_time(fox->samples.event);
	bool by_period =
		weighing ? weighing != WEIGH_SAMPLES : !is_clock(&fox->samples.event->attr);
	struct json *json = &fox->json;

	json_text(json, "weightType", by_period && is_time ? "tracing-ms" : "samples");
	if (!by_period) {
		json_text(json, "weight", NULL);
		return;
	}
	json_open(json, "weight", '[');
	vec_each(sample, &track->samples)
		(is_time ? json_milliseconds : json_number)(json, NULL, sample->period);
	json_close(json, ']');
}

/* The profiler draws and ranks tracks by these. */
static void put_cpu_times(struct json *json, const struct track *track)
{
	json_open(json, "threadCPUDelta", '[');
	vec_each(sample, &track->samples)
		json_number(json, NULL, sample->is_wait ? 0 : sample->period);
	json_close(json, ']');
}

static void put_samples(struct firefox *fox, const struct track *track, const uint32_t *rows)
{
	struct json *json = &fox->json;

	json_open(json, "samples", '{');
	json_number(json, "length", track->samples.count);
	json_open(json, "stack", '[');
	vec_each(sample, &track->samples)
		json_number(json, NULL, rows[sample->stack] - 1);
	json_close(json, ']');
	json_open(json, "time", '[');
	vec_each(sample, &track->samples)
		json_milliseconds(json, NULL,
				  sample->time - MIN(sample->time, fox->samples.span.first));
	json_close(json, ']');
	put_weights(fox, track);
	if (is_clock(&fox->samples.event->attr))
		put_cpu_times(json, track);
	json_close(json, '}');
}

static void put_identity(struct firefox *fox, const struct export_task *task)
{
	const struct track *leader = table_pointer(&fox->main_tracks, (uint32_t)task->pid);
	struct json *json = &fox->json;

	json_text(json, "name", label_of_text(&fox->samples.labels, task->comm));
	json_text(json, "processName", label_of_text(&fox->samples.labels, leader->task.comm));
	json_text(json, "processType", "default");
	json_bool(json, "isMainThread", task->pid == task->tid);
	put_format(raw_value(json, "pid"), "\"%d\"", task->pid);
	json_signed(json, "tid", task->tid);
	json_number(json, "processStartupTime", 0);
	json_text(json, "processShutdownTime", NULL);
	json_number(json, "registerTime", 0);
	json_text(json, "unregisterTime", NULL);
	json_literal(json, "pausedRanges", "[]");
	json_literal(json, "markers",
		     "{\"length\":0,\"category\":[],\"data\":[],\"name\":[],\"phase\":[],"
		     "\"startTime\":[],\"endTime\":[]}");
}

static struct sonde_error *put_track(struct firefox *fox, struct track *track)
{
	AUTO_FREE uint32_t *rows = calloc(track->stacks.nodes.count, sizeof *rows);
	struct json *json = &fox->json;

	TRY_ALLOC(rows && vec_sort_by_key(&track->samples));
	TRY(expand(fox, track, rows));
	json_open(json, NULL, '{');
	put_identity(fox, &track->task);
	put_samples(fox, track, rows);
	put_stacks(json, &fox->stacks);
	for (size_t i = 0; i < TABLE_KINDS; i++)
		put_table(json, &layouts[i], &fox->tables[i]);
	json_open(json, "stringArray", '[');
	vec_each(string, &fox->strings.all)
		json_text(json, NULL, string->bytes);
	json_close(json, ']');
	json_close(json, '}');
	forget_track(fox);
	return NULL;
}

/* Breakpad's is the build ID's first 16 bytes, read as a little-endian GUID, and an age of 0. */
static void put_library(struct firefox *fox, const struct module *module)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	const struct build_id *id = module_build_id(module);
	struct labels *labels = &fox->samples.labels;
	struct json *json = &fox->json;

	json_open(json, NULL, '{');
	json_text(json, "name", label_of_text(labels, module->name));
	json_text(json, "debugName", label_of_text(labels, module->name));
	json_text(json, "path", label_of_text(labels, module->path));
	json_text(json, "debugPath", label_of_text(labels, module->path));
	json_text(json, "arch", label_of_text(labels, replay_arch(fox->samples.job->replay)));
	json_literal(json, "breakpadId", "\"");
	for (size_t i = 0; i < sizeof order; i++)
		put_format(json->out, "%02X", order[i] < id->size ? id->bytes[order[i]] : 0);
	put_text(json->out, "0\"");
	json_literal(json, "codeId", id->size ? "\"" : "null");
	put_hex_bytes(json->out, id->bytes, id->size, "");
	put_text(json->out, id->size ? "\"" : "");
	json_close(json, '}');
}

/* The time that one sample stands for. */
static uint64_t interval_of(const struct perf_event_attr *attr)
{
	uint64_t ns = attr->freq       ? NS_PER_S / MAX(attr->sample_freq, 1)
		      : is_clock(attr) ? attr->sample_period
				       : 0;

	return ns ?: NS_PER_MS;
}

static void put_meta(struct firefox *fox)
{
	struct export_samples *samples = &fox->samples;
	struct json *json = &fox->json;

	json_open(json, "meta", '{');
	json_number(json, "version", GECKO_VERSION);
	json_number(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_text(json, "product", label_of_event(&samples->labels, samples->event).text);
	json_text(json, "importedFrom", "sonde");
	json_milliseconds(json, "interval", interval_of(&samples->event->attr));
	json_milliseconds(json, "startTime", export_wall_time(samples));
	json_number(json, "processType", 0);
	json_bool(json, "symbolicated", true);
	json_bool(json, "usesOnlyOneStackType", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	if (is_clock(&samples->event->attr))
		json_literal(json, "sampleUnits",
			     "{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"}");
	json_literal(json, "markerSchema", "[]");
	json_open(json, "categories", '[');
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++) {
		json_open(json, NULL, '{');
		json_text(json, "name", categories[i][0]);
		json_text(json, "color", categories[i][1]);
		json_literal(json, "subcategories", "[\"Other\"]");
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

/* A process is named after its main thread, or else after the first that has samples. */
static struct sonde_error *find_main_tracks(struct firefox *fox)
{
	vec_each(track, &fox->tracks) {
		struct table_slot *leader =
			table_insert(&fox->main_tracks, (uint32_t)track->task.pid);

		TRY_ALLOC(leader);
		if (!leader->pointer || track->task.pid == track->task.tid)
			leader->pointer = track;
	}
	return NULL;
}

struct sonde_error *export_firefox(const struct export_job *job)
{
	CLEANUP(firefox_free)
	struct firefox fox = {
		.samples = { .job = job, .sink = take_sample, .sink_context = &fox },
		.json.out = &fox.out,
	};
	struct json *json = &fox.json;

	/* Without inlines, no DWARF is read at all. */
	TRY(export_samples_read(&fox.samples, job->options.omits_inlines ? 0 : WANT_LINES));
	TRY(find_main_tracks(&fox));
	json_open(json, NULL, '{');
	put_meta(&fox);
	json_open(json, "threads", '[');
	vec_each(track, &fox.tracks)
		if (track->event == fox.samples.event->index)
			TRY(put_track(&fox, track));
	json_close(json, ']');
	json_open(json, "libs", '[');
	vec_each(library, &fox.libraries.all)
		put_library(&fox, *(const struct module **)library->bytes);
	json_close(json, ']');
	json_close(json, '}');
	put_char(&fox.out, '\n');
	return labels_check(&fox.samples.labels) ?: export_write(job, &fox.out);
}
