#include "abi/record.h"

#include <sys/mman.h>

#include "abi/sample.h"

struct sonde_error *record_too_short(const struct perf_event_header *record)
{
	return error_new(EBADMSG, "a record of type %u is too short for its fields (%u bytes)",
			 record->type, record->size);
}

size_t record_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
	size_t start = out->size;

	put_bytes(out, &(struct perf_event_header){ type, misc, 0 },
		  sizeof(struct perf_event_header));
	return start;
}

static void pad_record(struct buffer *out, size_t start)
{
	put_repeated(out, 0, align8(out->size - start) - (out->size - start));
}

void record_end(struct buffer *out, size_t start)
{
	pad_record(out, start);

	uint16_t size = (uint16_t)(out->size - start);

	if (!out->failed)
		memcpy(out->data + start + offsetof(struct perf_event_header, size), &size,
		       sizeof size);
}

static void end_with_trailer(struct buffer *out, size_t start, const struct perf_event_attr *attr,
			     const struct sonde_sample *trailer)
{
	pad_record(out, start);
	trailer_encode(out, attr, trailer);
	record_end(out, start);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

struct file_id take_file_id(struct cursor *cursor, bool has_build_id)
{
	struct file_id id = { 0 };

	if (has_build_id) {
		uint8_t size = take_u8(cursor);

		id.build_id.size = MIN(size, BUILD_ID_MAX_SIZE);
		take_bytes(cursor, 3);
		take_copy(cursor, id.build_id.bytes, id.build_id.size);
		take_bytes(cursor, BUILD_ID_MAX_SIZE - id.build_id.size);
	} else {
		id.major = take_u32(cursor);
		id.minor = take_u32(cursor);
		id.inode = take_u64(cursor);
		id.generation = take_u64(cursor);
	}
	return id;
}

void put_file_id(struct buffer *out, const struct file_id *id)
{
	if (id->build_id.size) {
		put_u8(out, id->build_id.size);
		put_repeated(out, 0, 3);
		put_bytes(out, id->build_id.bytes, BUILD_ID_MAX_SIZE);
	} else {
		put_u32(out, id->major);
		put_u32(out, id->minor);
		put_u64(out, id->inode);
		put_u64(out, id->generation);
	}
}

struct sonde_error *mmap_decode(const struct perf_event_header *record, struct mmap_record *mmap)
{
	struct cursor body = record_body(record);

	*mmap = (struct mmap_record){
		.protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_EXEC,
		.in_kernel = record_in_kernel(record),
	};
	mmap->pid = (int32_t)take_u32(&body);
	mmap->tid = (int32_t)take_u32(&body);
	mmap->start = take_u64(&body);
	mmap->length = take_u64(&body);
	mmap->offset = take_u64(&body);
	if (record->type == PERF_RECORD_MMAP2) {
		mmap->file = take_file_id(&body, record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID);
		mmap->protection |= take_u32(&body);
		mmap->flags = take_u32(&body);
	}
	mmap->path = take_string(&body);
	return body.overrun ? record_too_short(record) : NULL;
}

void mmap_encode(struct buffer *out, const struct mmap_record *mmap,
		 const struct perf_event_attr *attr, const struct sonde_sample *trailer)
{
	uint16_t misc = mmap->in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	if (!(mmap->protection & PROT_EXEC))
		misc |= PERF_RECORD_MISC_MMAP_DATA;
	if (mmap->file.build_id.size)
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;

	size_t start = record_begin(out, PERF_RECORD_MMAP2, misc);

	put_u32(out, (uint32_t)mmap->pid);
	put_u32(out, (uint32_t)mmap->tid);
	put_u64(out, mmap->start);
	put_u64(out, mmap->length);
	put_u64(out, mmap->offset);
	put_file_id(out, &mmap->file);
	put_u32(out, mmap->protection);
	put_u32(out, mmap->flags);
	put_string(out, mmap->path);
	end_with_trailer(out, start, attr, trailer);
}

struct sonde_error *comm_decode(const struct perf_event_header *record, struct comm_record *comm)
{
	struct cursor body = record_body(record);

	comm->pid = (int32_t)take_u32(&body);
	comm->tid = (int32_t)take_u32(&body);
	comm->name = take_string(&body);
	comm->is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	return body.overrun ? record_too_short(record) : NULL;
}

void comm_encode(struct buffer *out, const struct comm_record *comm,
		 const struct perf_event_attr *attr, const struct sonde_sample *trailer)
{
	size_t start =
		record_begin(out, PERF_RECORD_COMM, comm->is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	put_u32(out, (uint32_t)comm->pid);
	put_u32(out, (uint32_t)comm->tid);
	put_string(out, comm->name);
	end_with_trailer(out, start, attr, trailer);
}

struct sonde_error *task_decode(const struct perf_event_header *record, struct task_record *task)
{
	struct cursor body = record_body(record);

	take_copy(&body, task, sizeof *task);
	return body.overrun ? record_too_short(record) : NULL;
}

static bool succeeded(struct sonde_error *error)
{
	bool has_succeeded = !error;

	sonde_error_free(error);
	return has_succeeded;
}

bool record_is_whole(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
	struct sonde_sample sample;

	if (!sample_decode(attr, record, &sample))
		return false;
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return succeeded(mmap_decode(record, &(struct mmap_record){ 0 }));
	case PERF_RECORD_COMM:
		return succeeded(comm_decode(record, &(struct comm_record){ 0 }));
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return succeeded(task_decode(record, &(struct task_record){ 0 }));
	default:
		return true;
	}
}

uint64_t lost_count(const struct perf_event_header *record)
{
	struct cursor body = record_body(record);

	if (record->type == PERF_RECORD_LOST)
		take_u64(&body); /* the event's id */
	return take_u64(&body);
}

void lost_encode(struct buffer *out, uint64_t count, const struct perf_event_attr *attr,
		 const struct sonde_sample *trailer)
{
	size_t start = record_begin(out, PERF_RECORD_LOST, 0);

	put_u64(out, trailer->id);
	put_u64(out, count);
	end_with_trailer(out, start, attr, trailer);
}
