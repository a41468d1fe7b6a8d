/* Which files a recording maps later in the place of others, found by reading it ahead. */
#pragma once

#include <pthread.h>

#include "abi/record.h"
#include "base/table.h"

/* All zeroes knows of none. */
struct successors {
	bool can_read;
	int fd; /* the recording's */
	pthread_mutex_t lock;
	struct table last_files; /* by path and device */
};

/* Any thread may ask. The first to do so reads the recording. */
MUST_CHECK struct sonde_error *successors_find(struct successors *successors, const char *path,
					       const struct file_id *id, bool *has_successor);
void successors_free(struct successors *successors);
