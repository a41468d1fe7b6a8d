/* Whole-file reads and whole-buffer writes. */
#pragma once

#include <fcntl.h>

#include "base/buffer.h"

/* Appends the contents of `path`, which is relative to `directory` or AT_FDCWD. */
MUST_CHECK struct sonde_error *file_read(int directory, const char *path, struct buffer *contents);

/*
 * The contents of a small sysfs or procfs file, without trailing white space, in `text`.
 * False, with errno set, if it cannot be read.
 */
bool file_read_line(int directory, const char *path, char *text, size_t size);

/* The number that such a file holds, or `otherwise`. */
long file_read_number(int directory, const char *path, long otherwise);

/* False, with errno set, unless every byte was written. */
MUST_CHECK bool file_write(int fd, const void *bytes, size_t size);

/* TMPDIR, or else /tmp; and a new file there that has no name, or -1. */
const char *temporary_folder(void);
int open_unnamed_file(void);
