#include "output/site_text.h"

#include "output/text.h"

const char *site_name(struct buffer *cell, struct labels *labels, const struct site *site)
{
	uint64_t offset = site->offset;

	cell->size = 0;
	if (site->function->symbol) {
		put_label(cell, label_of_function(labels, site->function));
		offset -= site->function->start;
	} else if (site->module->kind != MODULE_UNMAPPED && site->module->kind != MODULE_KERNEL) {
		put_printable(cell, site->module->name);
	}
	if (offset || !cell->size) {
		put_text(cell, cell->size ? "+" : "");
		put_address(cell, offset);
	}
	return buffer_text(cell);
}

void put_file_line(struct buffer *out, const char *file, uint32_t line, bool has_folders)
{
	put_printable(out, has_folders ? file : basename(file));
	put_char(out, ':');
	put_decimal(out, line, 0, ' ');
}

const char *site_line(struct buffer *cell, const struct site *site, bool has_folders)
{
	const struct scope *scope = &site->scopes[0];

	if (!scope->file)
		return NULL;
	cell->size = 0;
	put_file_line(cell, scope->file, scope->line, has_folders);
	return buffer_text(cell);
}

void put_summary_column(struct buffer *out, const char *text, size_t width, bool is_last)
{
	put_text(out, "  ");
	put_at_most(out, text, width);
	if (!is_last)
		put_repeated(out, ' ', width - MIN(width, text_width(text)));
}
