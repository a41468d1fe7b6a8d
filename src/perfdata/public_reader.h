/* The inside of <sonde/file.h>'s reader, which puts records in order and decodes them. */
#pragma once

#include <sonde/file.h>

#include "abi/order.h"
#include "kernel/events.h"
#include "perfdata/reader.h"

struct sonde_reader {
	int fd;
	struct reader *file;
	struct sonde_events events;
	struct order order;
	size_t delivered, released; /* at the start of order.waiting */
	struct sonde_record record;
	bool in_file_order, events_changed, skipped_some, ended;
};
