#include "record/ptrace/ptrace_maps.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "record/existing.h"

enum {
	REREAD_AFTER = 10, /* times the cost of a read, if a fault is the only sign of a change */
};

void known_maps_free(struct known_maps *maps)
{
	vec_free(&maps->mappings);
}

static const struct known_mapping *mapping_at(const struct known_maps *maps, uint64_t address)
{
	const struct known_mapping *all = maps->mappings.items;
	size_t at = partition_point(i, maps->mappings.count, all[i].end <= address);

	return at < maps->mappings.count && all[at].start <= address ? &all[at] : NULL;
}

static void read_maps(struct known_maps *maps, pid_t tid, struct buffer *text)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/maps", tid);
	maps->read_cost = clock_now(CLOCK_THREAD_CPUTIME_ID);
	sonde_error_free(file_read(AT_FDCWD, path, text));
	maps->read_cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - maps->read_cost;
	maps->read_at = clock_now(CLOCK_MONOTONIC);
}

static bool is_code(const char *line)
{
	const char *access = strchr(line, ' ');

	return access && strnlen(access, 4) == 4 && access[3] == 'x';
}

static void tell_changes(struct known_maps *maps, struct journal *journal, struct buffer *text)
{
	char *lines = *buffer_text(text) ? text->data : NULL;
	mapping_list now = { 0 };

	for (const char *line; (line = strsep(&lines, "\n"));) {
		struct mmap_record mmap = { maps->pid, maps->pid };

		if (!is_code(line) || !mapping_parse(line, &mmap))
			continue;

		struct known_mapping mapping = { mmap.start, mmap.start + mmap.length,
						 hash_bytes(0, line, strlen(line)) };
		const struct known_mapping *before = mapping_at(maps, mapping.start);

		if (!before || before->hash != mapping.hash)
			journal_put_mmap(journal, &mmap);
		if (!vec_push(&now, mapping))
			break; /* the rest are told again */
	}
	vec_free(&maps->mappings);
	maps->mappings = now;
}

/* A program with privileges shows no mappings, which is how readers know that it escaped. */
static void tell_exec(struct known_maps *maps, struct journal *journal, pid_t tid,
		      const struct thread_stat *stat)
{
	AUTO_BUFFER struct buffer text = { 0 };

	read_maps(maps, tid, &text);
	if (!text.size && stat->code_start != CODE_START_HIDDEN)
		return;
	journal_put_comm(journal, (struct comm_record){ maps->pid, maps->pid, true, stat->name });
	maps->code_start = stat->code_start;
	maps->stack_start = stat->stack_start;
	maps->programs++;
	maps->mappings.count = maps->code_size = 0;
	tell_changes(maps, journal, &text);
}

uint64_t known_maps_follow_exec(struct known_maps *maps, struct journal *journal, pid_t tid,
				const struct thread_stat *stat)
{
	pthread_mutex_lock(&maps->lock);
	if (stat->code_start != CODE_START_ABSENT &&
	    (stat->code_start != maps->code_start || stat->stack_start != maps->stack_start))
		tell_exec(maps, journal, tid, stat);

	uint64_t programs = maps->programs;

	pthread_mutex_unlock(&maps->lock);
	return programs;
}

/* Code can replace other code of its size. Then the only sign is the fault that brings it in. */
static bool may_be_stale(const struct known_maps *maps, struct map_clues clues)
{
	return clues.code_size != maps->code_size || !mapping_at(maps, clues.pc) ||
	       (maps->is_suspect &&
		clock_now(CLOCK_MONOTONIC) - maps->read_at >= REREAD_AFTER * maps->read_cost);
}

void known_maps_update(struct known_maps *maps, struct journal *journal, pid_t tid,
		       struct map_clues clues)
{
	AUTO_BUFFER struct buffer text = { 0 };

	pthread_mutex_lock(&maps->lock);
	maps->is_suspect |= clues.may_have_faulted;
	if (may_be_stale(maps, clues)) {
		read_maps(maps, tid, &text);
		tell_changes(maps, journal, &text);
		maps->code_size = clues.code_size;
		maps->is_suspect = false;
	}
	pthread_mutex_unlock(&maps->lock);
}
