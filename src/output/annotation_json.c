#include "output/annotation.h"
#include "output/text.h"

struct writer {
	struct json *json;
	struct annotation_printer *printer;
	const struct annotation *annotation;
	struct buffer text;
};

static void writer_free(struct writer *writer)
{
	writer->json->out->failed |= writer->text.failed;
	buffer_free(&writer->text);
}

/* Writes what was put in writer->text, or null if `is_known` is false. */
static void write_text(struct writer *writer, const char *key, bool is_known)
{
	json_text(writer->json, key, is_known ? buffer_text(&writer->text) : NULL);
	writer->text.size = 0;
}

static void write_cost(struct json *json, const struct cost *cost, const struct hot_event *event)
{
	json_number(json, "samples", cost->weight.samples);
	json_number(json, "period", cost->weight.period);
	if (!event->recorded.timed)
		return;
	json_number(json, "latency_sum", cost->latency);
	json_number(json, "latency_samples", cost->timed);
}

static void write_costs(struct writer *writer, const char *key, const struct cost *costs)
{
	json_open(writer->json, key, '[');
	vec_each(event, &writer->printer->hot->events) {
		json_open(writer->json, NULL, '{');
		write_cost(writer->json, costs++, event);
		json_close(writer->json, '}');
	}
	json_close(writer->json, ']');
}

void json_hot_events(struct json *json, struct annotation_printer *printer)
{
	json_open(json, "events", '[');
	for (size_t i = 0; i < printer->hot->events.count; i++) {
		const struct hot_event *event = &printer->hot->events.items[i];

		json_open(json, NULL, '{');
		json_text(json, "name", label_of_hot_event(printer, i).text);
		write_cost(json, &event->recorded, event);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void write_instruction(struct writer *writer, const struct annotated_instruction *annotated)
{
	static const char *const references[] = { NULL, "jump", "call", "data" };
	const struct instruction *instruction = &annotated->instruction;
	struct cursor bytes = instruction_bytes(writer->annotation, instruction);
	struct json *json = writer->json;

	json_open(json, NULL, '{');
	json_address(json, "address", instruction->address);
	put_hex_bytes(&writer->text, bytes.pos, cursor_left(&bytes), "");
	write_text(writer, "bytes", instruction->size);
	json_text(json, "text",
		  instruction->size ? instruction_text(writer->annotation, annotated) : NULL);
	if (instruction->reference) {
		json_text(json, "reference", references[instruction->reference]);
		json_address(json, "target", instruction->target);
		put_target(&writer->text, &writer->printer->full, &annotated->target);
		write_text(writer, "target_name", writer->text.size);
	}
	json_number(json, "line", annotated->line);
	write_costs(writer, "costs", annotated->costs);
	if (annotated->samples_inside)
		json_number(json, "samples_inside", annotated->samples_inside);
	json_close(json, '}');
}

static struct sonde_error *write_line(struct writer *writer, const struct annotated_line *line)
{
	static const char *const states[] = { "found", "missing", "changed" };
	struct annotation_printer *printer = writer->printer;
	struct json *json = writer->json;
	struct source_code code = { 0 };

	if (!printer->style.omits_source)
		TRY(source_find(&printer->sources, &line->scope, &code));
	json_open(json, NULL, '{');
	if (line->depth)
		json_number(json, "parent", line->parent);
	json_text(json, "function", label_of_function(&printer->full, line->scope.function).text);
	json_untrusted_text(json, "file", line->scope.file);
	json_number(json, "line", line->scope.line);
	json_text(json, "source", code.path ? states[code.state] : NULL);
	put_source_text(&writer->text, code.text ?: "");
	write_text(writer, "text", code.text);
	write_costs(writer, "self", line->self);
	write_costs(writer, "total", line->total);
	json_close(json, '}');
	return NULL;
}

struct sonde_error *json_annotation(struct json *json, struct annotation_printer *printer,
				    const struct annotation *annotation)
{
	CLEANUP(writer_free) struct writer writer = { json, printer, annotation };
	const struct function *function = annotation->function;

	json_open(json, NULL, '{');
	json_text(json, "name", label_of_function(&printer->full, function).text);
	json_text(json, "module", label_of_module(&printer->full, function->module).text);
	json_address(json, "address", annotation->code.address);
	json_text(json, "no_code", annotation->code.why_missing);
	write_costs(&writer, "costs", annotation->lines.items[0].total);
	json_open(json, "instructions", '[');
	vec_each(instruction, &annotation->instructions)
		write_instruction(&writer, instruction);
	json_close(json, ']');
	json_open(json, "lines", '[');
	vec_each(line, &annotation->lines)
		TRY(write_line(&writer, line));
	json_close(json, ']');
	json_close(json, '}');
	return labels_check(&printer->full);
}
