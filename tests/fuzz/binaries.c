/* ELF files: their symbols, stubs and DWARF; and their CFI and code, as the unwinder uses them. */
#include "binary/demangle.h"
#include "binary/functions.h"
#include "binary/got.h"
#include "binary/lookup.h"
#include "binary/source.h"
#include "fuzz.h"
#include "unwind/unwinder.h"

enum {
	PLACES = 48, /* in a binary's code */
	STACK_SIZE = 256,
	STACK_START = 0x7000,
};

static void free_binary(struct binary **binary)
{
	binary_free(*binary);
}

static const struct search search = { .symfs = "symfs", .warn = touch_text };

/* Unmapped, so that each part that libelf reads is an allocation with its own bounds. */
static struct binary *binary_of(struct cursor input, struct finder *finder)
{
	struct elf_file file = elf_file_open(file_of(input), false);
	struct binary *binary;

	if (file.elf)
		file.log = damage_log_new(finder, "/program");
	report_damaged_headers(file.log, file.elf, cursor_left(&input));
	succeeds(binary_adopt(file, &binary));
	return binary;
}

/* Spread over .text, but for a few in the PLT. */
static void choose_places(const struct binary *binary, uint64_t places[PLACES])
{
	GElf_Shdr text = { .sh_addr = binary->entry, .sh_size = 256 }, plt = text;

	section_named(binary->file.elf, ".text", &text);
	section_named(binary->file.elf, ".plt", &plt);
	for (size_t i = 0; i < PLACES; i++) {
		const GElf_Shdr *section = i % 8 == 7 ? &plt : &text;

		places[i] = section->sh_addr + section->sh_size * i / PLACES;
	}
}

static void name_place(struct binary *binary, uint64_t address)
{
	AUTO_BUFFER struct buffer name = { 0 };
	struct code_range range;

	if (succeeds(binary_function_at(binary, address, &range)) && range.name)
		put_demangled(&name, range.name, true);
}

static void describe_place(struct source *source, struct binary *binary, uint64_t address)
{
	AUTO_VEC source_scopes scopes = { 0 };
	struct source_unit *unit;

	if (!succeeds(source_unit_at(source, binary, address, &unit)) || !unit ||
	    !succeeds(source_describe(unit, address, true, true, &scopes)))
		return;
	REQUIRE(scopes.count);
	vec_each(scope, &scopes) {
		touch_text(scope->inlined);
		touch_text(scope->file);
	}
}

static void read_other_symbols(struct binary *binary)
{
	AUTO_VEC symbol_table variables = { 0 }, found = { 0 };
	CLEANUP(got_free) struct got got = { 0 };

	succeeds(binary_variables(binary, &variables));
	vec_each(variable, &variables)
		touch_text(variable->name);
	succeeds(binary_lookup(binary, "main", &found));
	succeeds(got_load(&got, binary));
	vec_each(slot, &got.slots)
		touch_text(slot->symbol);
}

void fuzz_elf(struct cursor input)
{
	CLEANUP(finder_free) struct finder finder = { &search };
	CLEANUP(free_binary) struct binary *binary = binary_of(input, &finder);
	struct source *source = NULL;
	uint64_t places[PLACES];

	if (!binary)
		return;
	binary->finder = &finder;
	binary->root = strdup(search.symfs);
	binary->path = strdup("/program");
	choose_places(binary, places);
	for (size_t i = 0; i < PLACES; i++)
		name_place(binary, places[i]);
	read_other_symbols(binary);
	if (succeeds(source_open(binary, binary->path, &source)) && source &&
	    succeeds(source_index(source)))
		for (size_t i = 0; i < PLACES; i++)
			describe_place(source, binary, places[i]);
	source_free(source);
}

/* Each byte of the input stands for a word: a place in the code or the stack, or a small number. */
static uint64_t word_of(uint8_t byte, const uint64_t places[PLACES])
{
	if (byte < 2 * PLACES)
		return places[byte / 2] + byte % 2;
	return byte < 224 ? STACK_START + (uint64_t)(byte - 2 * PLACES) * 16 : byte - 224U;
}

static void walk_from_each_place(const struct arch *arch, struct module *module,
				 const struct space *space, struct cursor bytes)
{
	struct module unmapped = { .number = 1, .kind = MODULE_UNMAPPED };
	uint64_t places[PLACES], stack[STACK_SIZE], registers[64];
	struct unwinder *unwinder;
	const struct unwind_input input = {
		.space = space,
		.unmapped = &unmapped,
		.registers = { .abi = PERF_SAMPLE_REGS_ABI_64, .values = registers },
		.register_mask = UINT64_MAX,
		.stack = { (const void *)stack, sizeof stack },
		.stack_limit = sizeof stack,
	};

	choose_places(module->binary, places);
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		registers[i] = word_of(take_u8(&bytes), places);
	for (size_t i = 0; i < STACK_SIZE; i++)
		stack[i] = word_of(take_u8(&bytes), places);
	registers[arch->sampled_sp] = STACK_START;
	REQUIRE(succeeds(unwinder_new(arch, &unwinder)));
	for (size_t i = 0; i < PLACES; i++) {
		AUTO_VEC frame_list frames = { 0 };
		struct stack_end end;

		registers[arch->sampled_pc] = places[i];
		succeeds(unwind(unwinder, &input, &frames, &end));
		REQUIRE(frames.count <= STACK_SIZE + 2);
	}
	unwinder_free(unwinder);
}

/* The file's last bytes double as the registers and the stack. */
void fuzz_unwind(struct cursor input)
{
	CLEANUP(finder_free) struct finder finder = { &search };
	CLEANUP(free_binary) struct binary *binary = binary_of(input, &finder);
	struct modules owner = { 0 };
	struct module module = { .kind = MODULE_FILE,
				 .owner = &owner,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .binary = binary,
				 .open_tried = true };
	struct space *space = NULL;

	if (!binary)
		return;
	vec_each(segment, &binary->segments)
		if (segment->address < segment->address + segment->size)
			succeeds(space_map(&space, (struct map){ segment->address,
								 segment->address + segment->size,
								 segment->offset, &module }));
	input.pos = input.end - MIN(cursor_left(&input), 64 + STACK_SIZE);
	walk_from_each_place(binary->machine == EM_AARCH64 ? &arch_arm64 : &arch_x86_64, &module,
			     space, input);
	space_release(space);
}
