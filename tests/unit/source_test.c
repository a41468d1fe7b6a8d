/* Our reading of this program's own DWARF, against libdw's; and of damaged copies of it. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/file.h"
#include "base/untrusted.h"
#include "binary/source.h"
#include "support.h"

#define SELF "/proc/self/exe"

enum {
	MAX_DEPTH = 64,
};

struct subject {
	struct binary *binary;
	struct source *source;
	GElf_Shdr text;
	source_scopes scopes;
};

static void subject_open(struct subject *subject, struct elf_file file)
{
	*subject = (struct subject){ 0 };
	assert_ok(binary_adopt(file, &subject->binary));
	assert_non_null(section_named(file.elf, ".text", &subject->text));
	assert_ok(source_open(subject->binary, SELF, &subject->source));
	if (subject->source)
		assert_ok(source_index(subject->source));
}

static void subject_close(struct subject *subject)
{
	vec_free(&subject->scopes);
	source_free(subject->source);
	binary_free(subject->binary);
}

/* Returns the address, whose scopes are in subject->scopes. */
static uint64_t describe_at_random(struct subject *subject, uint64_t *seed)
{
	uint64_t address = subject->text.sh_addr + random_below(seed, subject->text.sh_size);
	struct source_unit *unit;

	subject->scopes.count = 0;
	assert_ok(source_unit_at(subject->source, subject->binary, address, &unit));
	if (unit)
		assert_ok(source_describe(unit, address, true, true, &subject->scopes));
	return address;
}

static bool libdw_unit_at(Dwarf *dwarf, uint64_t address, Dwarf_Die *root)
{
	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, root, NULL);)
		if (dwarf_haspc(root, address) == 1)
			return true;
	return false;
}

/* Outermost first. Returns how many there are. */
static size_t libdw_calls_at(Dwarf_Die *parent, uint64_t address, Dwarf_Die *calls, size_t count)
{
	Dwarf_Die die;

	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		bool is_call = dwarf_tag(&die) == DW_TAG_inlined_subroutine;
		bool holds = dwarf_haspc(&die, address) == 1;

		if (!holds && dwarf_tag(&die) == DW_TAG_subprogram)
			continue;
		assert_true(count < MAX_DEPTH);
		calls[count] = die;

		size_t deeper = libdw_calls_at(&die, address, calls, count + is_call);

		if (deeper > count + is_call || (is_call && holds))
			return deeper;
	}
	return count;
}

static void assert_call(Dwarf_Die *root, Dwarf_Die *call, const struct source_scope *callee)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute));

	assert_string_equal(callee->inlined, name ?: dwarf_diename(call));
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file))
		return;
	assert_int_equal(dwarf_getsrcfiles(root, &files, NULL), 0);
	assert_int_equal(callee[1].line, line);
	assert_string_equal(basename(callee[1].file),
			    basename(dwarf_filesrc(files, file, NULL, NULL)));
}

static void assert_line(Dwarf_Die *root, uint64_t address, const struct source_scope *scope)
{
	Dwarf_Line *row = dwarf_getsrc_die(root, address);
	int line;

	if (dwarf_lineno(row, &line))
		return;
	assert_int_equal(scope->line, line);
	assert_string_equal(basename(scope->file), basename(dwarf_linesrc(row, NULL, NULL)));
}

static void open_self(struct subject *subject)
{
	subject_open(subject, elf_file_open(open_regular_file(SELF), false));
	if (subject->source)
		return;
	subject_close(subject);
	print_message("this build has no debug information\n");
	skip();
}

TEST(agrees_with_libdw)
{
	struct subject subject;
	uint64_t seed = 1;
	size_t inlined = 0;

	open_self(&subject);

	Dwarf *dwarf = dwarf_begin(subject.binary->file.fd, DWARF_C_READ);

	for (size_t i = 0; i < 1000; i++) {
		uint64_t address = describe_at_random(&subject, &seed);
		Dwarf_Die root, calls[MAX_DEPTH];
		size_t count = subject.scopes.count;

		assert_int_equal(libdw_unit_at(dwarf, address, &root), count > 0);
		if (!count)
			continue;
		assert_line(&root, address, subject.scopes.items);
		assert_int_equal(libdw_calls_at(&root, address, calls, 0), count - 1);
		for (size_t j = 0; j < count - 1; j++, inlined++)
			assert_call(&root, &calls[count - 2 - j], &subject.scopes.items[j]);
	}
#ifdef __OPTIMIZE__
	assert_true(inlined > 100);
#endif
	dwarf_end(dwarf);
	subject_close(&subject);
}

static void damage_dwarf(Elf *elf, char *image, uint64_t *seed)
{
	GElf_Shdr header;
	const char *name;

	for (Elf_Scn *section = NULL; next_section(elf, &section, &header, &name);) {
		if (!starts_with(name, ".debug") || random_below(seed, 2))
			continue;
		for (uint64_t left = BIT(random_below(seed, 8)); left; left--)
			image[header.sh_offset + random_below(seed, header.sh_size)] =
				(char)next_random(seed);
	}
}

TEST(damage_leaves_scopes_well_formed)
{
	AUTO_BUFFER struct buffer image = { 0 };
	struct subject whole, damaged;
	uint64_t seed = 2;

	open_self(&whole);
	assert_ok(file_read(AT_FDCWD, SELF, &image));
	for (size_t round = 0; round < 150; round++) {
		AUTO_FREE char *copy = exact_copy(image.data, image.size);

		damage_dwarf(whole.binary->file.elf, copy, &seed);
		subject_open(&damaged, elf_file_of_image(copy, image.size));
		for (size_t i = 0; i < 100; i++) {
			describe_at_random(&damaged, &seed);
			vec_each(scope, &damaged.scopes)
				assert_int_equal(scope->inlined && *scope->inlined,
						 scope + 1 < damaged.scopes.items +
								     damaged.scopes.count);
		}
		subject_close(&damaged);
	}
	subject_close(&whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_libdw),
		cmocka_unit_test(damage_leaves_scopes_well_formed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
