#include "pipeline/replay/replay_pieces.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "kernel/names.h"
#include "perfdata/clock_data.h"

#define CLOCK_SLACK NS_PER_S /* by which two recordings of one boot may place its start */

static uint64_t hash_feature(uint64_t seed, const struct features *features, enum feature feature)
{
	struct cursor body = feature_body(features, feature);
	const char *text = take_sized_string(&body);

	return *text ? hash_bytes(seed, text, strlen(text)) : seed;
}

static struct build_id listed_kernel(const struct features *features)
{
	for (struct cursor list = feature_body(features, FEATURE_BUILD_ID); cursor_left(&list);) {
		struct build_id_entry entry = take_build_id_entry(&list);

		if (starts_with(entry.path, KERNEL_PATH))
			return entry.id;
	}
	return (struct build_id){ 0 };
}

static void note_kernel(struct piece *piece, const struct reader *reader,
			const struct perf_event_header *record)
{
	struct mmap_record mmap;
	struct sonde_error *error = mmap_decode(record, &mmap);

	sonde_error_free(error);
	if (error || !starts_with(mmap.path, KERNEL_PATH) || !mmap.offset)
		return;

	struct build_id id = mmap.file.build_id.size ? mmap.file.build_id
						     : listed_kernel(reader_features(reader));
	uint64_t place = hash_mix(hash_mix(piece->host, mmap.offset), mmap.length);

	piece->kernel = hash_bytes(place, id.bytes, id.size);
}

static void note_record(struct piece *piece, const struct reader *reader,
			const struct perf_event_header *record)
{
	bool is_mapping = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;

	piece->by_sonde |= record->type == RECORD_NOTE;
	if (!is_mapping && record->type != PERF_RECORD_SAMPLE)
		return;
	piece->uses_kernel |= record_in_kernel(record);
	if (is_mapping && record_in_kernel(record))
		note_kernel(piece, reader, record);
	if (is_mapping || !is_true_time(reader_record_time(reader)))
		return;
	piece->first = MIN(piece->first ?: UINT64_MAX, reader_record_time(reader));
	piece->last = MAX(piece->last, reader_record_time(reader));
}

/* sonde maps the kernel only once a sample has hit it, so that may take the whole file. */
static struct sonde_error *read_records(struct piece *piece, struct reader *reader)
{
	struct cursor told = feature_body(reader_features(reader), FEATURE_SAMPLE_TIME);
	uint64_t first = take_u64(&told), last = take_u64(&told);
	bool tells_times = first && first <= last && is_true_time(last);
	const struct perf_event_header *record;

	do {
		reader_recycle_all(reader);
		TRY(reader_next(reader, &record));
		if (record)
			note_record(piece, reader, record);
	} while (record && !(tells_times && piece->kernel && piece->first));
	if (tells_times) {
		piece->first = first;
		piece->last = last;
	}
	return NULL;
}

static void find_clock(struct piece *piece, const struct features *features,
		       const struct stat *status)
{
	const struct perf_event_attr *attr = &piece->events.events.items->attr;

	piece->clock = attr->use_clockid ? attr->clockid : -1;
	piece->tells_wall_time = read_wall_offset(features, &piece->wall_offset);
	if (!piece->tells_wall_time)
		piece->wall_offset = nanoseconds(status->st_mtim) - piece->last;
}

static struct sonde_error *copy_events(struct catalog *copy, const struct catalog *catalog)
{
	if (!catalog->events.count)
		return error_new(EBADMSG, "it describes no events");
	vec_each(event, &catalog->events) {
		TRY(catalog_add(copy, &event->attr, event->name));
		vec_each(id, &event->ids)
			TRY_ALLOC(vec_push(&copy->events.items[event->index].ids, *id));
	}
	return NULL;
}

static struct sonde_error *survey(struct piece *piece, bool any_owner)
{
	CLEANUP(replay_close) struct replay replay = { 0 };
	struct stat status;

	if (stat(piece->path, &status) && !equal(piece->path, "-"))
		return error_new(errno, "%s", strerror(errno));
	if (equal(piece->path, "-") || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return error_new(ENOTSUP, "a pipe can only be read alone; save it in a file first");
	TRY(replay_open_reader(&replay, piece->path, any_owner));

	const struct features *features = reader_features(replay.reader);

	if (reader_description(replay.reader)->trace_type)
		return error_new(ENOTSUP, "a hardware trace can only be read alone");
	piece->size = (uint64_t)status.st_size;
	piece->host = hash_feature(0, features, FEATURE_HOSTNAME);
	piece->system =
		hash_feature(hash_feature(0, features, FEATURE_OSRELEASE), features, FEATURE_CPUID);
	TRY(read_records(piece, replay.reader));
	TRY(copy_events(&piece->events, reader_catalog(replay.reader)));
	find_clock(piece, features, &status);
	put_bytes(&piece->build_ids, features->bodies[FEATURE_BUILD_ID].data,
		  features->bodies[FEATURE_BUILD_ID].size);
	return buffer_check(&piece->build_ids);
}

static struct sonde_error *survey_task(void *context, size_t index, size_t thread)
{
	struct pieces *pieces = context;
	struct piece *piece = &pieces->all.items[index];

	(void)thread;
	piece->fault = survey(piece, pieces->any_owner);
	return NULL;
}

static void piece_free(struct piece *piece)
{
	sonde_error_free(piece->fault);
	catalog_free(&piece->events);
	buffer_free(&piece->build_ids);
}

bool is_dispensable(const struct sonde_error *fault)
{
	int code = sonde_error_code(fault);

	return code == EBADMSG || code == ENODATA || code == ENOENT;
}

void pieces_note_damage(struct pieces *pieces, const char *path, const char *damage)
{
	if (!pieces->damaged++) {
		put_format(&pieces->damage, "%s: %s", path, damage);
		pieces->first_damage_size = pieces->damage.size;
	} else {
		pieces->damage.size = pieces->first_damage_size;
		put_format(&pieces->damage, " (%zu files are not whole)", pieces->damaged);
	}
	buffer_text(&pieces->damage); /* for its NUL */
}

struct sonde_error *pieces_drop_faulty(struct pieces *pieces)
{
	size_t faulty = 0;

	vec_each(piece, &pieces->all) {
		faulty += !!piece->fault;
		if (piece->fault && (!is_dispensable(piece->fault) || faulty == pieces->all.count))
			return error_wrap(TAKE(piece->fault), "cannot read %s", piece->path);
	}
	for (size_t i = 0; i < pieces->all.count;) {
		struct piece *piece = &pieces->all.items[i];

		if (!piece->fault) {
			i++;
			continue;
		}
		pieces_note_damage(pieces, piece->path, sonde_error_message(piece->fault));
		piece_free(piece);
		vec_remove(&pieces->all, i, 1);
	}
	return NULL;
}

/* The files' own times of change do not count, as a copy has a new one. */
static bool shares_clock(const struct piece *a, const struct piece *b)
{
	if (!may_be_same(a->host, b->host) || a->clock != b->clock)
		return false;
	if (a->tells_wall_time && b->tells_wall_time)
		return a->wall_offset - b->wall_offset + CLOCK_SLACK < 2 * CLOCK_SLACK;
	return !a->host || !b->host || may_be_same(a->kernel, b->kernel);
}

/* A wall time counts more than all else, then a host, a kernel and samples. */
static int knowledge_of(const struct piece *piece)
{
	return piece->tells_wall_time << 3 | !!piece->host << 2 | !!piece->kernel << 1 |
	       !!piece->first;
}

/* Those that tell most come first, so that the others can take their clocks. */
static int by_knowledge(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	if (knowledge_of(a) != knowledge_of(b))
		return knowledge_of(b) - knowledge_of(a);
	return compare_u64(a->first, b->first) ?: strcmp(a->path, b->path);
}

static struct sonde_error *share_clocks(struct pieces *pieces)
{
	AUTO_VEC VEC(const struct piece *) clocks = { 0 };

	vec_sort(&pieces->all, by_knowledge);
	vec_each(piece, &pieces->all) {
		const struct piece *peer = NULL;

		vec_each(clock, &clocks)
			peer = shares_clock(piece, *clock) ? *clock : peer;
		TRY_ALLOC(peer || !piece->first || vec_push(&clocks, piece));
		if (peer && piece->first) {
			piece->wall_offset = peer->wall_offset;
			piece->host = piece->host ?: peer->host;
		}
	}
	return NULL;
}

/* One that has no samples comes last, so that it never speaks for the profile. */
static uint64_t start_of(const struct piece *piece)
{
	return piece->first ? wall_time_of(piece, piece->first) : UINT64_MAX;
}

static int by_host_and_time(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;

	return compare_u64(a->host_start, b->host_start) ?: compare_u64(a->host, b->host)
		?: compare_u64(start_of(a), start_of(b)) ?: strverscmp(a->path, b->path);
}

static struct sonde_error *put_in_order(struct pieces *pieces)
{
	CLEANUP(table_free) struct table host_starts = { 0 };

	TRY(share_clocks(pieces));
	vec_each(piece, &pieces->all) {
		struct table_slot *start = table_insert(&host_starts, piece->host);

		TRY_ALLOC(start);
		start->number = MIN(start->number ?: UINT64_MAX, start_of(piece));
	}
	vec_each(piece, &pieces->all)
		piece->host_start = table_find(&host_starts, piece->host)->number;
	vec_sort(&pieces->all, by_host_and_time);
	return NULL;
}

struct sonde_error *pieces_survey(struct pieces *pieces)
{
	for (const char *path = NULL; names_next(pieces->paths, &path);)
		TRY_ALLOC(vec_push(&pieces->all, (struct piece){ path }));
	TRY(parallel_for(pieces->all.count, usable_threads(), survey_task, pieces));
	TRY(pieces_drop_faulty(pieces));
	return put_in_order(pieces);
}

void pieces_free(struct pieces *pieces)
{
	if (!pieces)
		return;
	vec_each(piece, &pieces->all)
		piece_free(piece);
	vec_free(&pieces->all);
	vec_each(variant, &pieces->variants)
		free(*variant);
	vec_free(&pieces->variants);
	namesakes_free(&pieces->namesakes);
	buffer_free(&pieces->label);
	buffer_free(&pieces->damage);
	free(pieces);
}
