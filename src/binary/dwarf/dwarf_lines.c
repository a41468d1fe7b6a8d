#include "binary/dwarf/dwarf_lines.h"

#include "base/buffer.h"

struct line_program {
	const struct dwarf_unit *unit;
	struct dwarf_encoding encoding;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
	struct cursor header, code;

	struct line_row row;
	size_t first_row;	    /* of the sequence that is being read */
	const uint8_t *instruction; /* that is being run */
	bool is_sequence_damaged;
};

static void report_at(const struct line_program *program, const uint8_t *place)
{
	const struct contents *section = &program->unit->file->sections.all[DEBUG_LINE].contents;

	report_damage(&section->label, (uint64_t)(place - section->bytes));
}

/* Nearly any bytes make a valid program, so most damage shows only in what the rows say. */
static void refuse_sequence(struct line_program *program)
{
	program->is_sequence_damaged = true;
	report_at(program, program->instruction);
}

/* A list of directories or files before DWARF 5, in which number 0 is left out. */
static struct sonde_error *read_old_paths(struct cursor *header, bool are_files, line_files *paths)
{
	TRY_ALLOC(vec_push(paths, (struct line_file){ 0 }));
	for (struct line_file path = { 0 }; *(path.name = take_string(header));) {
		if (are_files) {
			path.directory = take_uleb(header);
			take_uleb(header); /* its time */
			take_uleb(header); /* its size */
		}
		TRY_ALLOC(vec_push(paths, path));
	}
	return NULL;
}

static struct line_file take_path(struct line_program *program, struct cursor format, size_t fields)
{
	struct line_file path = { 0 };

	while (fields--) {
		uint64_t content = take_uleb(&format);
		struct dwarf_value value =
			take_dwarf_value(&program->header, take_uleb(&format), program->encoding);

		if (content == DW_LNCT_path)
			path.name = dwarf_string(program->unit, value);
		else if (content == DW_LNCT_directory_index)
			path.directory = value.number;
	}
	return path;
}

static struct sonde_error *read_paths(struct line_program *program, bool are_files,
				      line_files *paths)
{
	struct cursor *header = &program->header;

	if (program->encoding.version < 5)
		return read_old_paths(header, are_files, paths);

	size_t fields = take_u8(header);
	struct cursor format = *header;

	for (size_t i = 0; i < 2 * fields; i++)
		take_uleb(header);

	uint64_t count = take_uleb(header);

	header->overrun |= count > cursor_left(header);
	while (count-- && !header->overrun)
		TRY_ALLOC(vec_push(paths, take_path(program, format, fields)));
	return NULL;
}

/* Leaves program->header at the list of directories. */
static bool start_program(struct line_program *program, uint64_t offset)
{
	struct cursor rest = dwarf_bytes(&program->unit->file->sections, DEBUG_LINE, offset);
	struct dwarf_encoding *encoding = &program->encoding;
	struct cursor *code = &program->code, *header = &program->header;

	*code = take_cursor(&rest, take_initial_length(&rest, &encoding->offset_size));
	encoding->version = take_u16(code);
	if (encoding->version >= 5)
		take_bytes(code, 2); /* the sizes of an address and of a segment */
	*header = take_cursor(code, take_number(code, encoding->offset_size));
	program->instruction_size = take_u8(header);
	if (encoding->version >= 4)
		take_u8(header); /* operations in an instruction */
	take_u8(header);	 /* whether rows are statements */
	program->line_base = (int8_t)take_u8(header);
	program->line_range = take_u8(header);
	program->opcode_base = take_u8(header);
	program->operand_counts = take_bytes(header, program->opcode_base - UINT64_C(1));
	return !header->overrun && program->line_range && encoding->version >= 2 &&
	       encoding->version <= 5;
}

/* Of the rows at one address the last counts, and one that changes nothing is left out. */
static inline struct sonde_error *add_row(struct lines *lines, const struct line_program *program)
{
	if (lines->rows.count > program->first_row) {
		struct line_row *last = &lines->rows.items[lines->rows.count - 1];

		if (last->address == program->row.address)
			*last = program->row;
		if (last->line == program->row.line && last->file == program->row.file)
			return NULL;
	}
	TRY_ALLOC(vec_push(&lines->rows, program->row));
	return NULL;
}

static void start_sequence(const struct lines *lines, struct line_program *program)
{
	program->row = (struct line_row){ .file = 1, .line = 1 };
	program->first_row = lines->rows.count;
	program->is_sequence_damaged = false;
}

static struct sonde_error *end_sequence(struct lines *lines, struct line_program *program)
{
	uint64_t first = program->first_row, count = lines->rows.count - first;
	uint64_t code_end = program->unit->file->sections.code_end, end = program->row.address;

	if (count && lines->rows.count <= UINT32_MAX) {
		uint64_t start = lines->rows.items[first].address;

		if (is_kept_code(program->unit, start) && end > code_end)
			refuse_sequence(program);
		if (!program->is_sequence_damaged)
			TRY(spans_add(&lines->sequences, program->unit, start, end,
				      count << 32 | first));
	}
	start_sequence(lines, program);
	return NULL;
}

static struct sonde_error *run_extended(struct lines *lines, struct line_program *program)
{
	struct cursor operands = take_cursor(&program->code, take_uleb(&program->code));
	uint8_t opcode = take_u8(&operands);

	if (opcode == DW_LNE_set_address)
		program->row.address = take_number(&operands, cursor_left(&operands));
	/* Zeroes between sequences are padding. */
	if (opcode ? opcode > DW_LNE_set_discriminator && opcode < DW_LNE_lo_user
		   : lines->rows.count > program->first_row)
		refuse_sequence(program);
	return opcode == DW_LNE_end_sequence ? end_sequence(lines, program) : NULL;
}

static void advance(struct line_program *program, uint64_t instructions)
{
	program->row.address += instructions * program->instruction_size;
}

static struct sonde_error *run_opcode(struct lines *lines, struct line_program *program)
{
	struct cursor *code = &program->code;
	uint8_t opcode = take_u8(code);

	if (opcode >= program->opcode_base) {
		opcode -= program->opcode_base;
		advance(program, opcode / program->line_range);
		program->row.line += (uint32_t)(program->line_base + opcode % program->line_range);
		return add_row(lines, program);
	}
	switch (opcode) {
	case 0:
		return run_extended(lines, program);
	case DW_LNS_copy:
		return add_row(lines, program);
	case DW_LNS_advance_pc:
		advance(program, take_uleb(code));
		break;
	case DW_LNS_const_add_pc:
		advance(program, (uint8_t)(UINT8_MAX - program->opcode_base) / program->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		program->row.address += take_u16(code);
		break;
	case DW_LNS_advance_line:
		program->row.line += (uint32_t)take_sleb(code);
		break;
	case DW_LNS_set_file:
		program->row.file = (uint32_t)take_uleb(code);
		if (program->row.file >= lines->files.count)
			refuse_sequence(program);
		break;
	default:
		for (size_t i = 0; i < program->operand_counts[opcode - 1]; i++)
			take_uleb(code);
	}
	return NULL;
}

static struct sonde_error *run_program(struct lines *lines, struct line_program *program)
{
	start_sequence(lines, program);
	while (cursor_left(&program->code)) {
		program->instruction = program->code.pos;
		TRY(run_opcode(lines, program));
	}
	if (program->code.overrun || lines->rows.count > program->first_row)
		report_at(program, program->instruction);
	return NULL;
}

struct sonde_error *lines_read(struct lines *lines, const struct dwarf_unit *unit)
{
	struct line_program program = { unit, unit->encoding };
	struct root_attributes root;

	if (!dwarf_read_root(unit, &root) || !root.lines.form)
		return NULL;
	lines->unit_directory = dwarf_string(unit, root.directory);
	if (start_program(&program, root.lines.number)) {
		TRY(read_paths(&program, false, &lines->directories));
		TRY(read_paths(&program, true, &lines->files));
	} else {
		program.header.overrun = true;
	}
	if (program.header.overrun)
		dwarf_report_damage(&unit->file->sections, DEBUG_LINE, root.lines.number);
	else
		TRY(run_program(lines, &program));
	if (program.header.overrun || program.code.overrun)
		lines_free(lines);
	return spans_sort(&lines->sequences);
}

void lines_free(struct lines *lines)
{
	vec_each(file, &lines->files)
		free(file->path);
	vec_free(&lines->files);
	vec_free(&lines->directories);
	vec_free(&lines->rows);
	vec_free(&lines->sequences.all);
}

const struct line_row *lines_find(const struct lines *lines, uint64_t address)
{
	const struct span *sequence = spans_find(&lines->sequences, address);

	if (!sequence)
		return NULL;

	const struct line_row *rows = &lines->rows.items[(uint32_t)sequence->owner];

	return &rows[partition_point(i, (sequence->owner >> 32) - 1,
				     rows[i + 1].address <= address)];
}

/* An absolute part replaces what is there. */
static void put_path_part(struct buffer *path, const char *part)
{
	if (!part || !*part)
		return;
	if (*part == '/')
		path->size = 0;
	else if (path->size && path->data[path->size - 1] != '/')
		put_char(path, '/');
	put_text(path, part);
}

struct sonde_error *lines_path(struct lines *lines, uint32_t file, const char **path)
{
	struct line_file *entry = file < lines->files.count ? &lines->files.items[file] : NULL;

	if (entry && entry->name && !entry->path && entry->directory < lines->directories.count) {
		const char *directory = lines->directories.items[entry->directory].name;
		AUTO_BUFFER struct buffer joined = { 0 };

		/* Directory 0 is the unit's own, where it is given. */
		if (entry->directory || !directory)
			put_path_part(&joined, lines->unit_directory);
		put_path_part(&joined, directory);
		put_path_part(&joined, entry->name);
		TRY_ALLOC((entry->path = strdup(buffer_text(&joined))) && !joined.failed);
	}
	*path = entry ? entry->path : NULL;
	return NULL;
}
