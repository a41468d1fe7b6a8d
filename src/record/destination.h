/* Where a recording goes. A file has a temporary name until the recording has really started. */
#pragma once

#include "base/error.h"

struct destination {
	const char *path; /* "-" is standard output */
	char *temporary;
	int fd;
	bool is_pipe;
};

static inline bool is_standard_output(const char *path)
{
	return equal(path, "-") || equal(path, "/dev/stdout");
}

/* Whether the path is that of a pipe or a device, and so cannot be replaced. */
bool is_stream(const char *path);

/* Close it even if this fails. */
MUST_CHECK struct sonde_error *destination_open(struct destination *destination, const char *path);

/* The same for a folder, which has the file as "data", and an empty KCORE_FOLDER. */
MUST_CHECK struct sonde_error *destination_open_folder(struct destination *destination,
						       const char *path);

/* Gives the file its name, and an earlier one of that name the ending ".old". */
MUST_CHECK struct sonde_error *destination_publish(struct destination *destination);

/* Makes every further write fail. */
void destination_break(const struct destination *destination);

/* Removes the file unless it was published. */
void destination_close(struct destination *destination);
