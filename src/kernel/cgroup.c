#include "kernel/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/buffer.h"
#include "kernel/diagnose.h"
#include "kernel/probe.h"
#include "kernel/syscalls.h"

#define DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* The controller is in version 2's tree unless one of version 1 has taken it. "" if neither. */
static void find_mount(char path[PATH_MAX])
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char line[2 * PATH_MAX];
	bool is_version_1 = false;

	*path = '\0';
	for (struct mntent mount;
	     mounts && !is_version_1 && getmntent_r(mounts, &mount, line, sizeof line);) {
		is_version_1 = equal(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event");
		if (is_version_1 || (!*path && equal(mount.mnt_type, "cgroup2")))
			snprintf(path, PATH_MAX, "%s", mount.mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
}

static bool is_in_cgroup_tree(const char *path)
{
	struct statfs status;

	return statfs(path, &status) == 0 &&
	       (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC);
}

/* Else the kernel's refusal would pass for that of an event that it lacks. */
static struct sonde_error *check_controller(int cgroup, const char *name)
{
	struct perf_event_attr attr = dummy_attr();
	int fd = sys_event_open(&attr, cgroup, sched_getcpu(), -1, PERF_FLAG_PID_CGROUP);

	if (fd < 0 && (errno == ENOENT || errno == EBADF))
		return error_new(EINVAL, "'%s' is not a cgroup that has the perf_event controller",
				 name);
	sys_event_close(fd);
	return NULL;
}

static struct sonde_error *open_path(const char *path, int *fd)
{
	*fd = open(path, DIRECTORY);
	return *fd < 0 ? error_errno("cannot open the cgroup '%s'", path)
		       : check_controller(*fd, path);
}

struct sonde_error *cgroup_open(const char *name, int *fd)
{
	AUTO_BUFFER struct buffer path = { 0 };
	char mount[PATH_MAX];

	if (*name == '/' && is_in_cgroup_tree(name))
		return open_path(name, fd);
	find_mount(mount);
	if (!*mount)
		return error_new(ENOENT,
				 "there is no cgroup '%s', as no cgroups are mounted" CURE
				 "mount -t cgroup2 none /sys/fs/cgroup",
				 name);
	put_format(&path, "%s/%s", mount, name + (*name == '/'));
	if (access(buffer_text(&path), F_OK) && errno == ENOENT)
		return error_new(ENOENT,
				 "there is no cgroup '%s' under %s" CURE
				 "/proc/PID/cgroup names that of a process",
				 name, mount);
	return open_path(buffer_text(&path), fd);
}

struct sonde_error *cgroup_open_directory(const char *path, int *fd)
{
	return *path && access(path, F_OK) ? cgroup_open(path, fd) : open_path(path, fd);
}

static struct sonde_error *limit(struct event *event, const char *name)
{
	AUTO_CLOSE int fd = -1;

	if (!*name)
		return NULL;
	TRY(cgroup_open(name, &fd));
	free(event->cgroup);
	TRY_ALLOC(event->cgroup = strdup(name));
	return NULL;
}

static struct sonde_error *check_groups(const struct sonde_events *events)
{
	vec_each(event, &events->list)
		if (!equal(event->cgroup ?: "", events->list.items[event->leader].cgroup ?: ""))
			return error_new(EINVAL, "the events of a group must have the same cgroup");
	return NULL;
}

struct sonde_error *events_limit_to_cgroups(struct sonde_events *events, const char *const *lists,
					    size_t count)
{
	AUTO_BUFFER struct buffer joined = { 0 };

	if (!count)
		return NULL;
	for (size_t i = 0; i < count; i++)
		put_format(&joined, "%s%s", i ? "," : "", lists[i]);
	put_char(&joined, '\0');
	TRY(buffer_check(&joined));

	char *names = joined.data;
	bool is_for_all = !strchr(names, ',');

	if (!names[strspn(names, ",")])
		return error_new(EINVAL, "-G needs the name of a cgroup");
	vec_each(event, &events->list)
		TRY(limit(event, is_for_all ? names : strsep(&names, ",") ?: ""));
	if (!is_for_all && names && names[strspn(names, ",")])
		return error_new(EINVAL,
				 "-G names more cgroups than there are events" CURE
				 "give an event for each, as in -e cpu-clock,cpu-clock -G a,b");
	return check_groups(events);
}
