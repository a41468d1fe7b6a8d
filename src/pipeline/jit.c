/*
 * All JIT code is in one module. An address there may have had many owners, so each piece of code
 * that a sample hits is given a stretch of offsets of its own, above all addresses.
 */
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/untrusted.h"
#include "perfdata/clock_data.h"
#include "perfdata/scan.h"
#include "pipeline/replay/replay.h"

#define FIRST_PLACE BIT(60)
#define CLOCK_DRIFT (5 * NS_PER_S) /* allowed between perf's own clock and the monotonic one */

struct jit_place {
	uint64_t start, end;
	void *lines;
	size_t lines_size;
};

void jit_set_recording(struct jit *jit, const struct replay *replay, bool any_owner)
{
	struct stat status;

	jit->replay = replay;
	jit->rules.recording = replay->path;
	jit->rules.any_owner = any_owner;
	if (fstat(replay->fd, &status) == 0)
		jit->rules.recording_owner = status.st_uid;
}

struct sonde_error *jit_take_note(struct jit *jit, const struct perf_event_header *record)
{
	struct jit_note note;

	if (jit->has_all_notes || !note_take_jit(record, &note))
		return NULL;

	struct table_slot *slot = table_insert(&jit->noted, jit_run_key(note.pid, note.since));

	TRY_ALLOC(slot);
	TRY_ALLOC(slot->pointer = slot->pointer ?: calloc(1, sizeof(struct jit_index)));
	return jit_index_add(slot->pointer, &note.code);
}

static void forget_notes(struct jit *jit)
{
	table_each(slot, &jit->noted) {
		if (slot->pointer)
			jit_index_free(slot->pointer);
		free(slot->pointer);
	}
	table_free(&jit->noted);
}

static struct sonde_error *take_scanned_note(void *jit, const struct perf_event_header *record,
					     uint64_t time)
{
	(void)time;
	return jit_take_note(jit, record);
}

/* A name may come long after its samples: a JVM writes its map when it exits. */
static struct sonde_error *read_notes_ahead(struct jit *jit)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/self/fd/%d", jit->replay->fd);

	AUTO_CLOSE int fd = open_regular_file(path);

	if (fd < 0)
		return NULL;
	forget_notes(jit);
	TRY(scan_records(fd, RECORD_NOTE, take_scanned_note, jit));
	jit->has_all_notes = true;
	return NULL;
}

static struct sonde_error *prepare(struct jit *jit, const struct perf_event_attr *attr)
{
	jit->is_prepared = true;
	jit->rules.symfs = jit->namer->machine->modules.search.symfs;
	jit->rules.clock_is_monotonic = has_monotonic_clock(attr);
	return jit->replay && jit->replay->pipeline->notes.by_sonde ? read_notes_ahead(jit) : NULL;
}

/* By the wall clock, the earliest that a time in the recording can be; 0 if nothing tells. */
static uint64_t earliest_wall_time(const struct jit *jit, uint64_t time)
{
	const struct origin *origin = &jit->namer->machine->modules.origin;
	uint64_t boot = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC), offset;
	struct statx file;

	if (time && read_wall_offset(reader_features(jit->replay->reader), &offset))
		return time + offset;
	if (time && origin->is_exact &&
	    statx(jit->replay->fd, "", AT_EMPTY_PATH, STATX_BTIME, &file) == 0)
		return (uint64_t)file.stx_btime.tv_sec * NS_PER_S + file.stx_btime.tv_nsec +
		       (time - MIN(time, origin->first_sample ?: time));
	/* A copy, a pipe or an old process: we can tell only if it was here, since the boot. */
	if (origin->is_other_host || jit->rules.symfs ||
	    (origin->end && origin->end + CLOCK_DRIFT < boot + time))
		return 0;
	return boot + time - CLOCK_DRIFT;
}

static void date_files(const struct jit *jit, const struct jit_run *run, uint64_t time)
{
	const struct origin *origin = &jit->namer->machine->modules.origin;
	struct jit_files *files = run->files;
	uint64_t slept = clock_now(CLOCK_BOOTTIME) - clock_now(CLOCK_MONOTONIC);

	if (!run->ended_at && !origin->is_other_host && !jit->rules.symfs)
		jit_files_visit(files, (run->seen_at ?: time) + slept + CLOCK_DRIFT, false);
	if (jit->replay && (run->since || !files->born))
		files->born = earliest_wall_time(jit, run->since);
	files->died = run->ended_at && origin->is_exact ? origin->end : 0;
}

static void say_doubt(struct jit *jit)
{
	void (*warn)(const char *) = jit->namer->machine->modules.search.warn;

	if (*jit->rules.doubt && warn && !jit->has_warned) {
		warn(jit->rules.doubt);
		jit->has_warned = true;
	}
}

static struct sonde_error *load_run(struct jit *jit, struct jit_run *run, uint64_t time)
{
	run->is_loaded = true;
	TRY(jit_need_files(jit, run));
	date_files(jit, run, time);
	jit_files_open(run->files, &jit->rules);
	say_doubt(jit);
	TRY(jit_files_read(run->files, &jit->rules, jit_index_add, &run->index));
	jit_files_close(run->files);
	return NULL;
}

/* The runtime's files count only where the recorder got nothing, or we cannot see all it got. */
static struct sonde_error *find_in_run(struct jit *jit, struct jit_run *run, uint64_t address,
				       uint64_t time, struct jit_match *match)
{
	struct jit_index *noted = table_pointer(&jit->noted, jit_run_key(run->pid, run->since));

	if (noted)
		TRY(jit_index_find(noted, address, time, match));
	if (noted && (match->entry || jit->has_all_notes))
		return NULL;
	if (!run->is_loaded)
		TRY(load_run(jit, run, time));
	return jit_index_find(&run->index, address, time, match);
}

static struct sonde_error *give_place(struct jit *jit, struct module *module,
				      const struct jit_match *match)
{
	size_t count = jit->places.count, lines_size = cursor_left(&match->lines);
	/* With a gap, as a return address may lie at the very end. */
	uint64_t start = count ? jit->places.items[count - 1].end + 1 : FIRST_PLACE;
	struct jit_place place = { start, start + match->entry->size, .lines_size = lines_size };

	TRY_ALLOC(vec_reserve(&jit->places, 1));
	if (lines_size) {
		TRY_ALLOC(place.lines = malloc(lines_size));
		memcpy(place.lines, match->lines.pos, lines_size);
	}
	jit->places.items[jit->places.count++] = place;
	match->entry->place = start;
	return namer_add(jit->namer, module, (struct code_range){ start, place.end, match->name });
}

/* Among many recordings, equal code gets one place, or the sites would grow with each file. */
static struct sonde_error *share_place(struct jit *jit, struct module *module,
				       const struct jit_match *match)
{
	uint64_t name = hash_bytes(match->entry->size, match->name,
				   strnlen(match->name, MAX_SYMBOL_LENGTH));
	struct table_slot *known =
		table_insert(&jit->place_of_code,
			     hash_bytes(name, match->lines.pos, cursor_left(&match->lines)));

	TRY_ALLOC(known);
	if (!known->number)
		TRY(give_place(jit, module, match));
	match->entry->place = known->number = known->number ?: match->entry->place;
	return NULL;
}

static struct sonde_error *move_frame(struct jit *jit, struct frame *frame,
				      const struct jit_match *match)
{
	if (frame->module->kind != MODULE_ANONYMOUS) {
		struct function *function;

		TRY(namer_find(jit->namer, frame->module, frame->offset - frame->is_return,
			       &function));
		if (function->symbol)
			return NULL;
		TRY(modules_get(&jit->namer->machine->modules, ANONYMOUS_PATH,
				&(struct file_id){ 0 }, false, &frame->module));
	}
	if (!match->entry->place)
		TRY((jit->has_restarted ? share_place : give_place)(jit, frame->module, match));
	frame->offset = match->entry->place + (frame->address - match->entry->start);
	return NULL;
}

struct sonde_error *jit_locate(struct jit *jit, const struct item *item, struct frame *frame)
{
	uint64_t time = item->sample.time;
	struct jit_run *run = jit_run_at(jit, item->sample.pid, time);
	struct jit_match match = { 0 };

	if (!run || jit->namer->machine->is_live || !may_be_jit_code(frame->module))
		return NULL;
	if (!jit->is_prepared)
		TRY(prepare(jit, &item->event->attr));
	for (; run && !match.entry; run = run->parent) {
		TRY(find_in_run(jit, run, frame->address - frame->is_return, time, &match));
		time = run->since;
	}
	return match.entry ? move_frame(jit, frame, &match) : NULL;
}

void jit_add_line(const struct jit *jit, struct site *site)
{
	uint64_t offset = site->offset - site->is_return;
	size_t index = partition_point(i, jit->places.count, jit->places.items[i].end <= offset);

	if (site->module->kind != MODULE_ANONYMOUS || index == jit->places.count ||
	    offset < FIRST_PLACE)
		return;

	const struct jit_place *place = &jit->places.items[index];
	struct scope *scope = (struct scope *)site->scopes;

	scope->file = jit_line_at(cursor_over(place->lines, place->lines_size),
				  offset - place->start, &scope->line);
}

void jit_restart(struct jit *jit)
{
	forget_notes(jit);
	jit_forget_all(jit);
	jit->is_prepared = jit->has_all_notes = false;
	jit->has_restarted = true;
}

void jit_free(struct jit *jit)
{
	table_free(&jit->place_of_code);
	vec_each(place, &jit->places)
		free(place->lines);
	vec_free(&jit->places);
	forget_notes(jit);
	jit_forget_all(jit);
}
