/* The lines that say how far a profile can be trusted: each fault with its cause and its cure. */
#pragma once

#include "output/json.h"
#include "pipeline/pipeline.h"

/* `damage` says why the recording is not whole, or is NULL. */
void put_trust(struct buffer *out, const struct pipeline *pipeline, const char *damage,
	       size_t width);
void json_trust(struct json *json, const struct pipeline *pipeline, const char *damage);
