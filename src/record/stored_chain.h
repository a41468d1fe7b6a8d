/* A stack in the form that sonde's files have: docs/file-format.md describes it. */
#pragma once

#include "pipeline/item.h"

typedef VEC(uint64_t) stored_chain;

/* Replaces the chain with the frames of a sample. */
MUST_CHECK struct sonde_error *stored_chain_set(stored_chain *chain, const struct item *item);

/* Cut stacks end in address 0. This mapping names it for perf, which hands it on at a fork. */
struct mmap_record cut_mapping(int32_t pid, int32_t tid);
