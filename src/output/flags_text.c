#include "output/flags_text.h"

#include "output/text.h"
#include "pipeline/item.h"

enum {
	NAME_WIDTH = 19, /* before the mark of a transaction */
	COLUMN_WIDTH = 24,
};

/* What has no name is spelled with a letter for each flag. */
static const char *kind_of(unsigned flags)
{
	if (flags & IS_CALL)
		return flags & IS_CONDITIONAL ? "bco" : "call";
	if (flags & IS_RETURN)
		return flags & IS_CONDITIONAL ? "bro" : "return";
	if (flags & IS_BRANCH)
		return flags & IS_CONDITIONAL ? "jcc" : "jmp";
	return "";
}

void put_flags_column(struct buffer *out, unsigned flags)
{
	size_t start = out->size;

	put_text(out, "  ");
	put_text(out, kind_of(flags));
	if (flags & IS_MISPREDICTED)
		put_text(out, flags & IS_NOT_TAKEN ? "/miss,not_taken/" : "/miss/");
	else if (flags & IS_NOT_TAKEN)
		put_text(out, "/not_taken/");
	if (flags & IS_IN_TRANSACTION) {
		append_padding(out, start, 2 + NAME_WIDTH);
		put_text(out, "(x)");
	}
	append_padding(out, start, COLUMN_WIDTH - 1);
	put_char(out, ' ');
}
