/* A comparison on one screen, as JSON, or as folded stacks with two counts. */
#pragma once

#include "analysis/diff/diff_noise.h"
#include "output/text.h"
#include "pipeline/replay/replay.h"

struct comparison {
	const struct replay *replays[SIDES];
	struct diff_source sources[SIDES];
	struct diff_rules rules;
	struct diff diff;
	struct diff_outcome outcome;
};

MUST_CHECK struct sonde_error *
put_diff_text(struct buffer *out, const struct comparison *comparison, struct screen screen);
MUST_CHECK struct sonde_error *put_diff_json(struct buffer *out,
					     const struct comparison *comparison);
MUST_CHECK struct sonde_error *put_diff_folded(struct buffer *out, const struct diff *diff);

/* Lines of the text, which the page has too. */
void put_whole_change(struct buffer *out, const struct comparison *comparison);
void put_verdict(struct buffer *out, const struct comparison *comparison);

typedef VEC(const struct diff_function *) diff_ranking;

/* Real changes first, and larger ones first; of totals, or else of the functions' own costs. */
MUST_CHECK struct sonde_error *rank_changes(const struct diff *diff, bool of_totals,
					    diff_ranking *ranking);

/* Whether a growth of the size that matters could hide in every function. */
bool is_too_short(const struct comparison *comparison);
