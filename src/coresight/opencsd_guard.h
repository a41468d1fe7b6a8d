/*
 * OpenCSD 1.3 queues elements until they are committed, and trusts that queue. It crashes on an
 * exception or Q element that is committed without its address, and on a mispredict that removes
 * an address from deep in the queue, or its only element. The guard keeps a model of the queue's
 * newest end, and tells which packets must not reach the decoder.
 */
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "base/base.h"

enum {
	GUARDED_ELEMENTS = 256,
};

/* All zeroes, but for `most_pending`, is one that waits for a sync. */
struct opencsd_guard {
	uint32_t most_pending; /* TRCIDR8: how deep the unit speculates */
	enum {
		GUARD_AWAITS_SYNC,
		GUARD_AWAITS_INFO,
		GUARD_IS_SYNCED,
	} state;
	bool awaits_address;
	uint32_t unseen;  /* P0 elements from before the sync that are still pending */
	uint32_t pending; /* at least this many of the newest P0 elements are in the queue */
	uint8_t newest;
	uint16_t known; /* how many elements of the ring, back from the newest, are valid */
	uint8_t ring[GUARDED_ELEMENTS];
};

/* Makes a bad packet of one that is unsafe, so that the decoder seeks the next sync. */
void opencsd_guard_check(struct opencsd_guard *guard, ocsd_etmv4_i_pkt *packet);
void opencsd_guard_reset(struct opencsd_guard *guard);
