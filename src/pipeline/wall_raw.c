#include "pipeline/wall_raw.h"

bool take_raw_wait(const struct catalog_event *event, struct sonde_sample *sample)
{
	if (event->attr.config != PERF_COUNT_SW_BPF_OUTPUT || wall_state_of(event) != WALL_BLOCKED)
		return false;

	struct cursor raw = cursor_over(sample->raw.data, sample->raw.size);
	uint32_t pid = take_u32(&raw), tid = take_u32(&raw);
	uint64_t period = take_u64(&raw), length = take_u64(&raw);
	const void *chain = take_array(&raw, length, sizeof(uint64_t));
	uint64_t cgroup = take_u64(&raw);

	if (raw.overrun)
		return false;

	struct cursor frames = cursor_over(chain, length * sizeof(uint64_t));

	take_u64(&frames); /* says that they are the user's */
	sample->ip = take_u64(&frames);
	sample->pid = (pid_t)pid;
	sample->tid = (pid_t)tid;
	sample->period = period;
	sample->chain = chain;
	sample->chain_length = length;
	sample->cgroup = cgroup;
	return true;
}
