#include "coresight/opencsd.h"

#include <dlfcn.h>
#include <pthread.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#define LIBRARY "libopencsd_c_api.so.1"

/* A read that ends at 2^64 wraps in OpenCSD's cache, which then copies from anywhere. */
#define LAST_ADDRESS (UINT64_MAX - KiB(4))
#define LOAD(name) is_whole &= (api->name = dlsym(library, "ocsd_" #name)) != NULL;

enum {
	ANY_TRACE_ID = 0x10, /* raw trace has none */
	FIRST_MINOR_OF_AA64 = 4,
	MAJOR_OF_ETE = 5,
};

/* The library lists its trees and their parts in globals, which it does not guard. */
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;

/* On first use, and for good: it brings libstdc++, which would slow every command's start. */
struct sonde_error *opencsd_load(struct opencsd_api *api)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY);
	bool is_whole = library;

	OPENCSD_FUNCTIONS(LOAD)
	if (!is_whole)
		return error_new(ELIBACC, "CoreSight trace needs OpenCSD (" LIBRARY
					  ", in libopencsd1); --no-itrace reads the rest");
	return NULL;
}

/* A monitor sees each packet before the decoder does. */
static void on_packet(const void *guard, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
		      const void *packet, uint32_t size, const uint8_t *bytes)
{
	(void)index, (void)size, (void)bytes;
	if (operation == OCSD_OP_DATA)
		opencsd_guard_check((struct opencsd_guard *)guard, (ocsd_etmv4_i_pkt *)packet);
	else if (operation == OCSD_OP_RESET)
		opencsd_guard_reset((struct opencsd_guard *)guard);
}

/*
 * OpenCSD 1.3 attaches no monitor to a decoder that is made as "ETE". That is only its decoder of
 * ETMv4 with the version from TRCDEVARCH, so it is made as that.
 */
static uint32_t idr1_of(const struct etm_unit *unit)
{
	uint32_t minor = unit->devarch >> 16 & 0xf;

	return unit->is_ete ? (unit->idr1 & ~0xff0U) | MAJOR_OF_ETE << 8 | minor << 4 : unit->idr1;
}

/* OpenCSD keeps it in an int. */
static uint32_t depth_of(const struct etm_unit *unit)
{
	return MIN(unit->idr8, UINT16_MAX);
}

ocsd_err_t opencsd_add_unit(const struct opencsd_api *api, dcd_tree_handle_t tree,
			    const struct etm_unit *unit, uint8_t trace_id, int flags,
			    unsigned char *channel)
{
	bool is_aa64 = unit->is_ete || (unit->idr1 >> 4 & 0xf) >= FIRST_MINOR_OF_AA64;
	const ocsd_etmv4_cfg etm = {
		.reg_idr0 = unit->idr0,
		.reg_idr1 = idr1_of(unit),
		.reg_idr2 = unit->idr2,
		.reg_idr8 = depth_of(unit),
		.reg_configr = unit->configr,
		.reg_traceidr = trace_id,
		.arch_ver = is_aa64 ? ARCH_AA64 : ARCH_V8,
		.core_prof = profile_CortexA,
	};

	return api->dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, flags, &etm, channel);
}

/*
 * The decoder must stop at damage, and leave the reset to us. If it resets itself, as when its
 * stack of return addresses runs out, it frees elements that it goes on to use.
 */
static ocsd_err_t add_decoder(const struct opencsd_api *api, struct opencsd *opencsd,
			      const struct etm_unit *unit)
{
	const int flags = OCSD_CREATE_FLG_FULL_DECODER | OCSD_OPFLG_PKTDEC_HALT_BAD_PKTS;
	unsigned char channel;
	ocsd_err_t result =
		opencsd_add_unit(api, opencsd->tree, unit, ANY_TRACE_ID, flags, &channel);

	opencsd->guard.most_pending = depth_of(unit);
	if (!result)
		api->dt_attach_packet_callback(opencsd->tree, channel, OCSD_C_API_CB_PKT_MON,
					       on_packet, &opencsd->guard);
	return result;
}

/* OpenCSD 1.3 never frees the 32 bytes that this takes. */
static ocsd_err_t set_output(const struct opencsd_api *api, dcd_tree_handle_t tree,
			     FnTraceElemIn on_element, void *context)
{
#ifdef __SANITIZE_ADDRESS__
	__lsan_disable();
#endif
	ocsd_err_t result = api->dt_set_gen_elem_outfn(tree, on_element, context);

#ifdef __SANITIZE_ADDRESS__
	__lsan_enable();
#endif
	return result;
}

static struct sonde_error *open_locked(struct opencsd *opencsd, const struct etm_unit *unit,
				       FnTraceElemIn on_element, Fn_MemAcc_CB read_code,
				       void *context)
{
	struct opencsd_api api;

	TRY(opencsd_load(&api));
	api.def_errlog_init(OCSD_ERR_SEV_NONE, false); /* or all trees share their last error */
	*opencsd = (struct opencsd){ api.create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0),
				     api.dt_process_data, api.destroy_dcd_tree };
	TRY_ALLOC(opencsd->tree);
	if (add_decoder(&api, opencsd, unit) ||
	    set_output(&api, opencsd->tree, on_element, context) ||
	    api.dt_add_callback_mem_acc(opencsd->tree, 0, LAST_ADDRESS, OCSD_MEM_SPACE_ANY,
					read_code, context))
		return error_new(ENOTSUP,
				 "OpenCSD cannot decode a trace unit with TRCCONFIGR %#x and "
				 "TRCIDR0 %#x, as with data trace; --no-itrace reads the rest",
				 unit->configr, unit->idr0);
	return NULL;
}

struct sonde_error *opencsd_open(struct opencsd *opencsd, const struct etm_unit *unit,
				 FnTraceElemIn on_element, Fn_MemAcc_CB read_code, void *context)
{
	pthread_mutex_lock(&lists_lock);

	struct sonde_error *error = open_locked(opencsd, unit, on_element, read_code, context);

	pthread_mutex_unlock(&lists_lock);
	return error;
}

void opencsd_close(struct opencsd *opencsd)
{
	if (!opencsd->tree)
		return;
	pthread_mutex_lock(&lists_lock);
	opencsd->destroy(TAKE(opencsd->tree));
	pthread_mutex_unlock(&lists_lock);
}
