#include "output/script/script_calls.h"

#include "output/text.h"

enum {
	MAX_DEPTH = 1024,
	CALL_SIZE = 4, /* where the code is not known */
	WIDTH_STEP = 32,
	LEAST_MARGIN = 4,
	MOST_MARGIN = 52,
};

/* In place of a return address, since a handler may go back to anywhere. */
#define IN_EXCEPTION UINT64_MAX

typedef VEC(uint64_t) return_list;

static struct sonde_error *returns_of(struct calls *calls, const struct item *item,
				      return_list **returns)
{
	/* Every CPU has an idle thread, and all of them have the id 0. */
	uint64_t key = item->sample.tid > 0 ? (uint64_t)item->sample.tid
					    : BIT(32) | (uint32_t)item->sample.cpu;
	struct table_slot *slot = table_insert(&calls->threads, key);

	TRY_ALLOC(slot && (slot->pointer || (slot->pointer = calloc(1, sizeof **returns))));
	*returns = slot->pointer;
	return NULL;
}

static uint64_t return_of_call(const struct item *item)
{
	const struct flow_facts *facts = &item->traced.facts;

	return facts->exception ? IN_EXCEPTION : item->sample.ip + (facts->code_size ?: CALL_SIZE);
}

/* longjmp leaves several calls at once, and one from before the trace began leaves none. */
static void return_to(return_list *returns, uint64_t address)
{
	for (size_t i = returns->count; i--;) {
		if (returns->items[i] == address) {
			returns->count = i;
			return;
		}
	}
}

struct sonde_error *calls_follow(struct calls *calls, const struct item *item, size_t *depth)
{
	unsigned flags = item->branch_flags;
	uint64_t target = item->sample.address;
	return_list *returns;

	TRY(returns_of(calls, item, &returns));
	if (flags & IS_TRACE_BEGIN)
		returns->count = 0;
	else if (flags & IS_RETURN)
		return_to(returns, item->traced.facts.is_exception_return ? IN_EXCEPTION : target);
	else if (flags & IS_CALL && target && target != return_of_call(item) &&
		 returns->count < MAX_DEPTH)
		TRY_ALLOC(vec_push(returns, return_of_call(item)));
	*depth = returns->count + !!(flags & IS_RETURN);
	return NULL;
}

void calls_end_column(struct calls *calls, struct buffer *out, size_t start)
{
	size_t used = out->size - start;

	if (used > calls->column_width || (used && used + MOST_MARGIN < calls->column_width))
		calls->column_width = roundup(used + LEAST_MARGIN, WIDTH_STEP);
	append_padding(out, start, calls->column_width);
}

void calls_free(struct calls *calls)
{
	table_each(slot, &calls->threads) {
		return_list *returns = slot->pointer;

		if (returns)
			vec_free(returns);
		free(returns);
	}
	table_free(&calls->threads);
}
