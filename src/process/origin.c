#include "process/origin.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/untrusted.h"
#include "process/module.h"

enum {
	TELLING_SIZE = KiB(64), /* any two small programs may have as many pages of code */
	FILE_CLOCK_TICK = 10 * NS_PER_MS,
};

static const char *feature_text(const struct features *features, enum feature feature)
{
	struct cursor body = feature_body(features, feature);

	return take_sized_string(&body);
}

static uint64_t time_of(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* A recording is written from its start to its end. A copy is written faster, or backdated. */
static void date_by_file(struct origin *origin, int fd, uint64_t duration)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MTIME | STATX_BTIME, &status))
		return;
	origin->successors.can_read = S_ISREG(status.stx_mode) || S_ISDIR(status.stx_mode);
	if (!S_ISREG(status.stx_mode))
		return;

	uint64_t born = status.stx_mask & STATX_BTIME ? time_of(status.stx_btime) : UINT64_MAX;

	origin->end = time_of(status.stx_mtime);
	origin->is_exact = born < origin->end && origin->end - born + FILE_CLOCK_TICK >= duration;
}

struct origin origin_of(const struct features *features, int fd)
{
	const char *host = feature_text(features, FEATURE_HOSTNAME);
	struct cursor samples = feature_body(features, FEATURE_SAMPLE_TIME);
	struct cursor clocks = feature_body(features, FEATURE_CLOCK_DATA);
	uint64_t first = take_u64(&samples), last = take_u64(&samples);
	struct origin origin = { .successors.fd = fd };
	struct utsname here;

	origin.is_converted = !*host && has_feature(features, FEATURE_ARCH);
	origin.is_snapshot = equal(feature_text(features, FEATURE_OSRELEASE), SNAPSHOT_RELEASE);
	if (*host && uname(&here) == 0) {
		origin.is_other_host = !equal(host, here.nodename);
		origin.is_this_kernel =
			!origin.is_other_host &&
			equal(feature_text(features, FEATURE_OSRELEASE), here.release);
	}
	take_u64(&clocks); /* the version and the clock */

	uint64_t wall = take_u64(&clocks), then = take_u64(&clocks);

	date_by_file(&origin, fd, last - first);
	if (!origin.is_exact && !clocks.overrun && last > then) {
		origin.end = wall + (last - then);
		origin.is_exact = true;
	}
	origin.first_sample = first;
	origin.wall_offset = origin.end && last ? origin.end + FILE_CLOCK_TICK - last : 0;
	return origin;
}

static bool spans_pages(struct extent extent, uint64_t offset, uint64_t size)
{
	for (uint64_t page = KiB(4); page <= KiB(64); page *= 4)
		if (extent.offset == offset / page * page &&
		    extent.size == roundup(offset % page + size, page))
			return true;
	return extent.offset == offset && extent.size == size;
}

/* Loaders reserve room for the whole file by mapping its first segment too long. */
bool extent_is_code_of(struct extent extent, const struct binary *binary)
{
	vec_each(segment, &binary->segments)
		if (segment->is_executable &&
		    (spans_pages(extent, segment->offset, segment->size) ||
		     (segment == binary->segments.items &&
		      spans_pages(extent, segment->offset, binary->end - segment->address))))
			return true;
	return false;
}

/* A mapping may have been split, as by a program that patches its own code. */
static bool fits(struct extent extent, const struct binary *binary)
{
	if (!extent.size || extent_is_code_of(extent, binary))
		return true;
	vec_each(segment, &binary->segments)
		if (segment->is_executable && extent.offset >= segment->offset / KiB(4) * KiB(4) &&
		    extent.offset + extent.size <= roundup(segment->offset + segment->size, KiB(4)))
			return true;
	return false;
}

static bool fits_tellingly(struct extent extent, const struct binary *binary)
{
	return extent.size >= TELLING_SIZE && extent_is_code_of(extent, binary);
}

/* A new file often gets the inode of the one that it replaces, but not its generation. */
static bool is_other_inode(int fd, const struct stat *status, const struct file_id *id)
{
	long generation = 0;

	return !is_same_inode(status, id) ||
	       (id->generation && status->st_dev == makedev(id->major, id->minor) &&
		ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
		(uint32_t)generation != (uint32_t)id->generation);
}

bool leads_to_inode(const char *path, const struct file_id *id)
{
	AUTO_CLOSE int fd = open_regular_file(path);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && !is_other_inode(fd, &status, id);
}

bool is_version_noted(int fd, const struct file_id *id)
{
	struct stat status;
	long generation = 0;

	if (fstat(fd, &status) || !is_same_inode(&status, id))
		return false;
	ioctl(fd, FS_IOC_GETVERSION, &generation);
	return (id->generation ^ nanoseconds(status.st_mtim)) == (uint32_t)generation;
}

static bool is_after(struct timespec time, uint64_t moment)
{
	return moment && nanoseconds(time) > moment;
}

static bool was_written_since(const struct origin *origin, const struct stat *status,
			      struct extent extent)
{
	uint64_t mapped = (extent.time ?: origin->first_sample) + origin->wall_offset;
	uint64_t moment = origin->wall_offset ? MIN(mapped, origin->end) : origin->end;

	/* A write moves both, but the first can be set to any time. */
	return is_after(status->st_mtim, moment) && is_after(status->st_ctim, moment);
}

/* Many machines have a file at such a path, each another. */
static bool is_system_path(const char *path)
{
	static const char *const folders[] = { "/bin/", "/sbin/", "/lib", "/usr/", "/opt/" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (starts_with(path, folders[i]))
			return true;
	return false;
}

/* To the byte, as no loader maps it. */
static bool is_whole_file(struct extent extent, const struct stat *status)
{
	return !extent.offset && extent.size == (uint64_t)status->st_size && extent.size % KiB(4);
}

static bool reaches_code(struct extent extent, const struct binary *binary)
{
	vec_each(segment, &binary->segments)
		if (segment->is_executable && extent.offset < segment->offset + segment->size &&
		    segment->offset - MIN(segment->offset, extent.offset) < extent.size)
			return true;
	return false;
}

bool origin_admits(const struct origin *origin, const struct binary *binary, const char *path,
		   const struct file_id *id, struct extent extent, bool is_chosen)
{
	struct stat status;

	if (fstat(binary->file.fd, &status))
		return false;
	if (origin->is_snapshot)
		return true;
	if (is_chosen || !extent.size)
		return fits(extent, binary) || is_whole_file(extent, &status) ||
		       (!id->inode && reaches_code(extent, binary));
	/* Converters and simulators name a file by its path alone, and map it as they please. */
	if (is_whole_file(extent, &status) ||
	    (!origin_has_inode(origin, id) && !is_system_path(path)))
		return reaches_code(extent, binary) && !is_after(status.st_mtim, origin->end);

	bool is_other =
		id->inode ? is_other_inode(binary->file.fd, &status, id) : origin->is_other_host;

	/*
	 * On the same host, the file has been replaced, or the process had another root. From
	 * another, the user may have copied it; but one with a build ID is likely the system's own,
	 * whose releases often fit each other's mappings.
	 */
	if (is_other)
		return origin->is_other_host && !binary->build_id.size &&
		       fits_tellingly(extent, binary);
	if (!id->inode && !extent_is_code_of(extent, binary))
		return false;
	if (was_written_since(origin, &status, extent))
		return false;
	/* It may just have been renamed, or else overwritten with an older file. */
	return is_after(status.st_ctim, origin->end) ? fits_tellingly(extent, binary)
						     : fits(extent, binary);
}

bool origin_doubts_listed_id(const struct origin *origin, const struct binary *binary,
			     const struct file_id *id, struct extent extent)
{
	struct stat status;

	if (origin->is_other_host || !origin->is_exact || !id->inode ||
	    fstat(binary->file.fd, &status) || is_after(status.st_ctim, origin->end))
		return false; /* this is not the file that perf read */
	if (was_written_since(origin, &status, extent) || !fits(extent, binary))
		return true;
	/* Of a process that is still running, perf reads the files in its own root. */
	if (!extent.time && extent_is_code_of(extent, binary) && extent.size >= TELLING_SIZE &&
	    !is_after(status.st_ctim, origin->first_sample + origin->wall_offset))
		return false;
	return is_other_inode(binary->file.fd, &status, id);
}
