/* The keys of who took a sample, where and when. */
#include "analysis/wall_clock.h"
#include "output/report/report_kinds.h"
#include "output/text.h"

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
	if (!keys->last_comm || !equal(keys->last_comm, item->comm))
		keys->last_comm = keys_keep(keys, item->comm);
	return (struct cell){ .text = keys->last_comm };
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
		keys_remember_comm(keys, item->sample.pid, item->comm);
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

	return (struct cell){ id, keys_keep(keys, id ? past_cgroup(&keys->past, id) : "N/A") };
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

static struct cell parent_of(struct keys *keys, const struct item *item)
{
	for (size_t i = 0; i < item->depth && has_stacks(&item->event->attr); i++) {
		const struct frame *frame =
			&item->frames[keys->callers_first ? item->depth - 1 - i : i];

		if (keys_match(keys, &keys->parents, frame->site->function))
			return (struct cell){ .text = keys_function_name(keys,
									 frame->site->function) };
	}
	return (struct cell){ true, "[other]" };
}

static struct cell state_of(struct keys *keys, const struct item *item)
{
	enum wall_state state = is_wall_clock(item->event) && item->depth
					? state_at(item->frames->site->function)
					: wall_state_of(item->event);

	(void)keys;
	return (struct cell){ state ?: WALL_RUNNING, state_name(state) };
}

const struct column_kind sample_kinds[] = {
	{ "pid", "    Pid:Command", .of_sample = thread_of, .put = put_task, .needs = NEEDS_COMMS,
	  .is_padded = true },
	{ "tgid", "   Tgid:Command", .of_sample = process_of, .put = put_task, .needs = NEEDS_COMMS,
	  .is_padded = true },
	{ "comm", "Command", .of_sample = comm_of, .is_padded = true },
	{ "parent", "Parent symbol", .of_sample = parent_of, .wants = WANT_STACKS,
	  .is_padded = true },
	{ "cpu", "CPU", .of_sample = cpu_of, .put = put_small_id, .is_uncounted = true },
	{ "socket", "Socket", .of_sample = socket_of, .put = put_socket },
	{ "trace", "Trace output", .of_sample = trace_of, .needs = NEEDS_PAST | NEEDS_FORMATS },
	{ "cgroup", "Cgroup", .of_sample = cgroup_of, .needs = NEEDS_PAST },
	{ "time", "Time", 12, .of_sample = time_of, .put = put_time },
	{ "tid", "    Tid:Command", .of_sample = thread_of, .put = put_task, .needs = NEEDS_COMMS,
	  .is_padded = true },
	{ "state", "State", .of_sample = state_of, .is_padded = true },
	{ NULL },
};
