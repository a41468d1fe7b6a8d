/* The BPF programs that were loaded during a recording, under the names that kallsyms has. */
#include <inttypes.h>
#include <linux/bpf.h>
#include <linux/btf.h>

#include "output/dump/header_parts.h"
#include "output/record_text.h"
#include "output/text.h"

/* The pointers in `info` are offsets in `data`. */
struct program {
	struct bpf_prog_info info;
	struct cursor data, btf;
};

static struct cursor from(struct cursor bytes, uint64_t offset)
{
	take_bytes(&bytes, offset);
	return bytes;
}

static struct cursor find_btf(struct cursor all, uint32_t id)
{
	each_counted(i, &all) {
		uint32_t found = take_u32(&all);
		struct cursor btf = take_cursor(&all, take_u32(&all));

		if (found == id)
			return btf;
	}
	return cursor_over(NULL, 0);
}

/* How many words follow a type: some for itself, and some for each of its members. */
static size_t words_after(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed, each;
	} kinds[32] = {
		[1] = { 1 },	 /* INT */
		[3] = { 3 },	 /* ARRAY */
		[4] = { 0, 3 },	 /* STRUCT */
		[5] = { 0, 3 },	 /* UNION */
		[6] = { 0, 2 },	 /* ENUM */
		[13] = { 0, 2 }, /* FUNC_PROTO */
		[14] = { 1 },	 /* VAR */
		[15] = { 0, 3 }, /* DATASEC */
		[17] = { 1 },	 /* DECL_TAG */
		[19] = { 0, 3 }, /* ENUM64 */
	};
	unsigned kind = BTF_INFO_KIND(type->info);

	return kinds[kind].fixed + kinds[kind].each * (size_t)BTF_INFO_VLEN(type->info);
}

static const char *type_name(struct cursor btf, uint32_t id)
{
	struct btf_header header;
	struct btf_type type = { 0 };
	struct cursor start = btf;

	take_copy(&start, &header, sizeof header);

	struct cursor types = from(btf, (uint64_t)header.hdr_len + header.type_off);

	for (; id && !types.overrun; id--) {
		take_copy(&types, &type, sizeof type);
		take_array(&types, words_after(&type), sizeof(uint32_t));
	}

	struct cursor name = from(btf, (uint64_t)header.hdr_len + header.str_off + type.name_off);

	return take_string(&name);
}

static void put_short_name(struct buffer *out, const struct program *program, uint64_t index)
{
	const struct bpf_prog_info *info = &program->info;
	struct cursor function =
		from(program->data, info->func_info + index * info->func_info_rec_size);
	struct cursor name = cursor_over(info->name, sizeof info->name);

	take_u32(&function); /* its first instruction */
	if (cursor_left(&program->btf) && info->nr_func_info) {
		put_char(out, '_');
		put_printable(out, type_name(program->btf, take_u32(&function)));
	} else if (info->nr_jited_ksyms > 1) {
		put_text(out, "_F");
	} else if (info->name[0]) {
		put_char(out, '_');
		put_text_field(out, &name, sizeof info->name);
	}
}

static void put_program(struct buffer *out, const struct program *program)
{
	const struct bpf_prog_info *info = &program->info;
	struct cursor addresses = from(program->data, info->jited_ksyms);
	struct cursor sizes = from(program->data, info->jited_func_lens);
	struct cursor tags = from(program->data, info->prog_tags);
	bool is_single = info->nr_jited_ksyms == 1;

	put_format(out, "# bpf_prog_info %u:%s", info->id, is_single ? " " : "\n");
	for (uint32_t i = 0; i < info->nr_jited_ksyms && !addresses.overrun; i++) {
		uint8_t tag[BPF_TAG_SIZE];
		uint64_t address = take_u64(&addresses);

		if (!is_single)
			put_format(out, "# \tsub_prog %u: ", i);
		take_copy(&tags, tag, sizeof tag);
		put_text(out, "bpf_prog_");
		put_hex_bytes(out, tag, sizeof tag, "");
		put_short_name(out, program, i);
		put_format(out, " addr 0x%" PRIx64 " size %u\n", address, take_u32(&sizes));
	}
}

void put_bpf_programs(struct buffer *out, struct cursor *body, const struct features *all)
{
	size_t start = out->size;

	each_counted(i, body) {
		struct program program = { 0 };
		uint32_t info_size = take_u32(body), data_size = take_u32(body);

		take_u64(body); /* which arrays it has */

		struct cursor info = take_cursor(body, info_size);

		take_copy(&info, &program.info, MIN(info_size, sizeof program.info));
		program.data = take_cursor(body, data_size);
		program.btf = find_btf(feature_body(all, (enum feature)SHOWN_BPF_BTF),
				       program.info.btf_id);
		put_program(out, &program);
	}
	if (out->size == start)
		put_text(out, "# bpf_prog_info empty\n");
}

void put_bpf_types(struct buffer *out, struct cursor *body, const struct features *all)
{
	size_t start = out->size;

	(void)all;
	each_counted(i, body) {
		put_format(out, "# btf info of id %u\n", take_u32(body));
		take_bytes(body, take_u32(body));
	}
	if (out->size == start)
		put_text(out, "# btf info empty\n");
}
