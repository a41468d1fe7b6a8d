/* Fields lie in the order in which the kernel writes them, which is not that of their bits. */
#include "abi/sample.h"

#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static size_t words_for(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

static size_t trailer_words(const struct perf_event_attr *attr)
{
	return attr->sample_id_all ? words_for(attr->sample_type & TRAILER_FIELDS) : 0;
}

static struct cursor record_trailer(const struct perf_event_attr *attr,
				    const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	size_t size = trailer_words(attr) * sizeof(uint64_t);

	take_bytes(&body, cursor_left(&body) - MIN(size, cursor_left(&body)));
	return body;
}

/* The word that follows whichever of the `earlier` fields are present. */
static uint64_t word_after(const struct perf_event_attr *attr,
			   const struct perf_event_header *record, uint64_t earlier)
{
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	struct cursor fields = is_sample ? record_body(record) : record_trailer(attr, record);

	if (!is_sample)
		earlier &= TRAILER_FIELDS & ~PERF_SAMPLE_IDENTIFIER;
	take_array(&fields, words_for(attr->sample_type & earlier), sizeof(uint64_t));
	return take_u64(&fields);
}

uint64_t record_id(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
	/* IDENTIFIER opens a sample and closes a trailer. */
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		return word_after(attr, record,
				  record->type == PERF_RECORD_SAMPLE ? 0 : TRAILER_FIELDS);
	if (attr->sample_type & PERF_SAMPLE_ID)
		return word_after(attr, record,
				  PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					  PERF_SAMPLE_ADDR);
	return 0;
}

uint64_t record_time(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
	if (!(attr->sample_type & PERF_SAMPLE_TIME))
		return 0;
	return word_after(attr, record, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID);
}

static size_t words_per_counter(uint64_t read_format)
{
	return 1 + words_for(read_format & (PERF_FORMAT_ID | FORMAT_LOST));
}

size_t counters_count(uint64_t read_format, struct sonde_bytes bytes)
{
	struct cursor cursor = cursor_over(bytes.data, bytes.size);

	return read_format & PERF_FORMAT_GROUP ? take_u64(&cursor) : bytes.size != 0;
}

struct counter counters_at(uint64_t read_format, struct sonde_bytes bytes, size_t index)
{
	struct cursor cursor = cursor_over(bytes.data, bytes.size);
	struct counter counter = { take_u64(&cursor) }; /* or, for a group, their number */

	if (read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		counter.time_enabled = take_u64(&cursor);
	if (read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		counter.time_running = take_u64(&cursor);
	if (read_format & PERF_FORMAT_GROUP) {
		take_array(&cursor, index * words_per_counter(read_format), sizeof(uint64_t));
		counter.value = take_u64(&cursor);
	}
	if (read_format & PERF_FORMAT_ID)
		counter.id = take_u64(&cursor);
	if (read_format & FORMAT_LOST)
		counter.lost = take_u64(&cursor);
	return counter;
}

static struct sonde_bytes take_counters(struct cursor *cursor, uint64_t read_format)
{
	const uint8_t *start = cursor->pos;
	uint64_t count = read_format & PERF_FORMAT_GROUP ? take_u64(cursor) : 1;

	take_array(cursor, words_for(read_format & FORMAT_TIMES), sizeof(uint64_t));
	take_array(cursor, count, words_per_counter(read_format) * sizeof(uint64_t));
	return (struct sonde_bytes){ start, (size_t)(cursor->pos - start) };
}

/* Bytes that follow `used` bytes of size, and are padded so that the next field is aligned. */
static struct sonde_bytes take_padded(struct cursor *cursor, uint64_t size, size_t used)
{
	const void *data = take_bytes(cursor, size);

	take_bytes(cursor, MIN(align8(used + size) - (used + size), cursor_left(cursor)));
	return (struct sonde_bytes){ data, size };
}

static void take_branches(struct cursor *cursor, const struct perf_event_attr *attr,
			  struct sonde_sample *sample)
{
	sample->branch_count = take_u64(cursor);
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		sample->branch_index = take_u64(cursor);
	sample->branches = take_array(cursor, sample->branch_count, sizeof *sample->branches);
	if (attr->branch_sample_type & BRANCH_COUNTERS)
		sample->branch_counters =
			take_array(cursor, sample->branch_count, sizeof(uint64_t));
}

static struct sonde_registers take_registers(struct cursor *cursor, uint64_t mask)
{
	uint64_t abi = take_u64(cursor);

	return (struct sonde_registers){ abi,
					 abi ? take_array(cursor, words_for(mask), sizeof(uint64_t))
					     : NULL };
}

static void take_stack(struct cursor *cursor, struct sonde_sample *sample)
{
	sample->stack_room = take_u64(cursor);
	if (!sample->stack_room)
		return;
	sample->stack = take_padded(cursor, sample->stack_room, 0);

	uint64_t valid = take_u64(cursor);

	sample->stack.size = MIN(valid, sample->stack_room);
}

/* The word for `field`, or `otherwise` if it is not sampled. */
static uint64_t take_if(struct cursor *cursor, uint64_t field, uint64_t otherwise)
{
	return field ? take_u64(cursor) : otherwise;
}

/* The fields from TID to CPU, which samples and trailers share. */
static void take_origin(struct cursor *cursor, uint64_t type, struct sonde_sample *sample)
{
	if (type & PERF_SAMPLE_TID) {
		sample->pid = (int32_t)take_u32(cursor);
		sample->tid = (int32_t)take_u32(cursor);
	}
	sample->time = take_if(cursor, type & PERF_SAMPLE_TIME, 0);
	sample->address = take_if(cursor, type & PERF_SAMPLE_ADDR, 0);
	sample->id = take_if(cursor, type & PERF_SAMPLE_ID, sample->id);
	sample->stream_id = take_if(cursor, type & PERF_SAMPLE_STREAM_ID, 0);
	if (type & PERF_SAMPLE_CPU) {
		sample->cpu = (int32_t)take_u32(cursor);
		take_u32(cursor);
	}
}

static void take_sample(struct cursor *cursor, const struct perf_event_attr *attr,
			struct sonde_sample *sample)
{
	uint64_t type = attr->sample_type;
	uint64_t fixed_period = attr->freq ? 1 : MAX(attr->sample_period, 1);

	sample->id = take_if(cursor, type & PERF_SAMPLE_IDENTIFIER, 0);
	sample->ip = take_if(cursor, type & PERF_SAMPLE_IP, 0);
	take_origin(cursor, type, sample);
	sample->period = take_if(cursor, type & PERF_SAMPLE_PERIOD, fixed_period);
	if (type & PERF_SAMPLE_READ)
		sample->counters = take_counters(cursor, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		sample->chain_length = take_u64(cursor);
		sample->chain = take_array(cursor, sample->chain_length, sizeof *sample->chain);
	}
	if (type & PERF_SAMPLE_RAW)
		sample->raw = take_padded(cursor, take_u32(cursor), sizeof(uint32_t));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(cursor, attr, sample);
	if (type & PERF_SAMPLE_REGS_USER)
		sample->user_registers = take_registers(cursor, attr->sample_regs_user);
	if (type & PERF_SAMPLE_STACK_USER)
		take_stack(cursor, sample);
	sample->weight = take_if(cursor, type & PERF_SAMPLE_WEIGHT_TYPE, 0);
	sample->data_source = take_if(cursor, type & PERF_SAMPLE_DATA_SRC, 0);
	sample->transaction = take_if(cursor, type & PERF_SAMPLE_TRANSACTION, 0);
	if (type & PERF_SAMPLE_REGS_INTR)
		sample->interrupt_registers = take_registers(cursor, attr->sample_regs_intr);
	sample->physical_address = take_if(cursor, type & PERF_SAMPLE_PHYS_ADDR, 0);
	sample->cgroup = take_if(cursor, type & PERF_SAMPLE_CGROUP, 0);
	sample->data_page_size = take_if(cursor, type & PERF_SAMPLE_DATA_PAGE_SIZE, 0);
	sample->code_page_size = take_if(cursor, type & PERF_SAMPLE_CODE_PAGE_SIZE, 0);
	if (type & PERF_SAMPLE_AUX)
		sample->aux = take_padded(cursor, take_u64(cursor), 0);
}

bool sample_decode(const struct perf_event_attr *attr, const struct perf_event_header *record,
		   struct sonde_sample *sample)
{
	struct cursor cursor = record_body(record);

	*sample = (struct sonde_sample){ .pid = -1, .tid = -1, .cpu = -1 };
	if (record->type == PERF_RECORD_SAMPLE) {
		take_sample(&cursor, attr, sample);
	} else if (attr->sample_id_all && record->type < RECORD_FIRST_USER_TYPE) {
		cursor = record_trailer(attr, record);
		take_origin(&cursor, attr->sample_type & TRAILER_FIELDS, sample);
		sample->id =
			take_if(&cursor, attr->sample_type & PERF_SAMPLE_IDENTIFIER, sample->id);
	}
	return !cursor.overrun;
}

struct sonde_error *sonde_sample_decode(const struct perf_event_attr *attr,
					const struct perf_event_header *record,
					struct sonde_sample *sample)
{
	bool is_whole = record->size >= sizeof *record && sample_decode(attr, record, sample);

	return is_whole ? NULL : record_too_short(record);
}

size_t sample_stack_limit(const struct perf_event_attr *attr,
			  const struct perf_event_header *record, const struct sonde_sample *sample)
{
	size_t other_fields = record->size - sample->stack_room;

	return MIN(attr->sample_stack_user, RECORD_MAX_SIZE - MIN(other_fields, RECORD_MAX_SIZE));
}

static void put_if(struct buffer *out, uint64_t field, uint64_t value)
{
	if (field)
		put_u64(out, value);
}

static void put_origin(struct buffer *out, uint64_t type, const struct sonde_sample *sample)
{
	if (type & PERF_SAMPLE_TID) {
		put_u32(out, (uint32_t)sample->pid);
		put_u32(out, (uint32_t)sample->tid);
	}
	put_if(out, type & PERF_SAMPLE_TIME, sample->time);
	put_if(out, type & PERF_SAMPLE_ADDR, sample->address);
	put_if(out, type & PERF_SAMPLE_ID, sample->id);
	put_if(out, type & PERF_SAMPLE_STREAM_ID, sample->stream_id);
	if (type & PERF_SAMPLE_CPU) {
		put_u32(out, (uint32_t)sample->cpu);
		put_u32(out, 0);
	}
}

static void put_padded(struct buffer *out, struct sonde_bytes bytes, size_t room)
{
	put_bytes(out, bytes.data, bytes.size);
	put_repeated(out, 0, room - bytes.size);
}

static void put_raw(struct buffer *out, struct sonde_bytes raw)
{
	size_t room = align8(sizeof(uint32_t) + raw.size) - sizeof(uint32_t);

	put_u32(out, (uint32_t)room);
	put_padded(out, raw, room);
}

static void put_branches(struct buffer *out, const struct perf_event_attr *attr,
			 const struct sonde_sample *sample)
{
	put_u64(out, sample->branch_count);
	put_if(out, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX, sample->branch_index);
	put_bytes(out, sample->branches, sample->branch_count * sizeof *sample->branches);
	if (attr->branch_sample_type & BRANCH_COUNTERS)
		put_bytes(out, sample->branch_counters, sample->branch_count * sizeof(uint64_t));
}

static void put_registers(struct buffer *out, struct sonde_registers registers, uint64_t mask)
{
	put_u64(out, registers.abi);
	if (registers.abi)
		put_bytes(out, registers.values, words_for(mask) * sizeof(uint64_t));
}

static void put_stack(struct buffer *out, const struct sonde_sample *sample)
{
	put_u64(out, sample->stack_room);
	if (sample->stack_room) {
		put_padded(out, sample->stack, align8(sample->stack_room));
		put_u64(out, sample->stack.size);
	}
}

void sample_encode(struct buffer *out, uint16_t misc, const struct perf_event_attr *attr,
		   const struct sonde_sample *sample)
{
	uint64_t type = attr->sample_type;
	size_t start = record_begin(out, PERF_RECORD_SAMPLE, misc);

	put_if(out, type & PERF_SAMPLE_IDENTIFIER, sample->id);
	put_if(out, type & PERF_SAMPLE_IP, sample->ip);
	put_origin(out, type, sample);
	put_if(out, type & PERF_SAMPLE_PERIOD, sample->period);
	if (type & PERF_SAMPLE_READ)
		put_bytes(out, sample->counters.data, sample->counters.size);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		put_u64(out, sample->chain_length);
		put_bytes(out, sample->chain, sample->chain_length * sizeof *sample->chain);
	}
	if (type & PERF_SAMPLE_RAW)
		put_raw(out, sample->raw);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		put_branches(out, attr, sample);
	if (type & PERF_SAMPLE_REGS_USER)
		put_registers(out, sample->user_registers, attr->sample_regs_user);
	if (type & PERF_SAMPLE_STACK_USER)
		put_stack(out, sample);
	put_if(out, type & PERF_SAMPLE_WEIGHT_TYPE, sample->weight);
	put_if(out, type & PERF_SAMPLE_DATA_SRC, sample->data_source);
	put_if(out, type & PERF_SAMPLE_TRANSACTION, sample->transaction);
	if (type & PERF_SAMPLE_REGS_INTR)
		put_registers(out, sample->interrupt_registers, attr->sample_regs_intr);
	put_if(out, type & PERF_SAMPLE_PHYS_ADDR, sample->physical_address);
	put_if(out, type & PERF_SAMPLE_CGROUP, sample->cgroup);
	put_if(out, type & PERF_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size);
	put_if(out, type & PERF_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size);
	if (type & PERF_SAMPLE_AUX) {
		put_u64(out, sample->aux.size);
		put_bytes(out, sample->aux.data, sample->aux.size);
	}
	record_end(out, start);
}

void trailer_encode(struct buffer *out, const struct perf_event_attr *attr,
		    const struct sonde_sample *trailer)
{
	if (!attr->sample_id_all)
		return;
	put_origin(out, attr->sample_type & TRAILER_FIELDS, trailer);
	put_if(out, attr->sample_type & PERF_SAMPLE_IDENTIFIER, trailer->id);
}
