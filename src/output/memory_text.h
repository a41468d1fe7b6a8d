/* What a sample says about a memory access, in perf's words. */
#pragma once

#include "base/buffer.h"

/* As in "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A". */
void put_data_source(struct buffer *out, uint64_t data_source);

/* As in "4K", or "N/A" for 0. */
void put_page_size(struct buffer *out, uint64_t size);
