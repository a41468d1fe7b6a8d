/* A page's tables of memory accesses and of exceptions. */
#pragma once

#include "output/mem/mem_overview.h"
#include "output/page/page_packer.h"

/* Whether the event's samples are for accesses_add. */
bool tells_of_memory(const struct replay *replay, const struct catalog_event *event);

/* Writes "memory", once the overview has all accesses. */
MUST_CHECK struct sonde_error *pack_memory(struct packer *packer, struct overview *overview);

/* Exceptions are decoded in another way than samples, so they need the trace a second time. */
bool has_exceptions(const struct replay *replay);
bool can_read_again(const struct replay *replay);

/* Writes "exceptions", after the replay's run. It takes the pipeline's filter away. */
MUST_CHECK struct sonde_error *pack_exceptions(struct packer *packer, struct replay *replay,
					       bool keeps_mangled);
