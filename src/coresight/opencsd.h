/* The little of OpenCSD that we use. */
#pragma once

#include "coresight/etm.h"
#include "coresight/opencsd_guard.h"

/* clang-format off */
#define OPENCSD_FUNCTIONS(EACH) \
	EACH(create_dcd_tree) EACH(destroy_dcd_tree) EACH(dt_create_decoder) EACH(dt_process_data) \
	EACH(dt_set_gen_elem_outfn) EACH(dt_add_callback_mem_acc) EACH(dt_attach_packet_callback) \
	EACH(dt_set_pkt_protocol_printer) EACH(def_errlog_init) EACH(def_errlog_config_output) \
	EACH(def_errlog_set_strprint_cb)
#define OPENCSD_POINTER(name) __typeof__(ocsd_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
/* clang-format on */

struct opencsd_api {
	OPENCSD_FUNCTIONS(OPENCSD_POINTER)
};

MUST_CHECK struct sonde_error *opencsd_load(struct opencsd_api *api);

/* `flags` are OpenCSD's OCSD_CREATE_FLG_; the channel is its name for the unit in that tree. */
ocsd_err_t opencsd_add_unit(const struct opencsd_api *api, dcd_tree_handle_t tree,
			    const struct etm_unit *unit, uint8_t trace_id, int flags,
			    unsigned char *channel);

/* One decoder of one unit's raw trace. All zeroes is a closed one. Each may be used by another
 * thread. */
struct opencsd {
	dcd_tree_handle_t tree;
	__typeof__(ocsd_dt_process_data) *process;
	__typeof__(ocsd_destroy_dcd_tree) *destroy;
	struct opencsd_guard guard;
};

/* Close it even if this fails. */
MUST_CHECK struct sonde_error *opencsd_open(struct opencsd *opencsd, const struct etm_unit *unit,
					    FnTraceElemIn on_element, Fn_MemAcc_CB read_code,
					    void *context);
void opencsd_close(struct opencsd *opencsd);
