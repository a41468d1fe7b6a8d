/* Files from the debuginfod servers that DEBUGINFOD_URLS names, within one limit of time. */
#pragma once

#include <pthread.h>

#include "abi/record.h"

struct search;

enum download_kind {
	DOWNLOAD_BINARY,
	DOWNLOAD_DEBUG_FILE,
};

struct downloads {
	pthread_mutex_t lock; /* one at a time, as they share a connection and a line of progress */
	struct download_client *client;
	uint64_t time_spent;
	bool has_given_up, has_warned;
};

#define DOWNLOADS_INIT                    \
	{                                 \
		PTHREAD_MUTEX_INITIALIZER \
	}

/* A descriptor of the file, or -1. Any thread may call it. */
int download(struct downloads *downloads, const struct search *search, enum download_kind kind,
	     const struct build_id *id, const char *label);
void downloads_free(struct downloads *downloads);
