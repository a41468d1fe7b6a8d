/* How much an event's samples stand for, in words and as JSON. */
#pragma once

#include "analysis/trie.h"
#include "analysis/wall_clock.h"
#include "output/json.h"

/* Such as "12 samples, for 0.012 s of CPU time". */
void put_amount(struct buffer *out, const struct catalog_event *event, struct weight weight);
void put_seconds(struct buffer *out, uint64_t ns);
void put_sample_count(struct buffer *out, uint64_t samples);

/* Such as "0.250 s running (25.0%), 0.750 s blocked (75.0%), 0.000 s preempted (0.0%)". */
void put_split(struct buffer *out, const struct wall_split *split);

/* An object with the microseconds of each state. */
void json_split(struct json *json, const char *key, const struct wall_split *split);
