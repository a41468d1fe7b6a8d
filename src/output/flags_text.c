#include "output/flags_text.h"

#include "coresight/flow.h"
#include "output/text.h"

enum {
	NAME_WIDTH = 19, /* before the mark of a transaction */
	COLUMN_WIDTH = 24,
};

/* What has no name is spelled with a letter for each flag. */
static const char *kind_of(unsigned flags)
{
	if (flags & IS_SYSCALL)
		return flags & IS_CALL ? "syscall" : "sysret";
	if (flags & IS_INTERRUPT)
		return flags & IS_RETURN ? "iret" : flags & IS_ASYNC ? "hw int" : "int";
	if (flags & IS_ASYNC)
		return "async";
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
	if (flags & (IS_TRACE_BEGIN | IS_TRACE_END))
		put_text(out, flags & IS_TRACE_BEGIN ? "tr strt " : "tr end  ");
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

void json_flags(struct json *json, unsigned flags)
{
	static const struct {
		unsigned flag;
		const char *key;
	} marks[] = {
		{ IS_TRACE_BEGIN, "trace_begin" },	 { IS_TRACE_END, "trace_end" },
		{ IS_MISPREDICTED, "mispredicted" },	 { IS_NOT_TAKEN, "not_taken" },
		{ IS_IN_TRANSACTION, "in_transaction" },
	};

	if (*kind_of(flags))
		json_text(json, "flags", kind_of(flags));
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (flags & marks[i].flag)
			json_bool(json, marks[i].key, true);
}
