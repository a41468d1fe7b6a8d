#include "record/stored_chain.h"

#include <sys/mman.h>

struct sonde_error *stored_chain_set(stored_chain *chain, const struct item *item)
{
	size_t others =
		item->record->size - item->sample.stack_room - 8 * item->sample.chain_length;
	size_t most = (RECORD_MAX_SIZE - others) / 8;
	uint64_t context = 0;

	chain->count = 0;
	TRY_ALLOC(vec_reserve(chain, 2 * item->depth));
	for (size_t i = 0; i < item->depth; i++) {
		const struct frame *frame = &item->frames[i];
		bool in_kernel = frame->module->kind == MODULE_KERNEL;
		uint64_t marker = in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
		/* perf never subtracts, and so names the wrong caller of a noreturn call. */
		uint64_t address = frame->address - (frame->is_return && !in_kernel);

		if (marker != context)
			chain->items[chain->count++] = context = marker;
		if (address < PERF_CONTEXT_MAX) /* a wild jump must not pass for a marker */
			chain->items[chain->count++] = address;
	}
	if (chain->count > most) { /* a record's size has only 16 bits */
		chain->count = most;
		chain->items[most - 1] = 0;
	}
	return NULL;
}

struct mmap_record cut_mapping(int32_t pid, int32_t tid)
{
	return (struct mmap_record){
		.pid = pid,
		.tid = tid,
		.length = 1,
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
		.path = CUT_PATH,
	};
}
