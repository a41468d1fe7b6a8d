/* The packets of ETMv4 and ETE trace, in OpenCSD's words. They need no code to be read. */
#pragma once

#include "coresight/etm_info.h"

/* Takes a line without its end: a packet, or an error. */
typedef struct sonde_error *etm_packet_sink(void *context, const char *text, size_t size);

/* One unbroken stretch of trace. */
struct etm_listing {
	const struct etm_info *info;
	const struct etm_cpu *cpu; /* whose trace it is; frames may hold that of others too */
	struct cursor bytes;
	uint32_t first_index;
	bool is_framed;
	etm_packet_sink *sink;
	void *context;
};

/* OpenCSD's name for it. */
static inline const char *etm_protocol(const struct etm_unit *unit)
{
	return unit->is_ete ? "ETE" : "ETMV4I";
}

/* Only one thread may use OpenCSD meanwhile. A listing ends where the bytes make no sense. */
MUST_CHECK struct sonde_error *etm_list_packets(const struct etm_listing *listing);
