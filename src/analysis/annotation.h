/* One function's instructions and source lines, each with its costs: one for each hot event. */
#pragma once

#include "analysis/hot_spots.h"
#include "binary/disassembler.h"
#include "pipeline/pipeline.h"
#include "process/code.h"

/* Where the code is missing, each sampled address has one, with no size and no text. */
struct annotated_instruction {
	struct instruction instruction;
	size_t text; /* where it starts in the annotation's texts */
	struct target target;
	struct cost *costs;
	uint32_t line;		  /* the innermost */
	uint32_t samples_inside;  /* of its costs: taken past its first byte */
	uint32_t first_jump_here; /* an instruction's index plus 1, or 0 */
	uint32_t next_jump_there; /* likewise: the next jump that has this one's target */
};

/*
 * Lines form a tree, in which those of inlined code lie under the line of their call. The first is
 * the root. It is no line of source, and holds the instructions that have none.
 */
struct annotated_line {
	struct scope scope;
	uint32_t parent, depth; /* a parent comes before its children */
	uint32_t place;		/* all copies of one line of one file have the same */
	struct cost *self;	/* of its own instructions */
	struct cost *total;	/* with the lines under it; the root's is the function's */
};

/* A line of a file, with the costs of its own instructions in all its copies. */
struct annotated_place {
	const char *file;
	uint32_t line;
	struct cost *costs;
};

struct annotation {
	const struct function *function;
	struct code code;
	VEC(struct annotated_instruction) instructions; /* by address */
	VEC(struct annotated_line) lines;
	VEC(struct annotated_place) places; /* the first is the root's */
	struct buffer texts;
	struct cost *costs; /* holds all of them */
};

/* What the annotations of one recording share. They must not outlast it. */
struct annotator {
	struct pipeline *pipeline;
	const struct hot_spots *hot;
	enum syntax syntax;
	struct describer describer;
	struct code_reader reader;
	struct disassembler *disassembler; /* of `machine`; or NULL */
	uint16_t machine;
	VEC(struct sonde_error *) refusals; /* they hold the text of why_missing */
};

/* For a pipeline that has run. */
struct annotator annotator_of(struct pipeline *pipeline, const struct hot_spots *hot,
			      enum syntax syntax);
void annotator_free(struct annotator *annotator);

/* Free the annotation even if this fails. */
MUST_CHECK struct sonde_error *annotate(struct annotator *annotator,
					const struct hot_function *function,
					struct annotation *annotation);
void annotation_free(struct annotation *annotation);

static inline const char *instruction_text(const struct annotation *annotation,
					   const struct annotated_instruction *instruction)
{
	return annotation->texts.data + instruction->text;
}

static inline struct cursor instruction_bytes(const struct annotation *annotation,
					      const struct instruction *instruction)
{
	const struct code *code = &annotation->code;

	return instruction->size
		       ? cursor_over(code->bytes.data + (instruction->address - code->address),
				     instruction->size)
		       : cursor_over(NULL, 0);
}
