/* The little of OpenCSD that we use: one decoder of one unit's raw trace. */
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "coresight/etm.h"

/* All zeroes is a closed one. Each may be used by another thread. */
struct opencsd {
	dcd_tree_handle_t tree;
	__typeof__(ocsd_dt_process_data) *process;
	__typeof__(ocsd_destroy_dcd_tree) *destroy;
};

/* Close it even if this fails. */
MUST_CHECK struct sonde_error *opencsd_open(struct opencsd *opencsd, const struct etm_unit *unit,
					    FnTraceElemIn on_element, Fn_MemAcc_CB read_code,
					    void *context);
void opencsd_close(struct opencsd *opencsd);
