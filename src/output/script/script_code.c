#include "output/script/script_code.h"

#include "output/text.h"

enum {
	ARM64_INSTRUCTION_SIZE = 4,
};

static struct sonde_error *read_kernel(struct speller *speller, const struct frame *frame,
				       struct spelled *spelled, uint16_t *machine)
{
	struct function stretch = { speller->past->machine.modules.kernel, frame->offset,
				    frame->offset + MAX_INSTRUCTION_SIZE };
	struct code code = { 0 };

	speller->kernel.namer = &speller->past->namer;

	struct sonde_error *error = code_read(&speller->kernel, &stretch, &code);

	if (!error && code.bytes.size) {
		memcpy(spelled->bytes, code.bytes.data, code.bytes.size);
		spelled->size = (uint8_t)code.bytes.size;
		*machine = code.machine;
	}
	buffer_free(&code.bytes);
	return error;
}

static void read_binary(const struct binary *binary, uint64_t offset, struct spelled *spelled,
			uint16_t *machine)
{
	const struct segment *segment = binary_segment_at_offset(binary, offset);

	if (!segment || binary->lacks_code)
		return;
	offset -= segment->offset;
	spelled->size = (uint8_t)MIN(segment->size - offset, MAX_INSTRUCTION_SIZE);
	binary_read(binary, segment->address + offset, spelled->bytes, spelled->size);
	*machine = binary->machine;
}

static struct sonde_error *read_file(const struct frame *frame, struct spelled *spelled,
				     uint16_t *machine)
{
	struct module *module = frame->module;

	pthread_mutex_lock(&module->lock);

	struct sonde_error *error = module_open(module);

	if (!error && module->binary)
		read_binary(module->binary, frame->offset, spelled, machine);
	pthread_mutex_unlock(&module->lock);
	return error;
}

/* It may read more than one instruction. */
static struct sonde_error *read_code(struct speller *speller, const struct item *item,
				     struct spelled *spelled, uint16_t *machine)
{
	const struct flow_facts *facts = &item->traced.facts;
	const struct module *module = item->leaf.module;

	if (facts->code_size) {
		memcpy(spelled->bytes, facts->code, sizeof facts->code);
		spelled->size = facts->code_size;
		*machine = facts->isa == ISA_A64 ? EM_AARCH64 : EM_ARM;
		return NULL;
	}
	if (module == module->owner->kernel)
		return read_kernel(speller, &item->leaf, spelled, machine);
	return module->kind == MODULE_KERNEL ? NULL : read_file(&item->leaf, spelled, machine);
}

/* Shortens the bytes to those of the first instruction. */
static struct sonde_error *decode(struct speller *speller, uint16_t machine,
				  struct spelled *spelled)
{
	struct table_slot *slot = table_insert(&speller->disassemblers, machine);
	struct cursor code = cursor_over(spelled->bytes, spelled->size);

	TRY_ALLOC(slot);

	struct disassembler *decoder = slot->pointer;

	if (!decoder)
		TRY(disassembler_new(machine, SYNTAX_ATT, &decoder));
	slot->pointer = decoder;
	spelled->size = disassemble(decoder, &code, spelled->address, &spelled->assembly).size;
	return buffer_check(&spelled->assembly);
}

static struct sonde_error *spell(struct speller *speller, const struct item *item,
				 struct spelled *spelled)
{
	uint16_t machine = EM_NONE;

	spelled->site = item->leaf.site;
	spelled->address = item->sample.ip;
	spelled->hex.size = spelled->assembly.size = spelled->size = 0;
	TRY(read_code(speller, item, spelled, &machine));
	if (machine == EM_X86_64 || machine == EM_386 ||
	    (machine == EM_AARCH64 && speller->wants_assembly))
		TRY(decode(speller, machine, spelled));
	else if (machine == EM_AARCH64)
		spelled->size = MIN(spelled->size, ARM64_INSTRUCTION_SIZE);
	else /* only a trace tells where an instruction of another machine ends */
		spelled->size = item->traced.facts.code_size;
	put_hex_bytes(&spelled->hex, spelled->bytes, spelled->size, " ");
	return buffer_check(&spelled->hex);
}

/* A trace may bring code that the site's module does not stand for. */
static bool is_spelled(const struct spelled *spelled, const struct item *item)
{
	const struct flow_facts *facts = &item->traced.facts;

	return spelled->site == item->leaf.site && spelled->address == item->sample.ip &&
	       (!facts->code_size ||
		(facts->code_size == spelled->size &&
		 memcmp(facts->code, spelled->bytes, sizeof facts->code) == 0));
}

struct sonde_error *spell_instruction(struct speller *speller, const struct item *item,
				      struct spelled **spelled)
{
	if (!speller->recent)
		TRY_ALLOC(speller->recent = calloc(BIT(SPELLED_BITS), sizeof *speller->recent));
	*spelled = &speller->recent[hash_to_bits(item->sample.ip, SPELLED_BITS)];
	return is_spelled(*spelled, item) ? NULL : spell(speller, item, *spelled);
}

void speller_free(struct speller *speller)
{
	for (size_t i = 0; speller->recent && i < BIT(SPELLED_BITS); i++) {
		buffer_free(&speller->recent[i].hex);
		buffer_free(&speller->recent[i].assembly);
	}
	free(speller->recent);
	table_each(slot, &speller->disassemblers)
		disassembler_free(slot->pointer);
	table_free(&speller->disassemblers);
	code_reader_free(&speller->kernel);
}
