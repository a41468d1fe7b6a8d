/* Decodes one unit's trace a little at a time, so that the steps of a long one need not be kept. */
#pragma once

#include "coresight/etm_flow.h"
#include "coresight/opencsd.h"

/* It must stay where it is. */
struct etm_decoder {
	struct opencsd opencsd;
	struct etm_flow flow;
	uint8_t current_id; /* in frames */
	bool saw_barrier;
	uint64_t size; /* of the unit's bytes in this stretch */
};

/* Close it even if this fails. The unit stays the caller's. */
MUST_CHECK struct sonde_error *etm_decoder_open(struct etm_decoder *decoder,
						const struct etm_unit *unit,
						struct etm_client client);
void etm_decoder_close(struct etm_decoder *decoder);

/* Takes further bytes of an unbroken stretch. Frames must be whole. */
void etm_decoder_feed(struct etm_decoder *decoder, const uint8_t *bytes, size_t size,
		      bool is_framed);

/* Gives the steps of all that it has taken, but for the last source, which has no target yet. */
void etm_decoder_drain(struct etm_decoder *decoder);

/* After that: ends the stretch with a gap, and is ready for another. */
void etm_decoder_end(struct etm_decoder *decoder, bool is_truncated);
