/* The Firefox Profiler's processed format. The profiler upgrades this version to its own. */
#include "base/sort.h"
#include "output/export/export_firefox_tables.h"
#include "output/export/export_samples.h"
#include "output/stack_path.h"
#include "output/text.h"

enum {
	PROCESSED_VERSION = 53,
	GECKO_VERSION = 24,
	SHORTEST_PIECE = 5 * NS_PER_MS,
	MOST_PIECES = 64,
};

static const char *const categories[][2] = {
	[OTHER] = { "Other", "grey" },	   [USER] = { "User", "yellow" },
	[KERNEL] = { "Kernel", "orange" }, [JIT] = { "JIT", "green" },
	[BLOCKED] = { "Blocked", "blue" }, [PREEMPTED] = { "Preempted", "purple" },
};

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

	struct buffer out;
	struct json json;
};

static void firefox_free(struct firefox *fox)
{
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
}

/* A sample has no duration in the profiler, so a long wait is spread over its time. */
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
	for (size_t level = 0; level < stack_levels(item); level++)
		TRY(trie_descend(&track->stacks, site_at_level(item, level)->index, &sample.stack));
	sample.is_wait = is_wait(item->leaf.site->function);
	if (sample.is_wait && fox->samples.job->options.weight != WEIGH_SAMPLES)
		return add_wait(track, sample);
	TRY_ALLOC(vec_push(&track->samples, sample));
	return NULL;
}

static void json_milliseconds(struct json *json, const char *key, uint64_t ns)
{
	json_number(json, key, ns / NS_PER_MS);
	put_char(json->out, '.');
	put_decimal(json->out, ns % NS_PER_MS, 6, '0');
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

	json_untrusted_text(json, "name", task->comm);
	json_untrusted_text(json, "processName", leader->task.comm);
	json_text(json, "processType", "default");
	json_bool(json, "isMainThread", task->pid == task->tid);
	put_format(json_value(json, "pid"), "\"%d\"", task->pid);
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
	CLEANUP(firefox_tables_free)
	struct firefox_tables tables = { &fox->samples.labels, &fox->libraries };
	AUTO_FREE uint32_t *rows = calloc(track->stacks.nodes.count, sizeof *rows);
	struct json *json = &fox->json;

	TRY_ALLOC(rows && vec_sort_by_key(&track->samples));
	TRY(firefox_tables_fill(&tables, &fox->samples.job->replay->pipeline->sites, &track->stacks,
				rows));
	json_open(json, NULL, '{');
	put_identity(fox, &track->task);
	put_samples(fox, track, rows);
	put_firefox_tables(json, &tables);
	json_close(json, '}');
	return NULL;
}

/* Breakpad's is the build ID's first 16 bytes, read as a little-endian GUID, and an age of 0. */
static void put_library(struct firefox *fox, const struct module *module)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	const struct build_id *id = module_build_id(module);
	struct json *json = &fox->json;

	json_open(json, NULL, '{');
	json_untrusted_text(json, "name", module->name);
	json_untrusted_text(json, "debugName", module->name);
	json_untrusted_text(json, "path", module->path);
	json_untrusted_text(json, "debugPath", module->path);
	json_untrusted_text(json, "arch", replay_arch(fox->samples.job->replay));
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
		.samples = { job, take_sample, &fox },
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
