#include "perfdata/simpleperf.h"

/* The numbers of fields in its protocol buffers. */
enum {
	FILE_PATH = 1,
	FILE_TYPE = 2,
	FILE_FIRST_ADDRESS = 3,
	FILE_SYMBOL = 4,
	FILE_ELF = 6,
	FILE_KERNEL_MODULE = 7,
	SYMBOL_ADDRESS = 1,
	SYMBOL_SIZE = 2,
	SYMBOL_NAME = 3,
};

enum wire_type {
	WIRE_NUMBER = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5,
};

struct field {
	uint64_t id, number;
	struct cursor bytes;
};

const char *simpleperf_info(const struct features *features, const char *key)
{
	struct cursor pairs = feature_body(features, FEATURE_SIMPLEPERF_INFO);

	while (cursor_left(&pairs)) {
		bool is_wanted = equal(take_string(&pairs), key);
		const char *value = take_string(&pairs);

		if (is_wanted)
			return value;
	}
	return "";
}

static bool take_field(struct cursor *message, struct field *field)
{
	uint64_t tag = take_uleb(message);

	*field = (struct field){ tag / 8 };
	switch (tag % 8) {
	case WIRE_NUMBER:
		field->number = take_uleb(message);
		break;
	case WIRE_64_BITS:
		field->number = take_u64(message);
		break;
	case WIRE_BYTES:
		field->bytes = take_cursor(message, take_uleb(message));
		break;
	case WIRE_32_BITS:
		field->number = take_u32(message);
		break;
	default:
		return false;
	}
	return !message->overrun;
}

/* The next field with this id. One that is absent stands for zero or nothing. */
static bool find_field(struct cursor *message, uint64_t id, struct field *field)
{
	while (take_field(message, field))
		if (field->id == id)
			return true;
	*field = (struct field){ 0 };
	return false;
}

static struct field field_of(struct cursor message, uint64_t id)
{
	struct field field;

	find_field(&message, id, &field);
	return field;
}

static struct simpleperf_file file_of_message(struct cursor message)
{
	uint64_t type = field_of(message, FILE_TYPE).number;
	struct field details =
		field_of(message, type == SIMPLEPERF_ELF ? FILE_ELF : FILE_KERNEL_MODULE);

	return (struct simpleperf_file){
		.path = field_of(message, FILE_PATH).bytes,
		.symbols = message,
		.type = type,
		.first_address = field_of(message, FILE_FIRST_ADDRESS).number,
		.first_offset = field_of(details.bytes, 1).number,
		.is_protobuf = true,
	};
}

static struct cursor take_text(struct cursor *cursor)
{
	const char *text = take_string(cursor);

	return cursor_over(text, strlen(text));
}

static struct simpleperf_symbol take_plain_symbol(struct cursor *symbols)
{
	struct simpleperf_symbol symbol = { .address = take_u64(symbols) };

	symbol.size = take_u32(symbols);
	symbol.name = take_text(symbols);
	return symbol;
}

static struct simpleperf_file file_of_struct(struct cursor entry)
{
	struct simpleperf_file file = { take_text(&entry) };

	file.type = take_u32(&entry);
	file.first_address = take_u64(&entry);

	uint32_t count = take_u32(&entry);

	for (file.symbols = entry; count && !entry.overrun; count--)
		take_plain_symbol(&entry);
	file.symbols.end = entry.pos;
	file.first_offset = cursor_left(&entry) ? take_u64(&entry) : UINT64_MAX;
	return file;
}

bool take_simpleperf_file(struct cursor *files, bool is_protobuf, struct simpleperf_file *file)
{
	struct cursor entry = take_cursor(files, take_u32(files));

	*file = is_protobuf ? file_of_message(entry) : file_of_struct(entry);
	return !files->overrun;
}

bool take_simpleperf_symbol(struct simpleperf_file *file, struct simpleperf_symbol *symbol)
{
	struct field field;

	if (!file->is_protobuf) {
		*symbol = take_plain_symbol(&file->symbols);
		return !file->symbols.overrun;
	}
	if (!find_field(&file->symbols, FILE_SYMBOL, &field))
		return false;
	*symbol = (struct simpleperf_symbol){ field_of(field.bytes, SYMBOL_NAME).bytes,
					      field_of(field.bytes, SYMBOL_ADDRESS).number,
					      field_of(field.bytes, SYMBOL_SIZE).number };
	return true;
}
