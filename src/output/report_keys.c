#include "output/report_keys.h"

#include <strings.h>

#include "output/text.h"

const char *keys_keep_text(struct keys *keys)
{
	const char *text = buffer_text(&keys->text);
	uint32_t number;
	struct sonde_error *error = intern(&keys->texts, text, strlen(text), &number);

	keys->text.size = 0;
	if (!error)
		return interned_at(&keys->texts, number);
	sonde_error_free(error);
	keys->failed = true;
	return "";
}

static const char *keep(struct keys *keys, const char *name)
{
	put_printable(&keys->text, name);
	return keys_keep_text(keys);
}

static void remember_comm(struct keys *keys, pid_t tid, const char *name)
{
	struct table_slot *slot = table_insert(&keys->comms, (uint32_t)tid);

	if (!slot)
		keys->failed = true;
	else if (!slot->pointer || !equal(slot->pointer, name))
		slot->pointer = (char *)keep(keys, name);
}

struct sonde_error *keys_prepare(struct keys *keys)
{
	struct cursor formats =
		feature_body(reader_features(keys->replay->reader), FEATURE_TRACING_DATA);

	keys->formats.context = (struct trace_context){ .find_function = past_kernel_function,
							.finder = &keys->past };
	if (keys->needs & NEEDS_FORMATS && cursor_left(&formats))
		TRY(trace_formats_read(&keys->formats, formats));
	return keys->needs & NEEDS_PAST ? past_init(&keys->past, keys->replay) : NULL;
}

struct sonde_error *keys_follow(struct keys *keys, const struct item *item)
{
	if (keys->needs & NEEDS_COMMS)
		remember_comm(keys, item->sample.tid, item->comm);
	return keys->needs & NEEDS_PAST && !is_sample(item) ? past_follow(&keys->past, item) : NULL;
}

struct sonde_error *keys_check(const struct keys *keys)
{
	TRY_ALLOC(!keys->failed);
	return buffer_check(&keys->text) ?: labels_check(&keys->full) ?: labels_check(&keys->brief);
}

void keys_free(struct keys *keys)
{
	labels_free(&keys->full);
	labels_free(&keys->brief);
	interner_free(&keys->texts);
	buffer_free(&keys->text);
	table_free(&keys->comms);
	trace_formats_free(&keys->formats);
	past_free(&keys->past);
	table_free(&keys->parents);
}

const char *keys_function_name(struct keys *keys, const struct function *function)
{
	if (!function->symbol && function == function->module->unknown)
		return NULL;
	return label_of_function(&keys->full, function).text;
}

static void put_file(struct keys *keys, const char *file)
{
	put_printable(&keys->text, keys->has_full_paths ? file : basename(file));
}

bool keys_put_line(struct keys *keys, const struct scope *scope)
{
	if (!scope->file)
		return false;
	put_file(keys, scope->file);
	put_char(&keys->text, ':');
	put_decimal(&keys->text, scope->line, 0, ' ');
	return true;
}

static uint64_t self_period(const struct row_cost *cost)
{
	return cost->self.period;
}

static uint64_t self_samples(const struct row_cost *cost)
{
	return cost->self.samples;
}

static uint64_t children_period(const struct row_cost *cost)
{
	return cost->children;
}

static uint64_t kernel_period(const struct row_cost *cost)
{
	return cost->in_kernel;
}

static uint64_t user_period(const struct row_cost *cost)
{
	return cost->self.period - cost->in_kernel;
}

/* The rank of an id leaves room for -1, which stands for none. */
static struct cell cell_of_id(int32_t id)
{
	return (struct cell){ (uint64_t)((int64_t)id - INT32_MIN), "" };
}

static int id_of(const struct cell *cell)
{
	return (int)((int64_t)cell->rank + INT32_MIN);
}

static void put_small_id(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	(void)keys;
	put_format(out, "%.3d", id_of(cell));
}

static struct cell comm_of(struct keys *keys, const struct item *item)
{
	return (struct cell){ .text = keep(keys, item->comm) };
}

static struct cell thread_of(struct keys *keys, const struct item *item)
{
	(void)keys;
	return cell_of_id(item->sample.tid);
}

/* Its first thread may never be heard of; any other then lends its name. */
static struct cell process_of(struct keys *keys, const struct item *item)
{
	if (!table_find(&keys->comms, (uint32_t)item->sample.pid))
		remember_comm(keys, item->sample.pid, item->comm);
	return cell_of_id(item->sample.pid);
}

static void put_task(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	put_format(out, "%7d:", id_of(cell));
	put_text(out, table_pointer(&keys->comms, (uint32_t)id_of(cell)) ?: "");
}

static struct cell cpu_of(struct keys *keys, const struct item *item)
{
	(void)keys;
	return cell_of_id(item->sample.cpu);
}

/* The topology has two lists of strings, and then a core and a socket for each CPU. */
static struct cell socket_of(struct keys *keys, const struct item *item)
{
	struct cursor topology = feature_body(reader_features(keys->replay->reader),
					      (enum feature)FEATURE_CPU_TOPOLOGY);

	for (int list = 0; list < 2; list++)
		for (uint32_t left = take_u32(&topology); left && !topology.overrun; left--)
			take_bytes(&topology, take_u32(&topology));
	take_array(&topology, 2 * (uint64_t)(uint32_t)item->sample.cpu + 1, sizeof(uint32_t));

	int32_t socket = (int32_t)take_u32(&topology);

	return cell_of_id(topology.overrun ? -1 : socket);
}

static void put_socket(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	(void)keys;
	put_format(out, "%6.3d", id_of(cell));
}

static struct cell time_of(struct keys *keys, const struct item *item)
{
	return (struct cell){ item->sample.time - item->sample.time % keys->time_quantum, "" };
}

static void put_time(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	uint64_t fraction = cell->rank % NS_PER_S;

	put_decimal(out, cell->rank / NS_PER_S, 0, ' ');
	put_char(out, '.');
	if (keys->in_nanoseconds)
		put_decimal(out, fraction, 9, '0');
	else
		put_decimal(out, fraction / 1000, 6, '0');
}

static struct cell cgroup_of(struct keys *keys, const struct item *item)
{
	uint64_t id = item->sample.cgroup;

	return (struct cell){ id, keep(keys, id ? past_cgroup(&keys->past, id) : "N/A") };
}

static struct cell trace_of(struct keys *keys, const struct item *item)
{
	const struct perf_event_attr *attr = &item->event->attr;
	const struct trace_format *format = trace_format_of(&keys->formats, attr->config);

	if (attr->type != PERF_TYPE_TRACEPOINT || !format || !item->sample.raw.size)
		return (struct cell){ .text = "N/A" };
	put_trace(&keys->text, format,
		  &(struct trace_record){ &keys->formats.context, item->sample.raw });
	return (struct cell){ .text = keys_keep_text(keys) };
}

static bool is_parent(struct keys *keys, const struct function *function)
{
	struct table_slot *known = table_insert(&keys->parents, function->index);

	keys->failed |= !known;
	if (!known || !function->symbol)
		return false;
	if (!known->number)
		known->number = regexec(keys->parent_pattern, keys_function_name(keys, function), 0,
					NULL, 0)
					? 2
					: 1;
	return known->number == 1;
}

static struct cell parent_of(struct keys *keys, const struct item *item)
{
	for (size_t i = 0; i < item->depth && has_stacks(&item->event->attr); i++) {
		const struct frame *frame =
			&item->frames[keys->callers_first ? item->depth - 1 - i : i];

		if (is_parent(keys, frame->site->function))
			return (struct cell){ .text = keys_function_name(keys,
									 frame->site->function) };
	}
	return (struct cell){ true, "[other]" };
}

static struct cell module_of(struct keys *keys, const struct code *code)
{
	const struct module *module = code->site->module;
	const char *name = label_of_module(&keys->brief, module).text;

	return (struct cell){ module->kind == MODULE_UNMAPPED, keep(keys, name) };
}

/* Sites in the kernel's modules have addresses for offsets. */
static uint64_t offset_in_module(const struct keys *keys, const struct site *site)
{
	const struct kernel_part *part =
		kernel_part_of(&keys->replay->pipeline->machine.kernel, site->module);

	return site->offset - (part ? part->start : 0);
}

/* As in perf, an inlined function has a row for each function that it was inlined into. */
static struct cell function_of(struct keys *keys, const struct code *code)
{
	const char *name = keys_function_name(keys, code->scope.function);

	if (!name)
		return (struct cell){ true, "", offset_in_module(keys, code->site),
				      code->site->function };
	return (struct cell){ false, name, code->scope.function->is_inlined, code->site->function };
}

static void put_function(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	(void)keys;
	put_text(out, cell->function->module->kind == MODULE_KERNEL ? "[k] " : "[.] ");
	put_text(out, cell->text);
	if (!cell->rank)
		return;
	put_text(out, cell->detail ? "0x" : "");

	size_t start = out->size;

	put_hex(out, cell->detail, 0);
	insert_padding(out, start, 16, '0');
}

static struct cell offset_of(struct keys *keys, const struct code *code)
{
	struct cell cell = function_of(keys, code);

	if (!cell.rank)
		cell.detail |= (code->site->offset - code->site->function->start) << 1;
	return cell;
}

static void put_offset(struct buffer *out, const struct keys *keys, const struct cell *cell)
{
	put_function(out, keys, cell);
	if (cell->rank)
		return;
	put_text(out, "+0x");
	put_hex(out, cell->detail >> 1, 0);
}

static void put_instead_of_line(struct keys *keys, const struct site *site)
{
	if (site->function->symbol) {
		put_text(&keys->text, keys_function_name(keys, site->function));
		put_char(&keys->text, '+');
		put_decimal(&keys->text, site->offset - site->function->start, 0, ' ');
	} else if (site->module->kind != MODULE_UNMAPPED) {
		put_label(&keys->text, label_of_module(&keys->brief, site->module));
		put_char(&keys->text, '[');
		put_hex(&keys->text, site->offset, 0);
		put_char(&keys->text, ']');
	} else {
		put_text(&keys->text, "??:0");
	}
}

static struct cell line_of(struct keys *keys, const struct code *code)
{
	if (!keys_put_line(keys, &code->scope))
		put_instead_of_line(keys, code->site);
	return (struct cell){ .text = keys_keep_text(keys) };
}

static struct cell file_of(struct keys *keys, const struct code *code)
{
	put_file(keys, code->scope.file ?: "");
	return (struct cell){ .text = keys_keep_text(keys) };
}

/* In perf's order, which settles what an abbreviation means. */
static const struct column_kind kinds[] = {
	{ "pid", "    Pid:Command", .of_sample = thread_of, .put = put_task, .needs = NEEDS_COMMS,
	  .is_padded = true },
	{ "tgid", "   Tgid:Command", .of_sample = process_of, .put = put_task, .needs = NEEDS_COMMS,
	  .is_padded = true },
	{ "comm", "Command", .of_sample = comm_of, .is_padded = true },
	{ "dso", "Shared Object", .of_code = module_of, .is_padded = true },
	{ "symbol", "Symbol", .of_code = function_of, .put = put_function, .marks_inlined = true },
	{ "parent", "Parent symbol", .of_sample = parent_of, .wants = WANT_STACKS,
	  .is_padded = true },
	{ "cpu", "CPU", .of_sample = cpu_of, .put = put_small_id, .is_uncounted = true },
	{ "socket", "Socket", .of_sample = socket_of, .put = put_socket },
	{ "srcline", "Source:Line", .of_code = line_of, .wants = WANT_LINES },
	{ "srcfile", "Source File", .of_code = file_of, .wants = WANT_LINES },
	{ "trace", "Trace output", .of_sample = trace_of, .needs = NEEDS_PAST | NEEDS_FORMATS },
	{ "cgroup", "Cgroup", .of_sample = cgroup_of, .needs = NEEDS_PAST },
	{ "time", "Time", 12, .of_sample = time_of, .put = put_time },
	{ "symoff", "Symbol Offset", .of_code = offset_of, .put = put_offset, .is_uncounted = true,
	  .marks_inlined = true },
	{ "tid", "    Tid:Command", .of_sample = thread_of, .put = put_task, .needs = NEEDS_COMMS,
	  .is_padded = true },
	{ "overhead", "Overhead", 8, self_period, .is_share = true },
	{ "overhead_sys", "sys", 8, kernel_period, .is_share = true },
	{ "overhead_us", "usr", 8, user_period, .is_share = true },
	{ "overhead_children", "Children", 8, children_period, .is_share = true },
	{ "sample", "Samples", 12, self_samples },
	{ "period", "Period", 12, self_period },
};

struct sonde_error *column_kind_find(const char *name, const struct column_kind **kind)
{
	AUTO_BUFFER struct buffer names = { 0 };

	for (*kind = kinds; *kind < kinds + ARRAY_SIZE(kinds); ++*kind)
		if (strncasecmp((*kind)->name, name, strlen(name)) == 0)
			return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		put_format(&names, " %s", kinds[i].name);
	return error_new(EINVAL, "the key '%s' is not supported; these are:%s", name,
			 buffer_text(&names));
}
