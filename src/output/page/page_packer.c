#include "output/page/page_packer.h"

#include "output/gzip.h"
#include "output/text.h"

enum {
	COMPRESSION_LEVEL = 4,
};

void packer_init(struct packer *packer)
{
	*packer = (struct packer){ .json = { &packer->text } };
	json_open(&packer->json, NULL, '{');
}

void packer_free(struct packer *packer)
{
	buffer_free(&packer->text);
	buffer_free(&packer->columns);
	buffer_free(&packer->values);
}

static uint64_t greatest(const uint64_t *values, size_t count)
{
	uint64_t most = 0;

	for (size_t i = 0; i < count; i++)
		most = MAX(most, values[i]);
	return most;
}

/* False, with nothing changed, unless the values are sorted. */
static bool turn_into_steps(uint64_t *values, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (values[i] < values[i - 1])
			return false;
	for (size_t i = count; i > 1; i--)
		values[i - 1] -= values[i - 2];
	return true;
}

/* Bytes of one significance are alike, and so compress best side by side. */
static size_t put_planes(struct buffer *out, const uint64_t *values, size_t count)
{
	uint64_t bits = greatest(values, count);
	size_t planes = 0;

	for (char *plane; bits && (plane = buffer_room(out, count)); bits >>= 8, planes++) {
		for (size_t i = 0; i < count; i++)
			plane[i] = (char)(values[i] >> 8 * planes);
		out->size += count;
	}
	return planes;
}

void pack_values(struct packer *packer, const char *key)
{
	struct json *json = &packer->json;
	uint64_t *values = (void *)packer->values.data;
	size_t count = packer->values.size / sizeof *values;

	json_open(json, key, '{');
	json_number(json, "offset", packer->columns.size);
	json_number(json, "count", count);
	json_number(json, "most", greatest(values, count));
	json_bool(json, "delta", turn_into_steps(values, count));
	json_number(json, "planes", put_planes(&packer->columns, values, count));
	json_close(json, '}');
	packer->values.size = 0;
}

/* Its alphabet has no '<', so no name can end the element that holds it. */
static void put_base64(struct buffer *out, const struct buffer *bytes)
{
	static const char alphabet[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < bytes->size; at += 3) {
		size_t size = MIN(bytes->size - at, 3);
		char digits[] = "====";
		uint32_t group = 0;

		for (size_t i = 0; i < size; i++)
			group |= (uint32_t)(uint8_t)bytes->data[at + i] << (16 - 8 * i);
		for (size_t i = 0; i <= size; i++)
			digits[i] = alphabet[group >> (18 - 6 * i) & 63];
		put_bytes(out, digits, 4);
	}
}

struct sonde_error *packer_finish(struct packer *packer, struct buffer *out)
{
	AUTO_BUFFER struct buffer gzip = { 0 };

	json_close(&packer->json, '}');
	put_char(&packer->text, '\n');
	put_bytes(&packer->text, packer->columns.data, packer->columns.size);
	TRY_ALLOC(!packer->text.failed && !packer->columns.failed && !packer->values.failed);
	TRY(put_gzip(&gzip, &packer->text, COMPRESSION_LEVEL));
	put_text(out, page_head);
	put_base64(out, &gzip);
	put_text(out, page_tail);
	return buffer_check(out);
}
