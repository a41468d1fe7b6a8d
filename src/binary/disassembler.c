#include <elf.h>
#include <inttypes.h>

#include "binary/disassembler_parts.h"

struct sonde_error *disassembler_new(uint16_t machine, enum syntax syntax,
				     struct disassembler **disassembler)
{
	bool is_x86 = machine == EM_X86_64 || machine == EM_386;

	*disassembler = NULL;
	if (!is_x86 && machine != EM_AARCH64)
		return error_new(ENOTSUP, "only x86 and arm64 code can be disassembled");
	if (is_x86)
		TRY(zydis_new(machine, syntax, disassembler));
	if (!*disassembler)
		TRY(capstone_new(machine, syntax, disassembler));
	if (!*disassembler)
		return error_new(ENOTSUP, "there is no disassembler; install %s",
				 is_x86 ? "libzydis-dev or libcapstone-dev" : "libcapstone-dev");
	return NULL;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (disassembler && disassembler->close)
		disassembler->close(disassembler);
	free(disassembler);
}

struct instruction disassemble(struct disassembler *disassembler, struct cursor *code,
			       uint64_t address, struct buffer *text)
{
	struct instruction instruction = { address };

	if (disassembler->decode(disassembler, *code, &instruction, text)) {
		take_bytes(code, instruction.size);
		return instruction;
	}
	if (disassembler->machine == EM_AARCH64 && cursor_left(code) >= sizeof(uint32_t)) {
		put_format(text, ".inst  0x%08" PRIx32, take_u32(code));
		return (struct instruction){ address, .size = sizeof(uint32_t) };
	}
	put_format(text, ".byte  0x%02x", take_u8(code));
	return (struct instruction){ address, .size = 1 };
}
