/* Opening paths that someone else may have chosen, or may be changing. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* Neither root nor we. */
static inline bool is_other_user(uid_t user)
{
	return user && user != geteuid();
}

/*
 * Opens a regular file for reading. Nothing else is opened even for a moment, as a FIFO blocks and
 * a device may act; nor are the files that the kernel makes up, as in /proc. Those give -1 and
 * EINVAL. `flags` is 0 or O_NOFOLLOW. Whatever has the name is described in `status`, which is
 * all zeroes if nothing has.
 */
int open_regular_at(int folder, const char *path, int flags, struct stat *status);
int open_regular_file(const char *path);

/* Appends the first `size` bytes of a file, or as many as can be read. */
void put_file_start(struct buffer *out, int fd, size_t size);

/* Whether `path` lies in a folder that anyone can write in, and that `owner` does not own. */
bool could_be_planted(const char *path, uid_t owner);

/*
 * Like open, for a name that the user gave. It refuses the file, link or FIFO that another user has
 * put under that name in a shared folder. Its errors do not repeat the path.
 */
MUST_CHECK struct sonde_error *open_unless_planted(const char *path, int flags, mode_t mode,
						   int *fd);

/* The same for writing, with errors that name the path. */
MUST_CHECK struct sonde_error *open_output(const char *path, int flags, mode_t mode, int *fd);
