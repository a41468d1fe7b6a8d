/* The families of keys, and what they share. */
#pragma once

#include "output/report/report_keys.h"

enum {
	ADDRESS_DIGITS = 16,
	ADDRESS_WIDTH = MARK_WIDTH + 2 + ADDRESS_DIGITS,
};

/* One without a name ends each. */
extern const struct column_kind code_kinds[], sample_kinds[], branch_kinds[], memory_kinds[];

const char *keys_keep(struct keys *keys, const char *name); /* made printable */
void keys_remember_comm(struct keys *keys, pid_t tid, const char *name);

struct cell cell_of_module(struct keys *keys, const struct module *module, pid_t pid);
struct cell cell_of_function(struct keys *keys, const struct row_code *code);
struct cell cell_of_line(struct keys *keys, const struct row_code *code);

void put_function_cell(struct buffer *out, const struct keys *keys, const struct cell *cell);
void put_long_address(struct buffer *out, uint64_t address);

static inline void put_mark(struct buffer *out, char mark)
{
	put_bytes(out, (char[]){ '[', mark, ']', ' ' }, MARK_WIDTH);
}
