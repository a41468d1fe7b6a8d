#include "output/mem/mem_dump.h"

#include <inttypes.h>

#include "output/labels.h"
#include "output/memory_text.h"
#include "output/text.h"

struct dump {
	const struct mem_dump_options *options;
	struct labels labels;
	struct buffer out;
};

static void dump_free(struct dump *dump)
{
	labels_free(&dump->labels);
	buffer_free(&dump->out);
}

static struct sonde_error *dump_access(void *context, const struct item *item)
{
	struct dump *dump = context;
	const struct mem_dump_options *options = dump->options;
	const struct function *function = item->leaf.function;
	const char *gap = options->separator ?: " ";
	struct sonde_access access = { sizeof access };
	struct buffer *out = &dump->out;

	if (!is_sample(item) || is_filtered_out(item) ||
	    (options->omits_unnamed && !function->symbol))
		return NULL;
	sonde_access_decode(&item->event->attr, &item->sample, &access);
	if (options->only && access.operation != options->only)
		return NULL;
	put_format(out, "%d%s%d%s0x%" PRIx64 "%s0x%" PRIx64 "%s", item->sample.pid, gap,
		   item->sample.tid, gap, item->sample.ip, gap, access.address, gap);
	if (options->has_physical)
		put_format(out, "0x%016" PRIx64 "%s", access.physical_address, gap);
	if (options->has_page_size) {
		put_page_size(out, access.page_size);
		put_text(out, gap);
	}
	put_format(out, "%" PRIu64 "%s0x%" PRIx64 "%s%s:%s\n", access.latency, gap,
		   access.data_source, gap, label_of_module(&dump->labels, item->leaf.module).text,
		   function->symbol ? label_of_function(&dump->labels, function).text : "???");
	return print_if_long(out);
}

struct sonde_error *print_mem_dump(struct replay *replay, const struct mem_dump_options *options)
{
	CLEANUP(dump_free)
	struct dump dump = { options, { LABELS_FULL, .keeps_mangled = options->keeps_mangled } };

	put_format(&dump.out, "# PID, TID, IP, ADDR, %s%sLOCAL WEIGHT, DSRC, SYMBOL\n",
		   options->has_physical ? "PHYS ADDR, " : "",
		   options->has_page_size ? "DATA PAGE SIZE, " : "");
	replay->pipeline->wants = WANT_NAMES;
	TRY(replay_run(replay, dump_access, &dump));
	TRY(labels_check(&dump.labels));
	return print_buffer(&dump.out);
}
