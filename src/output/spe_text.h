/* Arm SPE in perf's dump. */
#pragma once

#include "base/buffer.h"
#include "precise/spe_info.h"

void put_spe_info(struct buffer *out, const struct spe_info *info);

/* The line of the packet at `offset`. Returns the packet's length. */
size_t put_spe_packet(struct buffer *out, struct cursor trace, size_t offset, uint64_t midr);
