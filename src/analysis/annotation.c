#include "analysis/annotation.h"

#include "analysis/interner.h"

enum {
	SITES_AT_ONCE = 4096,
};

/* Each of these numbers what the annotation has a list of, in the same order. */
struct line_numbering {
	struct interner files, places, lines;
};

struct annotator annotator_of(struct pipeline *pipeline, const struct hot_spots *hot,
			      enum syntax syntax)
{
	/* The pipeline's own describer has loaded the modules without their DWARF. */
	return (struct annotator){ pipeline, hot, syntax, .describer = { &pipeline->namer },
				   .reader = { &pipeline->namer } };
}

void annotator_free(struct annotator *annotator)
{
	describer_free(&annotator->describer);
	code_reader_free(&annotator->reader);
	disassembler_free(annotator->disassembler);
	vec_each(refusal, &annotator->refusals)
		sonde_error_free(*refusal);
	vec_free(&annotator->refusals);
}

/* Code that cannot be disassembled counts as missing. */
static struct sonde_error *choose_disassembler(struct annotator *annotator, struct code *code)
{
	if (annotator->disassembler && annotator->machine == code->machine)
		return NULL;
	disassembler_free(TAKE(annotator->disassembler));
	annotator->machine = code->machine;
	TRY_ALLOC(vec_reserve(&annotator->refusals, 1));

	struct sonde_error *error =
		disassembler_new(code->machine, annotator->syntax, &annotator->disassembler);

	if (!error || sonde_error_code(error) != ENOTSUP)
		return error;
	annotator->refusals.items[annotator->refusals.count++] = error;
	code->why_missing = sonde_error_message(error);
	code->bytes.size = 0;
	return NULL;
}

static struct sonde_error *add_decoded(struct annotator *annotator, struct annotation *annotation)
{
	const struct code *code = &annotation->code;
	struct cursor bytes = cursor_over(code->bytes.data, code->bytes.size);

	for (uint64_t address = code->address; cursor_left(&bytes);) {
		struct annotated_instruction next = { .text = annotation->texts.size };

		next.instruction =
			disassemble(annotator->disassembler, &bytes, address, &annotation->texts);
		put_char(&annotation->texts, '\0');
		if (next.instruction.reference)
			TRY(code_target(&annotator->reader, annotation->function->module,
					next.instruction.target, &next.target));
		TRY_ALLOC(vec_push(&annotation->instructions, next));
		address += next.instruction.size;
	}
	return buffer_check(&annotation->texts);
}

static uint64_t distance_of(const struct spot *spot)
{
	return spot->site->offset - spot->site->function->start;
}

/* So that no sample is lost where code is missing. */
static struct sonde_error *add_undecoded(const struct hot_function *function,
					 struct annotation *annotation)
{
	for (size_t i = 0; i < function->spot_count; i++) {
		const struct spot *spot = &function->spots[i];
		struct instruction bare = { annotation->code.address + distance_of(spot) };

		if (distance_of(spot) >= annotation->code.bytes.size &&
		    (!i || distance_of(spot) != distance_of(spot - 1)))
			TRY_ALLOC(vec_push(&annotation->instructions,
					   (struct annotated_instruction){ bare }));
	}
	return NULL;
}

/* Of the last instruction that starts no further than this from the function's start. */
static size_t index_at(const struct annotation *annotation, uint64_t distance)
{
	const struct annotated_instruction *all = annotation->instructions.items;

	return partition_point(i, annotation->instructions.count - 1,
			       all[i + 1].instruction.address - annotation->code.address <=
				       distance);
}

static void link_jumps(struct annotation *annotation)
{
	struct annotated_instruction *all = annotation->instructions.items;

	for (size_t i = annotation->instructions.count; i--;) {
		uint64_t distance = all[i].instruction.target - annotation->code.address;

		if (all[i].instruction.reference != REFERS_BY_JUMP ||
		    distance >= annotation->code.bytes.size)
			continue;

		struct annotated_instruction *target = &all[index_at(annotation, distance)];

		all[i].next_jump_there = target->first_jump_here;
		target->first_jump_here = (uint32_t)i + 1;
	}
}

static void numbering_free(struct line_numbering *numbering)
{
	interner_free(&numbering->files);
	interner_free(&numbering->places);
	interner_free(&numbering->lines);
}

static struct sonde_error *find_place(struct annotation *annotation,
				      struct line_numbering *numbering, const struct scope *scope,
				      uint32_t *place)
{
	const char *file = scope->file ?: "";
	uint32_t key[2] = { [1] = scope->line };

	TRY(intern(&numbering->files, file, strlen(file), &key[0]));
	TRY(intern(&numbering->places, key, sizeof key, place));
	if (*place == annotation->places.count)
		TRY_ALLOC(vec_push(&annotation->places,
				   (struct annotated_place){ scope->file, scope->line }));
	return NULL;
}

/* Moves `line` to its child for the scope, which it adds if need be. */
static struct sonde_error *descend(struct annotation *annotation, struct line_numbering *numbering,
				   struct scope scope, uint32_t depth, uint32_t *line)
{
	struct annotated_line child = { scope, *line, depth };

	TRY(find_place(annotation, numbering, &scope, &child.place));

	uint32_t key[] = { child.parent, depth, child.place, scope.function->index };

	TRY(intern(&numbering->lines, key, sizeof key, line));
	if (*line == annotation->lines.count)
		TRY_ALLOC(vec_push(&annotation->lines, child));
	return NULL;
}

static bool has_same_scopes(const struct site *a, const struct site *b)
{
	for (size_t i = 0; i < a->scope_count && a->scope_count == b->scope_count; i++)
		if (a->scopes[i].line != b->scopes[i].line ||
		    a->scopes[i].file != b->scopes[i].file ||
		    a->scopes[i].function != b->scopes[i].function)
			return false;
	return a->scope_count == b->scope_count;
}

static struct sonde_error *find_line(struct annotation *annotation,
				     struct line_numbering *numbering, const struct site *site,
				     uint32_t *line)
{
	*line = 0;
	if (site->scope_count == 1 && !site->scopes[0].file)
		return NULL;
	for (uint32_t depth = 1; depth <= site->scope_count; depth++) {
		struct scope scope = site->scopes[site->scope_count - depth];

		if (depth == 1)
			scope.function = annotation->function;
		TRY(descend(annotation, numbering, scope, depth, line));
	}
	return NULL;
}

static struct sonde_error *add_lines_of(struct annotator *annotator, struct annotation *annotation,
					struct line_numbering *numbering,
					struct annotated_instruction *instructions, size_t count)
{
	const struct function *function = annotation->function;
	AUTO_FREE struct site *sites = calloc(count, sizeof *sites);
	AUTO_FREE struct site **list = calloc(count, sizeof(struct site *));

	TRY_ALLOC(sites && list);
	for (size_t i = 0; i < count; i++) {
		uint64_t distance = instructions[i].instruction.address - annotation->code.address;

		sites[i] = (struct site){ function->module, function->start + distance };
		list[i] = &sites[i];
	}
	TRY(describe_sites(&annotator->describer, WANT_INLINES | WANT_LINES, list, count));
	for (size_t i = 0; i < count; i++) {
		jit_add_line(&annotator->pipeline->jit, &sites[i]);
		if (i && has_same_scopes(&sites[i], &sites[i - 1]))
			instructions[i].line = instructions[i - 1].line;
		else
			TRY(find_line(annotation, numbering, &sites[i], &instructions[i].line));
	}
	return NULL;
}

static struct sonde_error *add_lines(struct annotator *annotator, struct annotation *annotation)
{
	CLEANUP(numbering_free) struct line_numbering numbering = { 0 };
	size_t count = annotation->instructions.count;
	uint32_t root = 0;

	TRY(descend(annotation, &numbering, (struct scope){ annotation->function }, 0, &root));
	for (size_t first = 0; first < count; first += SITES_AT_ONCE)
		TRY(add_lines_of(annotator, annotation, &numbering,
				 annotation->instructions.items + first,
				 MIN(count - first, SITES_AT_ONCE)));
	return NULL;
}

static void add_spot(struct annotation *annotation, const struct spot *spot)
{
	struct annotated_instruction *instruction =
		&annotation->instructions.items[index_at(annotation, distance_of(spot))];
	const struct annotated_line *line = &annotation->lines.items[instruction->line];

	if (instruction->instruction.address != annotation->code.address + distance_of(spot))
		instruction->samples_inside += (uint32_t)spot->cost.weight.samples;
	cost_add(&instruction->costs[spot->event], &spot->cost);
	cost_add(&line->self[spot->event], &spot->cost);
	cost_add(&annotation->places.items[line->place].costs[spot->event], &spot->cost);
	for (;; line = &annotation->lines.items[line->parent]) {
		cost_add(&line->total[spot->event], &spot->cost);
		if (!line->depth)
			break;
	}
}

static struct sonde_error *add_costs(struct annotation *annotation,
				     const struct hot_function *function, size_t events)
{
	size_t rows = annotation->instructions.count + 2 * annotation->lines.count +
		      annotation->places.count;
	struct cost *next;

	TRY_ALLOC(next = annotation->costs = calloc(rows, events * sizeof *next));
	vec_each(instruction, &annotation->instructions) {
		instruction->costs = next;
		next += events;
	}
	vec_each(line, &annotation->lines) {
		line->self = next;
		line->total = next + events;
		next += 2 * events;
	}
	vec_each(place, &annotation->places) {
		place->costs = next;
		next += events;
	}
	for (size_t i = 0; i < function->spot_count; i++)
		add_spot(annotation, &function->spots[i]);
	return NULL;
}

struct sonde_error *annotate(struct annotator *annotator, const struct hot_function *function,
			     struct annotation *annotation)
{
	*annotation = (struct annotation){ function->function };
	put_string(&annotation->texts, ""); /* for those that have none */
	TRY(code_read(&annotator->reader, function->function, &annotation->code));
	if (annotation->code.bytes.size)
		TRY(choose_disassembler(annotator, &annotation->code));
	TRY(add_decoded(annotator, annotation));
	TRY(add_undecoded(function, annotation));
	link_jumps(annotation);
	TRY(add_lines(annotator, annotation));
	return add_costs(annotation, function, annotator->hot->events.count);
}

void annotation_free(struct annotation *annotation)
{
	buffer_free(&annotation->code.bytes);
	vec_free(&annotation->instructions);
	vec_free(&annotation->lines);
	vec_free(&annotation->places);
	buffer_free(&annotation->texts);
	free(annotation->costs);
}
