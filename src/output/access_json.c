#include "output/access_json.h"

/* In each list of names, the first is for the value 1, or for the lowest bit. */
static void json_choice(struct json *json, const char *key, unsigned value,
			const char *const *names)
{
	if (value)
		json_text(json, key, names[value - 1]);
}

static void json_bit_names(struct json *json, const char *key, unsigned flags,
			   const char *const *names)
{
	if (!flags)
		return;
	json_open(json, key, '[');
	for (; flags; flags &= flags - 1)
		json_text(json, NULL, names[__builtin_ctz(flags)]);
	json_close(json, ']');
}

static void json_known(struct json *json, const char *key, uint64_t value,
		       void (*write)(struct json *, const char *, uint64_t))
{
	if (value)
		write(json, key, value);
}

void json_access(struct json *json, const struct sonde_access *access)
{
	static const char *const operations[] = { "load", "store", "prefetch", "execute" };
	static const char *const outcomes[] = { "hit", "miss" };
	static const char *const distances[] = { "core", "node", "socket", "board" };
	static const char *const snoops[] = {
		"none", "hit", "miss", "modified", "forwarded", "peer"
	};
	static const char *const tlbs[] = { "L1", "L2", "walker", "fault" };
	static const char *const blocks[] = { "data", "address" };

	if (!access->operation && !access->level)
		return;
	json_open(json, "access", '{');
	json_choice(json, "operation", access->operation, operations);
	if (access->level)
		json_text(json, "level", sonde_level_name(access->level));
	json_choice(json, "outcome", access->outcome, outcomes);
	json_bool(json, "is_remote", access->is_remote);
	json_choice(json, "distance", access->distance, distances);
	json_known(json, "region", access->region, json_number);
	json_bit_names(json, "snoop", access->snoop, snoops);
	json_bit_names(json, "tlb", access->tlb, tlbs);
	json_choice(json, "tlb_outcome", access->tlb_outcome, outcomes);
	json_bool(json, "is_locked", access->is_locked);
	json_bit_names(json, "blocked", access->blocked, blocks);
	json_known(json, "latency", access->latency, json_number);
	json_known(json, "instruction_latency", access->instruction_latency, json_number);
	json_known(json, "retire_latency", access->retire_latency, json_number);
	json_known(json, "address", access->address, json_address);
	json_known(json, "physical_address", access->physical_address, json_address);
	json_known(json, "page_size", access->page_size, json_number);
	json_close(json, '}');
}
