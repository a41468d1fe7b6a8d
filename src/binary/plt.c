/*
 * Linkers lay out stubs differently, but each jumps through a slot of the GOT. That slot's
 * relocation names it.
 */
#include "binary/plt.h"

#include "binary/arm64_code.h"
#include "binary/got.h"

#define ADRP_X16 ARM64(0x9f00001f, 0x90000010)
#define LDR_X17_X16 ARM64(0xffc003ff, 0xf9400211)

enum {
	SHORT_STUB = 8,
	LONG_STUB = 16,
	ARM64_STUB_WORDS = 8, /* at most */
};

static const struct code_range *section_at(struct binary *binary, uint64_t address)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	const char *name;

	while (!binary->plt.tried && next_section(binary->file.elf, &section, &header, &name)) {
		struct code_range range = { header.sh_addr, header.sh_addr + header.sh_size, name };

		if ((starts_with(name, ".plt") || equal(name, ".iplt")) &&
		    !vec_push(&binary->plt.sections, range))
			break;
	}
	binary->plt.tried = true;
	vec_each(range, &binary->plt.sections)
		if (address >= range->start && address < range->end)
			return range;
	return NULL;
}

bool plt_contains(struct binary *binary, uint64_t address)
{
	return section_at(binary, address);
}

static bool skip(struct cursor *code, const char *opcode, size_t operand_size)
{
	size_t size = strlen(opcode);

	return cursor_left(code) >= size && memcmp(code->pos, opcode, size) == 0 &&
	       take_bytes(code, size + operand_size);
}

/* The slot that a stub at `start` jumps through, or 0 if no stub starts there. */
static uint64_t got_slot_of(const struct binary *binary, uint64_t start)
{
	uint8_t bytes[LONG_STUB + 1];
	struct cursor code = cursor_over(bytes, sizeof bytes);

	binary_read(binary, start, bytes, sizeof bytes);
	skip(&code, "\xf3\x0f\x1e\xfa", 0); /* endbr64 */
	skip(&code, "\x41\xbb", 4);	    /* mov $index, %r11d */
	skip(&code, "\xf2", 0);		    /* bnd */
	if (!skip(&code, "\xff\x25", 0))    /* jmp *slot(%rip) */
		return 0;

	int32_t displacement = (int32_t)take_u32(&code);

	return start + (uint64_t)(code.pos - bytes) + (uint64_t)displacement;
}

/* Each of these narrows a section to the stub at `address`, and returns that stub's slot or 0. */
static uint64_t find_x86_64_stub(const struct binary *binary, uint64_t address,
				 struct code_range *range)
{
	range->start = address - (address - range->start) % LONG_STUB;
	range->end = MIN(range->start + LONG_STUB, range->end);
	if (got_slot_of(binary, range->start + SHORT_STUB)) {
		range->start += (address - range->start) / SHORT_STUB * SHORT_STUB;
		range->end = range->start + SHORT_STUB;
	}
	return got_slot_of(binary, range->start);
}

static bool is_padding(uint32_t instruction)
{
	return arm64_is(instruction, ARM64_NOP) || arm64_is(instruction, ARM64_BRK);
}

/* Branch protection makes stubs longer, but each ends in its only branch and some padding. */
static bool starts_arm64_stub(const uint32_t *code)
{
	return !is_padding(*code) && (is_padding(code[-1]) || arm64_is(code[-1], ARM64_BR));
}

static uint64_t page_of_adrp(uint32_t adrp, uint64_t address)
{
	int64_t pages = 4 * arm64_signed_field(adrp, 5, 19) + arm64_field(adrp, 29, 2);

	return (address / KiB(4) + (uint64_t)pages) * KiB(4);
}

static uint64_t find_arm64_stub(const struct binary *binary, uint64_t address,
				struct code_range *range)
{
	uint32_t code[2 * ARM64_STUB_WORDS + 1];
	uint64_t base = (address / 4 - ARM64_STUB_WORDS) * 4;
	size_t first = ARM64_STUB_WORDS, end = first + 1;

	binary_read(binary, base, code, sizeof code);
	while (first && base + 4 * first > range->start && !starts_arm64_stub(code + first))
		first--;
	while (end < ARRAY_SIZE(code) && !starts_arm64_stub(code + end))
		end++;
	range->start = base + 4 * first;
	range->end = MIN(base + 4 * end, range->end);
	for (size_t i = first; i + 1 < end; i++)
		if (arm64_is(code[i], ADRP_X16) && arm64_is(code[i + 1], LDR_X17_X16))
			return page_of_adrp(code[i], base + 4 * i) +
			       8 * (uint64_t)arm64_field(code[i + 1], 10, 12);
	return 0;
}

bool plt_stub_at(struct binary *binary, uint64_t address, struct plt_stub *stub)
{
	const struct code_range *section = section_at(binary, address);

	if (!section)
		return false;

	uint64_t slot = 0;

	*stub = (struct plt_stub){ { section->start, section->end, .is_plt_stub = true } };
	if (binary->machine == EM_X86_64)
		slot = find_x86_64_stub(binary, address, &stub->range);
	else if (binary->machine == EM_AARCH64)
		slot = find_arm64_stub(binary, address, &stub->range);

	struct got_slot target = slot ? got_search(binary, slot) : (struct got_slot){ 0 };

	stub->range.name = target.symbol;
	stub->resolver = target.address;
	if (!stub->range.name && !stub->resolver) /* such as the code that binds lazily */
		stub->range =
			(struct code_range){ stub->range.start, stub->range.end, section->name };
	return true;
}
