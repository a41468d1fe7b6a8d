#include "perfdata/parts.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/untrusted.h"

#define HEAD_NAME "data"
#define PART_PREFIX HEAD_NAME "."

enum {
	SPOOL_PIECE = KiB(256),
};

static struct sonde_error *map_file(struct part *part, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return error_errno("cannot read");
	if (!S_ISREG(status.st_mode))
		return error_new(EINVAL, "it is not a regular file");
	if (!status.st_size)
		return NULL;

	/* Faults map many pages at once. Asking for them ahead is no faster, and read is slower. */
	uint8_t *map = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (map == MAP_FAILED)
		return error_errno("cannot map");
	part->map = map;
	part->map_size = (size_t)status.st_size;
	return NULL;
}

void part_start(struct part *part, struct section records)
{
	part->start = MIN(records.offset, part->map_size);
	part->end = part->start + MIN(records.size, part->map_size - part->start);
	part->stream = stream_of_map(part->map, part->start, part->end);
}

static struct sonde_error *check_header(const struct file_header *header, size_t size)
{
	if (!size)
		return error_new(ENODATA, "it is empty");
	if (memcmp(header->magic, "2ELIFREP", sizeof header->magic) == 0 ||
	    memcmp(header->magic, "ELIFFREP", sizeof header->magic) == 0)
		return error_new(ENOTSUP, "it is in big-endian byte order, which is not supported");
	if (memcmp(header->magic, "PERFFILE", sizeof header->magic) == 0)
		return error_new(ENOTSUP, "it has the format of perf 3.3 and earlier");
	if (memcmp(header->magic, PERFDATA_MAGIC, sizeof header->magic) != 0)
		return error_new(EBADMSG, "it is not a perf.data recording");
	return size < PIPE_HEADER_SIZE ? error_new(EBADMSG, "its header is cut short") : NULL;
}

static struct sonde_error *copy_header(const struct part *part, struct file_header *header)
{
	if (part->map)
		memcpy(header, part->map, MIN(part->map_size, sizeof *header));
	if (header->size == PIPE_HEADER_SIZE)
		memset((char *)header + PIPE_HEADER_SIZE, 0, sizeof *header - PIPE_HEADER_SIZE);
	else if (header->size < sizeof *header) /* the oldest files have no features */
		memset(header->features, 0, sizeof header->features);
	return check_header(header, part->map_size);
}

/* Copies the start of the header, and then the rest of the pipe, to a file that has no name. */
static struct sonde_error *spool(struct part *part, int pipe, const struct file_header *header)
{
	AUTO_FREE char *piece = malloc(SPOOL_PIECE);

	TRY_ALLOC(piece);

	AUTO_CLOSE int fd = open_unnamed_file();
	bool is_written = fd >= 0 && file_write(fd, header, PIPE_HEADER_SIZE);

	while (is_written) {
		ssize_t got = read_waiting(pipe, piece, SPOOL_PIECE);

		if (got <= 0)
			return got ? error_errno("cannot read") : map_file(part, fd);
		is_written = file_write(fd, piece, (size_t)got);
	}
	return error_errno("it was written as a file, and cannot be copied to %s (TMPDIR)",
			   temporary_folder());
}

static struct sonde_error *open_pipe(struct part *part, int fd, struct file_header *header)
{
	size_t size = 0;

	for (ssize_t got = 1; got && size < PIPE_HEADER_SIZE; size += (size_t)got) {
		got = read_waiting(fd, (char *)header + size, PIPE_HEADER_SIZE - size);
		if (got < 0)
			return error_errno("cannot read");
	}
	TRY(check_header(header, size));
	if (header->size == PIPE_HEADER_SIZE)
		return NULL;
	TRY(spool(part, fd, header));
	return copy_header(part, header);
}

static struct sonde_error *map_member(struct part *part, int folder, const char *name)
{
	struct stat status;
	AUTO_CLOSE int fd = open_regular_at(folder, name, 0, &status);

	if (fd < 0 && errno == EINVAL)
		return error_new(EINVAL, "its file %s: it is not a regular file", name);
	if (fd < 0)
		return error_errno("its file %s", name);

	struct sonde_error *error = map_file(part, fd);

	return error ? error_wrap(error, "its file %s", name) : NULL;
}

static int is_part_name(const struct dirent *entry)
{
	if (!starts_with(entry->d_name, PART_PREFIX))
		return false;

	const char *number = entry->d_name + strlen(PART_PREFIX);

	return *number && !number[strspn(number, "0123456789")];
}

static struct sonde_error *add_part(struct parts *parts, int folder, const char *name,
				    unsigned expected)
{
	struct part part = { .number = (unsigned)strtoul(name + strlen(PART_PREFIX), NULL, 10) };

	parts->has_gap |= part.number != expected;
	TRY_ALLOC(vec_reserve(&parts->all, 1));
	TRY(map_member(&part, folder, name));
	if (part.map) {
		part_start(&part, (struct section){ 0, part.map_size });
		parts->all.items[parts->all.count++] = part;
	}
	return NULL;
}

/* By listing, as the header of an unfinished recording says nothing. */
static struct sonde_error *add_parts(struct parts *parts, int folder)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandirat(folder, ".", &entries, is_part_name, versionsort);
	struct sonde_error *error = count < 0 ? error_errno("cannot list it") : NULL;

	for (int i = 0; i < count; i++) {
		error = error ?: add_part(parts, folder, entries[i]->d_name, (unsigned)i);
		free(entries[i]);
	}
	return error;
}

static struct sonde_error *open_folder(struct parts *parts, int folder, struct file_header *header)
{
	parts->is_folder = true;
	if (faccessat(folder, HEAD_NAME, F_OK, 0) && errno == ENOENT)
		return error_new(EISDIR, "it is a directory, and not one that perf record made, "
					 "nor has it the snapshot.ini of a trace snapshot");
	TRY(map_member(parts->all.items, folder, HEAD_NAME));
	TRY(copy_header(parts->all.items, header));
	return add_parts(parts, folder);
}

struct sonde_error *parts_open(struct parts *parts, int fd, struct file_header *header)
{
	struct stat status;

	*header = (struct file_header){ 0 };
	TRY_ALLOC(vec_push(&parts->all, (struct part){ 0 }));
	if (fstat(fd, &status))
		return error_errno("cannot read");
	if (S_ISDIR(status.st_mode))
		return open_folder(parts, fd, header);
	if (!S_ISREG(status.st_mode))
		return open_pipe(parts->all.items, fd, header);
	TRY(map_file(parts->all.items, fd));
	return copy_header(parts->all.items, header);
}

void parts_free(struct parts *parts)
{
	vec_each(part, &parts->all) {
		stream_free(&part->stream);
		vec_free(&part->forecast.floors);
		if (part->map)
			munmap(part->map, part->map_size);
	}
	vec_free(&parts->all);
}

struct survey {
	struct part *parts;
	const struct catalog *catalog;
};

static struct sonde_error *survey_part(void *context, size_t index, size_t thread)
{
	const struct survey *survey = context;
	struct part *part = &survey->parts[index];
	CLEANUP(stream_free)
	struct stream stream = stream_of_map(part->map, part->start, part->end);

	(void)thread;
	TRY(forecast_make(&part->forecast, &stream, survey->catalog));
	madvise(part->map, part->map_size, MADV_DONTNEED);
	return NULL;
}

struct sonde_error *parts_make_forecasts(struct parts *parts, const struct catalog *catalog,
					 size_t threads)
{
	return parallel_for(parts->all.count, threads, survey_part,
			    &(struct survey){ parts->all.items, catalog });
}
