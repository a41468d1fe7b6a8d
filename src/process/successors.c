#include "process/successors.h"

#include <sys/mman.h>

#include "base/hash.h"
#include "perfdata/scan.h"

struct mappings {
	struct table *last_files, *times;
};

/* On another device, the same path is another container's. */
static uint64_t place_of(const char *path, const struct file_id *id)
{
	return hash_bytes((uint64_t)id->major << 32 | id->minor, path, strlen(path));
}

static struct sonde_error *note_mapping(void *context, const struct perf_event_header *record,
					uint64_t time)
{
	struct mappings *seen = context;
	struct mmap_record mmap;
	struct sonde_error *error = mmap_decode(record, &mmap);

	sonde_error_free(error);
	if (error || !(mmap.protection & PROT_EXEC) || !time)
		return NULL;

	struct table_slot *last = table_insert(seen->last_files, place_of(mmap.path, &mmap.file));
	struct table_slot *latest = table_insert(seen->times, place_of(mmap.path, &mmap.file));

	TRY_ALLOC(last && latest);
	if (time >= latest->number) {
		latest->number = time;
		last->number = mmap.file.generation << 32 | (uint32_t)mmap.file.inode;
	}
	return NULL;
}

static struct sonde_error *read_ahead(struct successors *successors)
{
	CLEANUP(table_free) struct table times = { 0 };

	successors->can_read = false;
	return scan_records(successors->fd, PERF_RECORD_MMAP2, note_mapping,
			    &(struct mappings){ &successors->last_files, &times });
}

struct sonde_error *successors_find(struct successors *successors, const char *path,
				    const struct file_id *id, bool *has_successor)
{
	pthread_mutex_lock(&successors->lock);

	struct sonde_error *error = successors->can_read ? read_ahead(successors) : NULL;

	pthread_mutex_unlock(&successors->lock);

	const struct table_slot *last = table_find(&successors->last_files, place_of(path, id));

	/* What perf says of running processes has no generation. */
	*has_successor =
		last && ((uint32_t)last->number != (uint32_t)id->inode ||
			 (id->generation && last->number >> 32 != (uint32_t)id->generation));
	return error;
}

void successors_free(struct successors *successors)
{
	table_free(&successors->last_files);
}
