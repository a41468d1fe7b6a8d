#include "coresight/etm_packets.h"

#include "coresight/deframe.h"
#include "coresight/opencsd.h"

enum {
	MOST_AT_ONCE = KiB(64),
};

struct lister {
	const struct etm_listing *listing;
	struct sonde_error *error;
	dcd_tree_handle_t tree;
	struct opencsd_api api;
};

static void on_line(const void *context, const char *text, int size)
{
	struct lister *lister = (struct lister *)context;

	if (size > 0 && !lister->error)
		lister->error = lister->listing->sink(lister->listing->context, text,
						      (size_t)size - (text[size - 1] == '\n'));
}

/* Its printers write to its log. OpenCSD 1.3 has no other way to get at ETE's packets. */
static bool take_log(struct lister *lister)
{
	return !lister->api.def_errlog_init(OCSD_ERR_SEV_ERROR, true) &&
	       !lister->api.def_errlog_config_output(C_API_MSGLOGOUT_FLG_NONE, NULL) &&
	       !lister->api.def_errlog_set_strprint_cb(lister->tree, lister, on_line);
}

/* A source that OpenCSD refuses is left out. */
static void add_source(struct lister *lister, const struct etm_unit *unit)
{
	unsigned char channel;

	if (!opencsd_add_unit(&lister->api, lister->tree, unit, unit->trace_id,
			      OCSD_CREATE_FLG_PACKET_PROC, &channel))
		lister->api.dt_set_pkt_protocol_printer(lister->tree, channel, false);
}

static void add_framed_sources(struct lister *lister)
{
	const struct etm_listing *listing = lister->listing;
	struct cursor frames = listing->bytes;
	bool seen[TRACE_IDS] = { 0 };

	for (const uint8_t *frame; (frame = take_bytes(&frames, FRAME_SIZE));)
		frame_note_ids(frame, seen);
	for (size_t id = 0; id < TRACE_IDS; id++) {
		const struct etm_cpu *cpu =
			seen[id] ? etm_cpu_by_id(listing->info, (uint8_t)id, listing->cpu) : NULL;

		if (cpu)
			add_source(lister, &cpu->unit);
	}
}

static void feed(struct lister *lister)
{
	const struct etm_listing *listing = lister->listing;
	size_t size = cursor_left(&listing->bytes);

	size -= listing->is_framed ? size % FRAME_SIZE : 0;
	for (size_t at = 0; at < size && !lister->error;) {
		uint32_t used = 0;
		ocsd_datapath_resp_t reply = lister->api.dt_process_data(
			lister->tree, OCSD_OP_DATA, listing->first_index + (uint32_t)at,
			(uint32_t)MIN(size - at, MOST_AT_ONCE), listing->bytes.pos + at, &used);

		if (!OCSD_DATA_RESP_IS_CONT(reply) || !used)
			return;
		at += used;
	}
}

struct sonde_error *etm_list_packets(const struct etm_listing *listing)
{
	struct lister lister = { listing };
	uint32_t framing = OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC;

	TRY(opencsd_load(&lister.api));
	TRY_ALLOC(lister.tree = lister.api.create_dcd_tree(
			  listing->is_framed ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
			  framing));
	if (!take_log(&lister))
		lister.error = error_no_memory();
	else if (listing->is_framed)
		add_framed_sources(&lister);
	else
		add_source(&lister, &listing->cpu->unit);
	feed(&lister);
	lister.api.def_errlog_config_output(C_API_MSGLOGOUT_FLG_NONE,
					    NULL); /* the log outlasts us */
	lister.api.destroy_dcd_tree(lister.tree);
	return lister.error;
}
