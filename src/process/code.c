#include "process/code.h"

#include <fcntl.h>

#include "binary/functions.h"
#include "binary/got.h"

enum {
	MAX_CODE_SIZE = MiB(16),
};

struct data_names {
	struct got got;
	symbol_table variables;
};

/* By the file's own headers, as the segments of a vmlinux have lost their offsets. */
static struct sonde_error *read_loaded(const struct elf_file *file, uint64_t address, uint64_t size,
				       struct code *code)
{
	GElf_Ehdr file_header;
	GElf_Phdr header;

	if (!gelf_getehdr(file->elf, &file_header))
		return NULL;
	code->machine = file_header.e_machine;
	for (int i = 0; gelf_getphdr(file->elf, i, &header); i++) {
		uint64_t skipped = address - header.p_vaddr;

		if (header.p_type != PT_LOAD || skipped >= header.p_filesz)
			continue;
		size = MIN(MIN(size, MAX_CODE_SIZE), header.p_filesz - skipped);
		TRY_ALLOC(buffer_room(&code->bytes, size));

		ssize_t got =
			pread(file->fd, code->bytes.data, size, (off_t)(header.p_offset + skipped));

		code->bytes.size = (size_t)MAX(got, 0);
		break;
	}
	return NULL;
}

/* Only if the kernel that ran runs now, and at the same address. */
static struct sonde_error *open_kcore(struct code_reader *reader)
{
	const struct machine *machine = reader->namer->machine;
	struct kallsyms *running = &reader->namer->kallsyms;
	struct landmark landmark = machine->kernel.landmark;

	if (reader->tried_kcore)
		return NULL;
	reader->tried_kcore = true;
	if (!landmark.address || !is_running_kernel(module_build_id(machine->modules.kernel)))
		return NULL;

	AUTO_CLOSE int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	TRY(kallsyms_load_text(running));
	if (landmark.address == landmark_in(running, landmark))
		reader->kcore = elf_file_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), false);
	return NULL;
}

/* Not that of modules or BPF programs, whose addresses are reused. */
static struct sonde_error *read_running_kernel(struct code_reader *reader,
					       const struct function *function, struct code *code)
{
	const struct kallsyms *running = &reader->namer->kallsyms;

	TRY(open_kcore(reader));
	if (!reader->kcore.elf || function->start < running->stext ||
	    function->start >= running->etext)
		return NULL;
	return read_loaded(&reader->kcore, function->start, function->end - function->start, code);
}

const char *why_module_lacks_code(const struct module *module)
{
	if (module->kind == MODULE_ANONYMOUS)
		return "it was made at run time, and a recording does not hold such code";
	if (module->kind == MODULE_UNMAPPED)
		return "nothing was mapped at these addresses";
	if (module->kind == MODULE_KERNEL && module != module->owner->kernel)
		return "the code of the kernel's modules and BPF programs is not read";
	if (module->kind == MODULE_KERNEL)
		return "the kernel's code needs its vmlinux (-k), or /proc/kcore as root in the "
		       "same boot";
	if (!module->binary)
		return "the file that ran was not found, or has changed since; --symfs and "
		       "--buildid-dir say where a copy is";
	return module->binary->lacks_code ? "only its debug file was found, which holds no code"
					  : NULL;
}

static const char *why_missing(const struct function *function)
{
	const char *why = why_module_lacks_code(function->module);

	if (why)
		return why;
	return has_bounds(function) ? "its file is damaged"
				    : "nothing tells which function these addresses lie in";
}

struct sonde_error *code_read(struct code_reader *reader, const struct function *function,
			      struct code *code)
{
	struct module *module = function->module;
	const struct segment *segment = NULL;

	TRY(namer_load(reader->namer, module));
	if (module->binary && has_bounds(function))
		segment = binary_segment_at_offset(module->binary, function->start);
	/* JIT code has places of our own making, so its addresses count from its start. */
	*code = (struct code){ module->kind == MODULE_ANONYMOUS ? 0 : function->start };
	if (segment)
		code->address += segment->address - segment->offset;
	if (segment && !module->binary->lacks_code)
		TRY(read_loaded(&module->binary->file, code->address,
				function->end - function->start, code));
	else if (module == module->owner->kernel && has_bounds(function))
		TRY(read_running_kernel(reader, function, code));
	if (!code->bytes.size)
		code->why_missing = why_missing(function);
	return NULL;
}

static struct sonde_error *find_function(struct code_reader *reader, struct module *module,
					 uint64_t address, struct target *target)
{
	const struct segment *segment =
		module->binary ? binary_segment_at(module->binary, address) : NULL;
	uint64_t offset = segment ? address - segment->address + segment->offset : address;
	struct function *function;
	struct code_range range;

	if (module->binary && !(segment && segment->is_executable))
		return NULL;
	/* A recording of ours names only the functions that it has hit. */
	if (!module->binary && symbols_find(&reader->namer->kallsyms.image, address, &range))
		TRY(namer_add(reader->namer, module, range));
	TRY(namer_look_up(reader->namer, module, offset, &function));
	if (has_bounds(function))
		*target = (struct target){ function, offset - function->start };
	return NULL;
}

static struct sonde_error *load_data_names(struct code_reader *reader, const struct module *module,
					   struct data_names **names)
{
	struct table_slot *slot = table_insert(&reader->data_names, module->number);

	TRY_ALLOC(slot);
	if ((*names = slot->pointer))
		return NULL;
	TRY_ALLOC(*names = slot->pointer = calloc(1, sizeof **names));
	TRY(got_load(&(*names)->got, module->binary));
	return binary_variables(module->binary, &(*names)->variables);
}

struct sonde_error *code_target(struct code_reader *reader, struct module *module, uint64_t address,
				struct target *target)
{
	struct data_names *names;
	struct code_range variable;

	*target = (struct target){ 0 };
	TRY(find_function(reader, module, address, target));
	if (target->function || !module->binary)
		return NULL;
	TRY(load_data_names(reader, module, &names));

	struct got_slot slot = got_slot_at(&names->got, address);

	target->symbol = slot.symbol;
	if (!slot.symbol && slot.address)
		TRY(find_function(reader, module, slot.address, target));
	target->is_slot = target->symbol || target->function;
	if (!target->is_slot && symbols_find(&names->variables, address, &variable))
		*target = (struct target){ NULL, address - variable.start, variable.name };
	return NULL;
}

void code_reader_free(struct code_reader *reader)
{
	table_each(slot, &reader->data_names) {
		struct data_names *names = slot->pointer;

		if (names) {
			got_free(&names->got);
			vec_free(&names->variables);
		}
		free(names);
	}
	table_free(&reader->data_names);
	if (reader->kcore.elf)
		elf_file_close(&reader->kcore);
}
