/* Frames as `script` prints them. Each site is formatted once, and from then on copied. */
#pragma once

#include "output/labels.h"
#include "output/script/script.h"

#define FRAME_FIELDS (FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO) | FIELD(DSOFF) | FIELD(SRCLINE))

enum {
	ADDRESS_WIDTH = 16,
};

struct site_text;

/* One way to print frames. All zeroes, but for the first four members. */
struct frame_style {
	struct labels *labels;
	const struct script_options *options;
	field_set fields;
	bool is_stacked; /* a line for each frame and inlined function, or else just the leaf */

	VEC(struct site_text) by_site;
	struct buffer text;
};

void put_frames(struct buffer *out, struct frame_style *style, const struct item *item,
		const struct frame *frames, size_t count);
void frame_style_free(struct frame_style *style);

/* The function, and with `with_offset` the place in it. */
void put_frame_symbol(struct buffer *out, struct labels *labels, const struct frame *frame,
		      bool with_offset);

void put_module_name(struct buffer *out, struct labels *labels, const struct module *module,
		     pid_t pid);

/* On a line of its own. */
void put_source_line(struct buffer *out, const struct frame_style *style, const struct frame *frame,
		     const struct scope *scope);

/* As in " (/usr/bin/ls+0x47c0)", if `fields` call for it. */
void put_frame_module(struct buffer *out, struct labels *labels, const struct frame *frame,
		      field_set fields, pid_t pid);

static inline bool has_symbol_offset(const struct frame *frame)
{
	return has_bounds(frame->function);
}

static inline uint64_t symbol_offset(const struct frame *frame)
{
	return frame->offset - frame->function->start;
}

/* How many of the frame's scopes are to be shown as inlined functions. */
static inline size_t inlines_shown(const struct frame_style *style, const struct frame *frame)
{
	return style->is_stacked && !style->options->hides_inlines ? frame->site->scope_count - 1
								   : 0;
}
