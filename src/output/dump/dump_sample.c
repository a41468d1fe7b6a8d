/* Each field of a sample, and of the records that are laid out like parts of one. */
#include <inttypes.h>

#include "abi/deferred.h"
#include "abi/registers.h"
#include "abi/sample.h"
#include "output/branch_text.h"
#include "output/dump/dump_parts.h"
#include "output/memory_text.h"
#include "output/record_text.h"
#include "output/text.h"

/* With all 16 digits. Chains, branches and registers are too many for printf. */
static void put_word(struct buffer *out, const char *before, uint64_t word)
{
	char digits[16];

	for (size_t i = sizeof digits; i--; word >>= 4)
		digits[i] = "0123456789abcdef"[word & 0xf];
	put_text(out, before);
	put_bytes(out, digits, sizeof digits);
}

static void put_numbered(struct buffer *out, size_t number, uint64_t word)
{
	put_text(out, "..... ");
	put_decimal(out, number, 2, ' ');
	put_word(out, ": ", word);
}

static const char *context_name(uint64_t address)
{
	switch (address) {
	case PERF_CONTEXT_HV:
		return "HV";
	case PERF_CONTEXT_KERNEL:
		return "KERNEL";
	case PERF_CONTEXT_USER:
		return "USER";
	case PERF_CONTEXT_GUEST:
		return "GUEST";
	case PERF_CONTEXT_GUEST_KERNEL:
		return "GUEST_KERNEL";
	case PERF_CONTEXT_GUEST_USER:
		return "GUEST_USER";
	case CONTEXT_USER_DEFERRED:
		return "USER_DEFERRED";
	default:
		return NULL;
	}
}

static void put_chain(struct buffer *out, const uint64_t *chain, size_t length)
{
	put_format(out, "... FP chain: nr:%zu\n", length);
	for (size_t i = 0; i < length; i++) {
		put_numbered(out, i, chain[i]);
		if (context_name(chain[i]))
			put_format(out, " (PERF_CONTEXT_%s)", context_name(chain[i]));
		put_char(out, '\n');
	}
	if (length >= 2 && chain[length - 2] == CONTEXT_USER_DEFERRED)
		put_text(out, "...... (deferred)\n");
}

/* The kernel's part of the chain, then the calls that the CPU's branch records hold. */
static void put_lbr_chain(struct buffer *out, const struct sonde_sample *sample)
{
	size_t count = 0;

	while (count < sample->chain_length && sample->chain[count] != PERF_CONTEXT_USER)
		count++;
	if (count++ == sample->chain_length || !sample->branch_count)
		return;
	put_format(out, "... LBR call chain: nr:%zu\n", count + sample->branch_count + 1);
	for (size_t i = 0; i <= count + sample->branch_count; i++) {
		put_numbered(out, i,
			     i < count	  ? sample->chain[i]
			     : i == count ? sample->branches[0].to
					  : sample->branches[i - count - 1].from);
		put_char(out, '\n');
	}
}

static void put_branch_details(struct buffer *out, const struct perf_branch_entry *branch)
{
	uint64_t flags;

	memcpy(&flags, (const uint64_t *)branch + 2, sizeof flags);
	put_char(out, ' ');
	put_decimal(out, branch->cycles, 0, ' ');
	put_text(out, " cycles ");
	put_char(out, branch->mispred ? 'M' : ' ');
	put_char(out, branch->predicted ? 'P' : ' ');
	put_char(out, branch->abort ? 'A' : ' ');
	put_char(out, branch->in_tx ? 'T' : ' ');
	put_char(out, ' ');
	put_hex(out, flags >> 33, 0); /* reserved */
	put_char(out, ' ');
	put_text(out, branch_type_name(branch) ?: "");
	put_char(out, ' ');
	put_text(out, branch_speculation_name(branch) ?: "");
}

static void put_branches(struct buffer *out, const struct sonde_sample *sample, bool are_calls)
{
	size_t count = sample->branch_count;

	put_format(out, "... branch %s: nr:%zu\n", are_calls ? "callstack" : "stack",
		   count + are_calls);
	if (are_calls && count) {
		put_numbered(out, 0, sample->branches[0].to);
		put_char(out, '\n');
	}
	for (size_t i = 0; i < count; i++) {
		put_numbered(out, i + are_calls, sample->branches[i].from);
		if (!are_calls) {
			put_word(out, " -> ", sample->branches[i].to);
			put_branch_details(out, &sample->branches[i]);
		}
		put_char(out, '\n');
	}
	if (sample->branch_counters)
		put_format(out, "... branch stack counters: nr:%zu\n", count);
	for (size_t i = 0; sample->branch_counters && i < count; i++) {
		put_numbered(out, i, sample->branch_counters[i]);
		put_char(out, '\n');
	}
}

static void put_registers(struct buffer *out, const char *whose, struct sonde_registers registers,
			  uint64_t mask, const char *arch)
{
	static const char *const abis[] = { "none", "32-bit", "64-bit" };

	if (!registers.abi)
		return;
	put_format(out, "... %s regs: mask 0x%" PRIx64 " ABI %s\n", whose, mask,
		   registers.abi < ARRAY_SIZE(abis) ? abis[registers.abi] : "unknown");
	for (; mask; mask &= mask - 1) {
		put_text(out, ".... ");
		put_aligned(out, register_name(arch, (unsigned)__builtin_ctzll(mask)) ?: "unknown",
			    -5);
		put_word(out, " 0x", *registers.values++);
		put_char(out, '\n');
	}
}

/* Its offset is the size of a sample that has only the fields before it. */
static void put_stack(struct buffer *out, const struct dumped *dumped)
{
	AUTO_BUFFER struct buffer start = { 0 };
	struct perf_event_attr attr = dumped->event->attr;

	attr.sample_type &= (PERF_SAMPLE_STACK_USER - 1) | PERF_SAMPLE_IDENTIFIER;
	sample_encode(&start, 0, &attr, &dumped->sample);
	put_format(out, "... ustack: size %zu, offset 0x%zx\n", dumped->sample.stack.size,
		   start.size);
}

static void put_page_line(struct buffer *out, const char *which, uint64_t size)
{
	put_format(out, " .. %s page size: ", which);
	put_page_size(out, size);
	put_char(out, '\n');
}

static void put_access(struct buffer *out, uint64_t fields, const struct sonde_sample *sample)
{
	uint64_t weight = sample->weight;

	if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
		put_format(out, "... weight: %u,0x%x,0x%x\n", (uint32_t)weight,
			   (uint16_t)(weight >> 32), (uint16_t)(weight >> 48));
	else if (fields & PERF_SAMPLE_WEIGHT)
		put_format(out, "... weight: %" PRIu64 "\n", weight);
	if (fields & PERF_SAMPLE_DATA_SRC)
		put_format(out, " . data_src: 0x%" PRIx64 "\n", sample->data_source);
	if (fields & PERF_SAMPLE_PHYS_ADDR)
		put_format(out, " .. phys_addr: 0x%" PRIx64 "\n", sample->physical_address);
	if (fields & PERF_SAMPLE_DATA_PAGE_SIZE)
		put_page_line(out, "data", sample->data_page_size);
	if (fields & PERF_SAMPLE_CODE_PAGE_SIZE)
		put_page_line(out, "code", sample->code_page_size);
	if (fields & PERF_SAMPLE_TRANSACTION)
		put_format(out, "... transaction: %" PRIx64 "\n", sample->transaction);
}

static void put_counters(struct buffer *out, uint64_t format, struct sonde_bytes counters)
{
	size_t count = counters_count(format, counters);
	struct counter first = count ? counters_at(format, counters, 0) : (struct counter){ 0 };

	put_text(out, "... sample_read:");
	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		put_word(out, "\n...... time enabled ", first.time_enabled);
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		put_word(out, "\n...... time running ", first.time_running);
	if (format & PERF_FORMAT_GROUP)
		put_format(out, "\n.... group nr %zu", count);
	for (size_t i = 0; i < count; i++) {
		struct counter counter = counters_at(format, counters, i);

		put_word(out, "\n..... id ", counter.id);
		put_word(out, ", value ", counter.value);
		if (format & FORMAT_LOST)
			put_format(out, ", lost %" PRIu64, counter.lost);
	}
	put_char(out, '\n');
}

static void put_place(struct buffer *out, const struct dumped *dumped, uint64_t address)
{
	put_format(out, "(IP, 0x%x): %d/%d: %#" PRIx64, dumped->record->misc, dumped->sample.pid,
		   dumped->sample.tid, address);
}

void dump_sample(struct buffer *out, const struct dumped *dumped)
{
	const struct perf_event_attr *attr = &dumped->event->attr;
	const struct sonde_sample *sample = &dumped->sample;
	const char *arch = replay_arch(dumped->replay);
	bool has_lbr_calls = attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;

	put_place(out, dumped, sample->ip);
	put_format(out, " period: %" PRIu64 " addr: %#" PRIx64 "\n", sample->period,
		   sample->address);
	if (has_lbr_calls)
		put_lbr_chain(out, sample);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		put_chain(out, sample->chain, sample->chain_length);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		put_branches(out, sample, has_lbr_calls);
	put_registers(out, "user", sample->user_registers, attr->sample_regs_user, arch);
	put_registers(out, "intr", sample->interrupt_registers, attr->sample_regs_intr, arch);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		put_stack(out, dumped);
	put_access(out, attr->sample_type, sample);
	if (attr->sample_type & PERF_SAMPLE_READ)
		put_counters(out, attr->read_format, sample->counters);
}

void dump_deferred_chain(struct buffer *out, const struct dumped *dumped)
{
	struct cursor body = record_body(dumped->record);
	uint64_t cookie = take_u64(&body), length = take_u64(&body);
	const uint64_t *chain = take_array(&body, length, sizeof *chain);

	put_place(out, dumped, cookie);
	put_char(out, '\n');
	put_chain(out, chain, chain ? length : 0);
	put_text(out, UNHANDLED);
}

/* Of a group's counters, the one that is the record's own; else the first. */
static struct counter own_counter(const struct dumped *dumped, struct cursor body)
{
	uint64_t format = dumped->event->attr.read_format;
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_READ, .read_format = format };
	AUTO_BUFFER struct buffer copy = { 0 };
	struct counter own = { 0 };
	struct sonde_sample sample;

	/* As a sample, so that the decoder checks its length. */
	record_begin(&copy, PERF_RECORD_SAMPLE, 0);
	put_bytes(&copy, body.pos, cursor_left(&body) / 8 * 8);
	record_end(&copy, 0);
	if (copy.failed || !sample_decode(&attr, (const void *)copy.data, &sample))
		return own;
	for (size_t i = 0; i < counters_count(format, sample.counters); i++) {
		struct counter counter = counters_at(format, sample.counters, i);

		if (!i || counter.id == dumped->sample.id)
			own = counter;
	}
	return own;
}

void dump_read(struct buffer *out, const struct dumped *dumped)
{
	uint64_t format = dumped->event->attr.read_format;
	struct cursor body = record_body(dumped->record);
	int32_t pid = (int32_t)take_u32(&body), tid = (int32_t)take_u32(&body);
	struct counter counter = own_counter(dumped, body);

	put_format(out, ": %d %d ", pid, tid);
	put_printable(out, dumped->event->name);
	put_format(out, " %" PRIu64 "\n", counter.value);
	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		put_format(out, "... time enabled : %" PRIu64 "\n", counter.time_enabled);
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		put_format(out, "... time running : %" PRIu64 "\n", counter.time_running);
	if (format & PERF_FORMAT_ID)
		put_format(out, "... id           : %" PRIu64 "\n", counter.id);
	if (format & FORMAT_LOST)
		put_format(out, "... lost         : %" PRIu64 "\n", counter.lost);
}
