/* What a sample says about a memory access, in perf's words. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

/* As in "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A". */
void put_data_source(struct buffer *out, uint64_t data_source);

/* The parts of that, without their headings. */
typedef void source_printer(struct buffer *out, union perf_mem_data_src source);
source_printer put_source_operation, put_source_level, put_source_snoop, put_source_tlb,
	put_source_lock, put_source_blocker;

/* As in "4K", "2M" and "1024M", or "N/A" for 0. */
void put_page_size(struct buffer *out, uint64_t size);

/* Arm tells less of an access than x86 does. `arch` is as from uname. */
static inline bool is_arm(const char *arch)
{
	return starts_with(arch, "aarch64") || starts_with(arch, "arm");
}
