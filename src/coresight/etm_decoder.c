#include "coresight/etm_decoder.h"

#include "coresight/deframe.h"

enum {
	MOST_AT_ONCE = KiB(64),
	MOST_WITHOUT_NEWS = KiB(1), /* a short stretch may have only its sync, and padding */
};

static ocsd_datapath_resp_t on_element(const void *context, ocsd_trc_index_t index, uint8_t id,
				       const ocsd_generic_trace_elem *element)
{
	(void)index, (void)id;
	etm_flow_add((struct etm_flow *)context, element);
	return OCSD_RESP_CONT;
}

static uint32_t read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
			  uint32_t size, uint8_t *bytes)
{
	const struct etm_client *client = &((const struct etm_flow *)context)->client;

	(void)space;
	return (uint32_t)client->read_code(client->context, address, bytes, size);
}

struct sonde_error *etm_decoder_open(struct etm_decoder *decoder, const struct etm_unit *unit,
				     struct etm_client client)
{
	*decoder = (struct etm_decoder){ .flow = { client, unit } };
	etm_flow_restart(&decoder->flow);
	return opencsd_open(&decoder->opencsd, unit, on_element, read_code, &decoder->flow);
}

void etm_decoder_close(struct etm_decoder *decoder)
{
	opencsd_close(&decoder->opencsd);
}

static ocsd_datapath_resp_t command(const struct etm_decoder *decoder, ocsd_datapath_op_t operation)
{
	return decoder->opencsd.process(decoder->opencsd.tree, operation, 0, 0, NULL, NULL);
}

/* After a reset, OpenCSD looks for the next sync. */
static void feed_raw(struct etm_decoder *decoder, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		uint32_t used = 0;
		ocsd_datapath_resp_t reply = decoder->opencsd.process(
			decoder->opencsd.tree, OCSD_OP_DATA, (ocsd_trc_index_t)(decoder->size + at),
			(uint32_t)MIN(size - at, MOST_AT_ONCE), bytes + at, &used);

		if (!OCSD_DATA_RESP_IS_CONT(reply) || !used) {
			etm_flow_lose(&decoder->flow, GAP_DAMAGED);
			command(decoder, OCSD_OP_RESET);
		}
		at += used ?: 1;
	}
	decoder->size += size;
}

static void pass_barrier(struct etm_decoder *decoder)
{
	command(decoder, OCSD_OP_EOT);
	etm_flow_lose(&decoder->flow, GAP_TRUNCATED);
	command(decoder, OCSD_OP_RESET);
	decoder->current_id = 0;
	decoder->saw_barrier = true;
}

void etm_decoder_feed(struct etm_decoder *decoder, const uint8_t *bytes, size_t size,
		      bool is_framed)
{
	uint8_t id = (uint8_t)decoder->flow.unit->trace_id, own[FRAME_SIZE];

	if (!is_framed) {
		feed_raw(decoder, bytes, size);
		return;
	}
	for (; size >= FRAME_SIZE; bytes += FRAME_SIZE, size -= FRAME_SIZE) {
		if (frame_is_barrier(bytes))
			pass_barrier(decoder);
		else
			feed_raw(decoder, own, frame_unpack(bytes, &decoder->current_id, id, own));
	}
}

void etm_decoder_drain(struct etm_decoder *decoder)
{
	command(decoder, OCSD_OP_EOT);
	if (!decoder->flow.has_synced && decoder->size > MOST_WITHOUT_NEWS)
		etm_flow_lose(&decoder->flow, GAP_DAMAGED);
}

void etm_decoder_end(struct etm_decoder *decoder, bool is_truncated)
{
	/* A sink that wraps loses its oldest trace, and a barrier has marked the place. */
	etm_flow_lose(&decoder->flow,
		      is_truncated && !decoder->saw_barrier ? GAP_TRUNCATED : GAP_PAUSED);
	command(decoder, OCSD_OP_RESET);
	etm_flow_restart(&decoder->flow);
	decoder->current_id = 0;
	decoder->saw_barrier = false;
	decoder->size = 0;
}
