#include "record/rotation.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/untrusted.h"
#include "record/host.h"

#define NS_PER_STAMP (10 * NS_PER_MS)
/* A count is read a little after the file's last sample, which tells in a shorter file. */
#define SHORTEST_COUNTED (5 * NS_PER_S)

enum {
	STAMP_LENGTH = sizeof ".YYYYmmddHHMMSShh" - 1,
};

struct sonde_error *rotation_check(const struct record_options *options)
{
	if (!switches_output(options))
		return NULL;
	if (is_stream(options->output))
		return error_new(EINVAL,
				 "--switch-output makes files, and '%s' is none; give -o FILE",
				 options->output);
	if (options->kcore)
		return error_new(ENOTSUP, "--switch-output is not supported with --kcore");
	if (strlen(basename(options->output)) + STAMP_LENGTH > NAME_MAX)
		return error_new(EINVAL, "the name that -o gives is too long to take a timestamp");
	return NULL;
}

/* perf's form, but in UTC: local time goes back each autumn, and names would not sort. */
static void put_stamped(struct buffer *out, const char *path, uint64_t stamp)
{
	struct tm parts = { 0 };
	char text[32];

	gmtime_r(&(time_t){ (time_t)(stamp / 100) }, &parts);
	strftime(text, sizeof text, "%Y%m%d%H%M%S", &parts);
	put_format(out, "%s.%s%02u", path, text, (unsigned)(stamp % 100));
}

static int rename_unless_taken(const char *from, const char *to)
{
	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
		return 0;
	if (errno != EINVAL && errno != ENOSYS) /* as on NFS */
		return -1;
	if (access(to, F_OK))
		return rename(from, to);
	errno = EEXIST;
	return -1;
}

/* With the first stamp from `time` on that is free, and later than the last. */
static struct sonde_error *stamp(struct rotation *rotation, uint64_t time, struct buffer *path)
{
	const char *current = rotation->options->output;

	rotation->last_stamp = MAX(time / NS_PER_STAMP, rotation->last_stamp + 1);
	for (;; rotation->last_stamp++) {
		path->size = 0;
		put_stamped(path, current, rotation->last_stamp);
		if (rename_unless_taken(current, buffer_text(path)) == 0)
			return NULL;
		if (errno != EEXIST)
			return error_errno("cannot rename %s to %s", current, buffer_text(path));
	}
}

/* What a killed run has left belongs to its series. As FILE.old, the next kill would replace it. */
static void rescue_unfinished(struct rotation *rotation)
{
	struct stat status;
	AUTO_CLOSE int fd =
		open_regular_at(AT_FDCWD, rotation->options->output, O_NOFOLLOW, &status);
	AUTO_BUFFER struct buffer path = { 0 };
	struct file_header header;

	if (read(fd, &header, sizeof header) != sizeof header ||
	    memcmp(header.magic, PERFDATA_MAGIC, sizeof header.magic) != 0 ||
	    header.size != sizeof header || header.data.size)
		return;

	struct sonde_error *error =
		stamp(rotation, MIN(nanoseconds(status.st_mtim), clock_now(CLOCK_REALTIME)), &path);

	if (!error)
		rotation->options->notify("the file that an earlier run left unfinished is now %s",
					  buffer_text(&path));
	sonde_error_free(error);
}

static void note_begin_of_file(struct rotation *rotation)
{
	rotation->begun_at = clock_now(CLOCK_MONOTONIC);
	rotation->size_at_begin = writer_size(rotation->store->writer);
}

void rotation_begin(struct rotation *rotation)
{
	rescue_unfinished(rotation);
	rotation->next_switch = rotation->options->switch_time;
	rotation->store->pipeline->machine.keeps_data |=
		rotation->store->catalog.events.items->attr.mmap_data;
	note_begin_of_file(rotation);
}

void rotation_free(struct rotation *rotation)
{
	vec_each(path, &rotation->kept)
		free(*path);
	vec_free(&rotation->kept);
}

/* Switches keep to the grid that the start lays down, and skip the points that they miss. */
bool rotation_is_due(struct rotation *rotation, uint64_t elapsed)
{
	if (!rotation->next_switch || elapsed < rotation->next_switch)
		return false;

	uint64_t step = rotation->options->switch_time;

	rotation->next_switch = (elapsed / step + 1) * step;
	return true;
}

void rotation_put_end_of_file(struct buffer *out)
{
	record_end(out, record_begin(out, RECORD_END_OF_FILE, 0));
}

/* The introductions may pass a small limit by themselves, and must not fill file after file. */
bool rotation_is_full(const struct rotation *rotation)
{
	uint64_t limit = rotation->options->switch_size,
		 size = writer_size(rotation->store->writer);

	return limit && size >= limit && size - rotation->size_at_begin >= limit / 2;
}

static struct sonde_error *keep_newest(struct rotation *rotation, const char *path)
{
	if (!rotation->options->most_files)
		return NULL;
	TRY_ALLOC(vec_reserve(&rotation->kept, 1));
	TRY_ALLOC(rotation->kept.items[rotation->kept.count] = strdup(path));
	if (++rotation->kept.count <= rotation->options->most_files)
		return NULL;
	if (unlink(*rotation->kept.items) && errno != ENOENT) /* it may have been collected */
		rotation->options->notify("cannot remove %s: %m", *rotation->kept.items);
	free(*rotation->kept.items);
	vec_remove(&rotation->kept, 0, 1);
	return NULL;
}

static bool has_its_name(const struct destination *destination)
{
	struct stat ours, named;

	return fstat(destination->fd, &ours) == 0 && stat(destination->path, &named) == 0 &&
	       ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

struct sonde_error *rotation_end(struct rotation *rotation)
{
	AUTO_BUFFER struct buffer path = { 0 };

	if (!has_its_name(rotation->destination)) {
		rotation->options->notify("%s was moved or removed while it was being written",
					  rotation->options->output);
		return NULL;
	}
	TRY(stamp(rotation, clock_now(CLOCK_REALTIME), &path));
	rotation->options->notify("finished %s", buffer_text(&path));
	return keep_newest(rotation, buffer_text(&path));
}

/* Losses are left to the kernel's LOST records, so that no two files count the same ones. */
static struct sonde_error *end_file(struct rotation *rotation)
{
	struct sonde_sampler_totals totals = { sizeof totals };
	struct store *store = rotation->store;
	struct quality *quality = &store->pipeline->quality;

	if (rotation->sampler)
		sonde_sampler_get_totals(rotation->sampler, &totals);
	quality->counted = rotation->keeps_count ? totals.count : 0;
	quality->dropped_tracking = totals.lost_tracking;
	if (rotation->options->switch_size ||
	    clock_now(CLOCK_MONOTONIC) - rotation->begun_at < SHORTEST_COUNTED)
		store->earlier.counted = quality->counted;
	TRY(store_end_file(store));
	rotation->earlier_bytes += writer_size(store->writer);
	return rotation_end(rotation);
}

struct sonde_error *rotation_switch(struct rotation *rotation)
{
	const struct record_options *options = rotation->options;
	struct destination *destination = rotation->destination;
	struct store *store = rotation->store;

	TRY(end_file(rotation));
	destination_close(destination);
	TRY(destination_open(destination, options->output));
	host_describe_clock_again(options, &store->features);
	TRY(store_begin_file(store, &(struct writer_options){ destination->fd, destination->is_pipe,
							      options->compression_level }));
	if (options->aux_size)
		TRY(store_describe_trace(store, rotation->sampler));
	note_begin_of_file(rotation);
	return destination_publish(destination);
}
