#include "output/trust_waits.h"

#include "output/amounts.h"
#include "output/text.h"

#define NOTABLE_PERCENT 0.5

static uint64_t waiting_in(const uint64_t times[WALL_STATES])
{
	return times[WALL_BLOCKED] + times[WALL_PREEMPTED];
}

void describe_waits(struct buffer *lines, const struct quality *quality)
{
	const struct wall_quality *wall = &quality->wall;
	uint64_t whole = wall->time[WALL_RUNNING] + waiting_in(wall->time) + wall->lost;
	bool is_denied = quality->kernel_denied;
	const struct {
		uint64_t time;
		const char *what;
	} doubts[] = {
		{ wall->lost,
		  "is missing, as the recorder was held up until a ring of switches was full" },
		{ wall->without_stack[WALL_RUNNING],
		  is_denied ? "is running time without a stack: it fell in the kernel or between "
			      "samples"
			    : "is running time without a stack, as it fell between samples: raise "
			      "-F" },
		{ waiting_in(wall->without_stack),
		  is_denied ? "is waiting without a stack; for more: sudo sysctl "
			      "kernel.perf_event_paranoid=1"
			    : "is waiting without a stack, though its length is known" },
		{ waiting_in(wall->estimated),
		  "is of short waits, whose stacks are estimated from those of like length" },
		{ waiting_in(wall->cut), "is waiting whose stack is cut" },
	};

	put_seconds(lines, wall->time[WALL_BLOCKED]);
	put_text(lines, " blocked and ");
	put_seconds(lines, wall->time[WALL_PREEMPTED]);
	put_string(lines, " preempted");
	for (size_t i = 0; i < ARRAY_SIZE(doubts); i++) {
		if (percent(doubts[i].time, whole) < NOTABLE_PERCENT)
			continue;
		put_seconds(lines, doubts[i].time);
		put_format(lines, " (%.1f%%) ", percent(doubts[i].time, whole));
		put_string(lines, doubts[i].what);
	}
}

static void json_times(struct json *json, const char *key, const uint64_t times[WALL_STATES])
{
	struct wall_split split;

	memcpy(split.in, times, sizeof split.in);
	json_split(json, key, &split);
}

void json_waits(struct json *json, const struct wall_quality *wall)
{
	json_open(json, "wall_us", '{');
	json_times(json, "time", wall->time);
	json_times(json, "without_stack", wall->without_stack);
	json_times(json, "estimated", wall->estimated);
	json_times(json, "cut", wall->cut);
	json_number(json, "lost", to_microseconds(wall->lost));
	json_close(json, '}');
}
