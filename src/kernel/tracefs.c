#include "kernel/tracefs.h"

#include <fnmatch.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "kernel/names.h"

#define USUAL_PLACE "/sys/kernel/tracing"
#define OLD_PLACE "/sys/kernel/debug/tracing"

static int open_if_readable(const char *place)
{
	int tracefs = open(place, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int file = openat(tracefs, "events/header_page", O_RDONLY | O_CLOEXEC);

	if (file < 0)
		close_descriptor(&tracefs);
	return tracefs;
}

/* A mount that is in no mount table, and goes away with its descriptor. Or -1, with errno set. */
static int mount_detached(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

static struct sonde_error *explain_absence(int mount_errno)
{
	struct statfs place;
	bool has_place = statfs(USUAL_PLACE, &place) == 0;

	if (mount_errno == ENODEV ||
	    (!has_place && errno == ENOENT && !access("/sys/kernel", F_OK)))
		return error_new(ENODEV, "tracepoints need tracefs, which this kernel was built "
					 "without (CONFIG_FTRACE)");
	if (has_place && place.f_type == TRACEFS_MAGIC)
		return error_new(EACCES,
				 "tracepoints need tracefs, which this user may not read. To let "
				 "your group use it:\n"
				 "  sudo mount -o remount,gid=%u,mode=750 " USUAL_PLACE,
				 getegid());
	return error_new(mount_errno,
			 "tracepoints need tracefs, which is not mounted, and this process cannot "
			 "mount it (%s). To mount it for your group:\n"
			 "  sudo mount -t tracefs -o gid=%u,mode=750 tracefs " USUAL_PLACE,
			 strerror(mount_errno), getegid());
}

struct sonde_error *tracefs_open(int *tracefs)
{
	*tracefs = open_if_readable(USUAL_PLACE);
	if (*tracefs < 0)
		*tracefs = open_if_readable(OLD_PLACE);
	if (*tracefs < 0)
		*tracefs = mount_detached();
	return *tracefs < 0 ? explain_absence(errno) : NULL;
}

/* Lists the directory only for a wildcard: some hold a thousand tracepoints. */
static struct sonde_error *candidates(int tracefs, const char *path, const char *pattern,
				      struct buffer *names)
{
	if (strpbrk(pattern, "*?["))
		return names_from_directory(tracefs, path, names);
	put_string(names, pattern);
	return buffer_check(names);
}

static struct sonde_error *add_if_tracepoint(int tracefs, const char *system, const char *name,
					     struct tracepoints *found)
{
	struct tracepoint tracepoint;
	char path[PATH_MAX], id[32];

	snprintf(path, sizeof path, "events/%s/%s/id", system, name);
	if (!file_read_line(tracefs, path, id, sizeof id)) {
		if (errno == ENOENT || errno == ENOTDIR)
			return NULL;
		return error_errno("cannot read %s in tracefs", path);
	}
	snprintf(tracepoint.system, sizeof tracepoint.system, "%s", system);
	snprintf(tracepoint.name, sizeof tracepoint.name, "%s", name);
	tracepoint.id = strtoull(id, NULL, 10);
	TRY_ALLOC(vec_push(&found->list, tracepoint));
	return NULL;
}

static struct sonde_error *match_in_system(int tracefs, const char *system, const char *pattern,
					   struct tracepoints *found)
{
	AUTO_BUFFER struct buffer names = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof path, "events/%s", system);
	TRY(candidates(tracefs, path, pattern, &names));
	for (const char *name = NULL; names_next(&names, &name);)
		if (fnmatch(pattern, name, 0) == 0)
			TRY(add_if_tracepoint(tracefs, system, name, found));
	return NULL;
}

struct sonde_error *tracefs_match(int tracefs, const char *system, const char *name,
				  struct tracepoints *found)
{
	AUTO_BUFFER struct buffer systems = { 0 };

	TRY(candidates(tracefs, "events", system, &systems));
	for (const char *candidate = NULL; names_next(&systems, &candidate);)
		if (fnmatch(system, candidate, 0) == 0)
			TRY(match_in_system(tracefs, candidate, name, found));
	return NULL;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	vec_free(&tracepoints->list);
}
