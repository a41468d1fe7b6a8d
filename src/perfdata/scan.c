#include "perfdata/scan.h"

static struct sonde_error *scan(struct reader *reader, uint32_t type, scan_sink *sink,
				void *context)
{
	for (const struct perf_event_header *record;; reader_recycle_all(reader)) {
		TRY(reader_next(reader, &record));
		if (!record)
			return NULL;
		if (record->type == type)
			TRY(sink(context, record, reader_record_time(reader)));
	}
}

struct sonde_error *scan_records(int fd, uint32_t type, scan_sink *sink, void *context)
{
	struct reader *reader;

	TRY(reader_new(fd, &reader));

	struct sonde_error *error = scan(reader, type, sink, context);

	reader_free(reader);
	return error;
}
