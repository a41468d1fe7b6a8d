/* O_PATH holds on to a file without opening it. So what has been judged is what gets opened. */
#include "base/untrusted.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

static int refuse(int code)
{
	errno = code;
	return -1;
}

/* Where no /proc is mounted, only the name is left, and a swap shows only afterwards. */
static int open_held(int held, const struct stat *judged, int folder, const char *path, int flags)
{
	char link[32];
	struct stat opened;

	snprintf(link, sizeof link, "/proc/self/fd/%d", held);

	int fd = open(link, flags & ~O_NOFOLLOW);

	if (fd >= 0 || errno != ENOENT)
		return fd;
	fd = openat(folder, path, flags);
	if (fd < 0 || (fstat(fd, &opened) == 0 && opened.st_dev == judged->st_dev &&
		       opened.st_ino == judged->st_ino))
		return fd;
	close(fd);
	return refuse(ESTALE);
}

/* They pass for regular, but reading /proc/kmsg takes the log away, and sysfs maps devices. */
static bool is_made_up(int held, const struct stat *status)
{
	static const uint32_t kinds[] = { PROC_SUPER_MAGIC,   SYSFS_MAGIC,	   DEBUGFS_MAGIC,
					  TRACEFS_MAGIC,      SECURITYFS_MAGIC,	   BPF_FS_MAGIC,
					  CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, EFIVARFS_MAGIC };
	struct statfs system;

	if (status->st_blocks || fstatfs(held, &system))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if ((uint32_t)system.f_type == kinds[i])
			return true;
	return false;
}

int open_regular_at(int folder, const char *path, int flags, struct stat *status)
{
	AUTO_CLOSE int held = openat(folder, path, O_PATH | O_CLOEXEC | flags);

	*status = (struct stat){ 0 };
	if (held < 0 || fstat(held, status))
		return -1;
	if (!S_ISREG(status->st_mode) || is_made_up(held, status))
		return refuse(EINVAL);
	/* The holder of a lease could keep us waiting. */
	return open_held(held, status, folder, path,
			 O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
}

int open_regular_file(const char *path)
{
	struct stat status;

	return open_regular_at(AT_FDCWD, path, 0, &status);
}

void put_file_start(struct buffer *out, int fd, size_t size)
{
	char *room = size ? buffer_room(out, size) : NULL;
	ssize_t got = room ? TEMP_FAILURE_RETRY(pread(fd, room, size, 0)) : 0;

	out->size += (size_t)MAX(got, 0);
}

bool could_be_planted(const char *path, uid_t owner)
{
	char folder[PATH_MAX];
	struct stat status;

	snprintf(folder, sizeof folder, "%.*s.", (int)(basename(path) - path), path);
	return is_other_user(owner) &&
	       (stat(folder, &status) || (status.st_mode & S_IWOTH && status.st_uid != owner));
}

/* The kernel has the same rule, but only if fs.protected_symlinks and its kin are set. */
struct sonde_error *open_unless_planted(const char *path, int flags, mode_t mode, int *fd)
{
	AUTO_CLOSE int held = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	*fd = -1;
	if (held < 0 || fstat(held, &status)) {
		if (errno == ENOENT && flags & O_CREAT)
			*fd = open(path, flags | O_EXCL, mode);
	} else if (could_be_planted(path, status.st_uid)) {
		return error_new(EPERM, "it belongs to another user");
	} else if (S_ISLNK(status.st_mode)) {
		*fd = open(path, flags, mode);
	} else {
		*fd = open_held(held, &status, AT_FDCWD, path, flags & ~O_CREAT);
	}
	return *fd < 0 ? error_new(errno, "%s", strerror(errno)) : NULL;
}

struct sonde_error *open_output(const char *path, int flags, mode_t mode, int *fd)
{
	struct sonde_error *error =
		open_unless_planted(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | flags, mode, fd);

	return error ? error_wrap(error, "cannot write to %s", path) : NULL;
}
