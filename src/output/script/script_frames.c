#include "output/script/script_frames.h"

#include "output/site_text.h"
#include "output/text.h"

/* A stretch of the style's text. Its size is 0 until the site is first printed. */
struct site_text {
	uint64_t address; /* that it was last printed with */
	size_t start, size;
};

static void put_offset(struct buffer *out, uint64_t offset)
{
	put_char(out, '+');
	put_address(out, offset);
}

void put_frame_symbol(struct buffer *out, struct labels *labels, const struct frame *frame,
		      bool with_offset)
{
	put_label(out, label_of_function(labels, frame->function));
	if (with_offset && has_symbol_offset(frame))
		put_offset(out, symbol_offset(frame));
}

/* Tools know code made at run time by perf's name for it, which has the process's id. */
static bool is_named_by_process(const struct module *module)
{
	return module->kind == MODULE_ANONYMOUS && equal(module->path, ANONYMOUS_PATH);
}

static bool has_own_offsets(const struct module *module)
{
	return module->kind != MODULE_KERNEL && module->kind != MODULE_UNMAPPED &&
	       module->kind != MODULE_CUT;
}

void put_module_name(struct buffer *out, struct labels *labels, const struct module *module,
		     pid_t pid)
{
	if (is_named_by_process(module)) {
		put_text(out, "/tmp/perf-");
		put_decimal(out, (uint32_t)pid, 0, ' ');
		put_text(out, ".map");
	} else {
		put_label(out, label_of_module(labels, module));
	}
}

void put_frame_module(struct buffer *out, struct labels *labels, const struct frame *frame,
		      field_set fields, pid_t pid)
{
	if (!(fields & FIELD(DSO)))
		return;
	put_text(out, " (");
	put_module_name(out, labels, frame->module, pid);
	if (fields & FIELD(DSOFF) && has_own_offsets(frame->module))
		put_offset(out, frame->module->kind == MODULE_ANONYMOUS ? frame->address
									: frame->offset);
	put_char(out, ')');
}

void put_source_line(struct buffer *out, const struct frame_style *style, const struct frame *frame,
		     const struct scope *scope)
{
	if (frame->module->kind == MODULE_UNMAPPED || frame->module->kind == MODULE_CUT)
		return;
	put_text(out, "\n  ");
	if (scope->file) {
		put_file_line(out, scope->file, scope->line, style->options->has_full_paths);
	} else {
		put_printable(out, frame->module->name);
		put_char(out, '[');
		put_hex(out, frame->offset, 0);
		put_char(out, ']');
	}
}

/* An inlined function has the address and the offset of the one that it was inlined into. */
static void format_scope(struct buffer *out, const struct frame_style *style,
			 const struct frame *frame, size_t level, pid_t pid)
{
	const struct scope *scope = &frame->site->scopes[level];
	bool is_inlined = level < inlines_shown(style, frame);

	put_char(out, style->is_stacked ? '\t' : ' ');
	put_hex(out, frame->address, ADDRESS_WIDTH);
	if (style->fields & FIELD(SYM)) {
		put_char(out, ' ');
		put_label(out, label_of_function(style->labels,
						 is_inlined ? scope->function : frame->function));
		if (style->fields & FIELD(SYMOFF) && has_symbol_offset(frame))
			put_offset(out, symbol_offset(frame));
	}
	if (!is_inlined)
		put_frame_module(out, style->labels, frame, style->fields, pid);
	if (style->fields & FIELD(SRCLINE))
		put_source_line(out, style, frame, scope);
	put_text(out, is_inlined ? " (inlined)" : "");
	put_text(out, style->is_stacked ? "\n" : "");
}

/* perf shows a caller one byte early if it has unwound it, but not if the kernel has. */
static bool is_shown_early(const struct item *item, const struct frame *frame)
{
	return frame->is_return && item->sample.user_registers.abi &&
	       item->event->attr.sample_type & PERF_SAMPLE_STACK_USER &&
	       frame->module->kind != MODULE_KERNEL;
}

static void format_frame(struct buffer *out, const struct frame_style *style,
			 const struct item *item, const struct frame *frame)
{
	struct frame shown = *frame;

	shown.address -= is_shown_early(item, frame);
	shown.offset -= is_shown_early(item, frame);
	for (size_t level = 0; level <= inlines_shown(style, frame); level++)
		format_scope(out, style, &shown, level, item->sample.pid);
}

/* Another process may have the same site at another address. Names hold no tabs. */
static void change_address(struct frame_style *style, const struct site_text *known,
			   uint64_t address)
{
	size_t used = style->text.size;

	put_hex(&style->text, address, ADDRESS_WIDTH);
	style->text.size = used;

	char *line = style->text.data + known->start, *end = line + known->size;

	for (; line; line = memchr(line + 1, '\t', (size_t)(end - line - 1)))
		memcpy(line + 1, style->text.data + used, ADDRESS_WIDTH);
}

/* NULL if the frame's text cannot be kept. */
static const struct site_text *learn(struct frame_style *style, const struct item *item,
				     const struct frame *frame)
{
	size_t index = frame->site->index;

	if (is_named_by_process(frame->module) || style->text.failed ||
	    (frame->module->kind == MODULE_ANONYMOUS && style->fields & FIELD(DSOFF)))
		return NULL;
	while (style->by_site.count <= index && vec_push(&style->by_site, (struct site_text){ 0 }))
		continue;
	if (!style->by_site.items || style->by_site.count <= index)
		return NULL;

	struct site_text *known = &style->by_site.items[index];

	if (known->size) {
		change_address(style, known, frame->address - is_shown_early(item, frame));
	} else {
		known->start = style->text.size;
		format_frame(&style->text, style, item, frame);
		known->size = style->text.failed ? 0 : style->text.size - known->start;
	}
	known->address = frame->address;
	return style->text.failed ? NULL : known;
}

void put_frames(struct buffer *out, struct frame_style *style, const struct item *item,
		const struct frame *frames, size_t count)
{
	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		size_t index = frame->site->index;
		const struct site_text *known =
			index < style->by_site.count ? &style->by_site.items[index] : NULL;

		if (!known || !known->size || known->address != frame->address)
			known = learn(style, item, frame);
		if (known)
			put_bytes(out, style->text.data + known->start, known->size);
		else
			format_frame(out, style, item, frame);
	}
}

void frame_style_free(struct frame_style *style)
{
	vec_free(&style->by_site);
	buffer_free(&style->text);
}
