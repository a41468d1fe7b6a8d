#include "output/amounts.h"

#include "output/text.h"

void put_seconds(struct buffer *out, uint64_t ns)
{
	put_format(out, "%.3f s", (double)ns / NS_PER_S);
}

void put_sample_count(struct buffer *out, uint64_t samples)
{
	put_count(out, samples);
	put_text(out, samples == 1 ? " sample" : " samples");
}

void put_amount(struct buffer *out, const struct catalog_event *event, struct weight weight)
{
	enum wall_state state = wall_state_of(event);

	put_sample_count(out, weight.samples);
	put_text(out, ", for ");
	if (!state) {
		put_count(out, weight.period);
		put_text(out, " events");
		return;
	}
	put_seconds(out, weight.period);
	put_format(out, " of %s time",
		   is_wall_clock(event)	   ? "running and waiting"
		   : state == WALL_RUNNING ? "CPU"
					   : state_name(state));
}

void put_split(struct buffer *out, const struct wall_split *split)
{
	for (enum wall_state state = WALL_RUNNING; state < WALL_STATES; state++) {
		put_text(out, state == WALL_RUNNING ? "" : ", ");
		put_seconds(out, split->in[state]);
		put_format(out, " %s (%.1f%%)", state_name(state),
			   percent(split->in[state], split_sum(split)));
	}
}

void json_split(struct json *json, const char *key, const struct wall_split *split)
{
	json_open(json, key, '{');
	for (enum wall_state state = WALL_RUNNING; state < WALL_STATES; state++)
		json_number(json, state_name(state), to_microseconds(split->in[state]));
	json_close(json, '}');
}
