/* The inside of <sonde/file.h>'s reader, which puts records in order and decodes them. */
#pragma once

#include <sonde/file.h>

#include "kernel/events.h"
#include "perfdata/timeline.h"

struct sonde_reader {
	int fd;
	struct reader *file;
	struct sonde_events events;
	struct timeline timeline;
	struct run run; /* what is left of it */
	struct sonde_record record;
	bool in_file_order, events_changed, skipped_some, ended;
};
