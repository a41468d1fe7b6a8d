#include "output/tracepoint/tracepoint_pointer.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "base/cursor.h"
#include "output/text.h"

enum {
	MAC_SIZE = 6,
};

static void put_function(struct buffer *out, uint64_t address, bool with_offset,
			 const struct trace_context *context)
{
	uint64_t offset;
	const char *name = context->find_function(context->finder, address, &offset);

	if (!name) {
		put_address(out, address);
		return;
	}
	put_printable(out, name);
	if (with_offset) {
		put_char(out, '+');
		put_address(out, offset);
	}
}

static void reverse(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size / 2; i++) {
		uint8_t first = bytes[i];

		bytes[i] = bytes[size - 1 - i];
		bytes[size - 1 - i] = first;
	}
}

static void put_mac(struct buffer *out, const char *style, struct cursor bytes)
{
	uint8_t mac[MAC_SIZE];

	take_copy(&bytes, mac, sizeof mac);
	if (style[1] == 'R')
		reverse(mac, sizeof mac);
	put_hex_bytes(out, mac, sizeof mac, *style == 'm' ? "" : style[1] == 'F' ? "-" : ":");
}

static void put_uuid(struct buffer *out, const char *style, struct cursor bytes)
{
	static const size_t sizes[] = { 4, 2, 2, 2, 6 };
	size_t start = out->size;
	uint8_t group[6];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		take_copy(&bytes, group, sizes[i]);
		if (i < 3 && (style[1] == 'l' || style[1] == 'L'))
			reverse(group, sizes[i]);
		put_text(out, i ? "-" : "");
		put_hex_bytes(out, group, sizes[i], "");
	}
	for (size_t i = start; i < out->size && isupper((unsigned char)style[1]); i++)
		out->data[i] = (char)toupper(out->data[i]);
}

static void put_ipv4(struct buffer *out, const char *style, struct cursor bytes)
{
	uint8_t parts[sizeof(struct in_addr)];

	take_copy(&bytes, parts, sizeof parts);
	if (strpbrk(style, "hl"))
		reverse(parts, sizeof parts);
	for (size_t i = 0; i < sizeof parts; i++) {
		put_text(out, i ? "." : "");
		put_decimal(out, parts[i], *style == 'i' ? 3 : 0, '0');
	}
}

static void put_ipv6(struct buffer *out, const char *style, struct cursor bytes)
{
	char text[INET6_ADDRSTRLEN];
	struct in6_addr address;

	take_copy(&bytes, &address, sizeof address);
	if (*style == 'I' && strchr(style, 'c')) {
		put_text(out, inet_ntop(AF_INET6, &address, text, sizeof text) ?: "");
		return;
	}
	for (size_t i = 0; i < sizeof address; i += 2) {
		put_text(out, i && *style == 'I' ? ":" : "");
		put_hex_bytes(out, address.s6_addr + i, 2, "");
	}
}

static void put_socket_address(struct buffer *out, const char *style, struct cursor bytes)
{
	uint16_t family = take_u16(&bytes), port = ntohs(take_u16(&bytes));
	bool with_port = strchr(style, 'p');

	if (family == AF_INET) {
		put_ipv4(out, style, bytes);
	} else if (family == AF_INET6) {
		take_u32(&bytes); /* the flow label */
		put_text(out, with_port ? "[" : "");
		put_ipv6(out, style, bytes);
		put_text(out, with_port ? "]" : "");
	} else {
		return;
	}
	if (with_port) {
		put_char(out, ':');
		put_decimal(out, port, 0, ' ');
	}
}

void put_pointer(struct buffer *out, const char *style, const struct trace_value *value,
		 const struct trace_record *record)
{
	struct sonde_bytes target = value_bytes(value, record);
	struct cursor bytes = cursor_over(target.data, target.size);
	uint64_t address = value_number(value, record);
	int kind = tolower((unsigned char)*style);

	if (kind == 's' || kind == 'f' || *style == 'B')
		put_function(out, address, kind != *style, record->context);
	else if (kind == 'm')
		put_mac(out, style, bytes);
	else if (*style == 'U')
		put_uuid(out, style, bytes);
	else if (kind == 'i' && style[1] == '4')
		put_ipv4(out, style, bytes);
	else if (kind == 'i' && style[1] == '6')
		put_ipv6(out, style, bytes);
	else if (kind == 'i')
		put_socket_address(out, style, bytes);
	else if (*style == 'b')
		put_bit_set(out, target, style[1] == 'l');
	else if (address)
		put_address(out, address);
	else
		put_text(out, "(nil)");
}
