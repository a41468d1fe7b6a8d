#include "record/waits/wait_account.h"

#include "record/waits/wait_news.h"

enum {
	/* A clock keeps part of a period on each CPU, so a thread's next samples may yet come. */
	PERIODS_IN_HAND = 8,
};

static void drop_stack(struct account *account)
{
	wait_stack_free(TAKE(account->stack));
}

void account_free(struct account *account)
{
	drop_stack(account);
	wait_pools_free(&account->pools);
	free(account);
}

/* Anew for each sample, as the namer forgets its functions when the next file starts. */
static struct sonde_error *name_frames(struct namer *namer, struct frame *frames, size_t depth)
{
	for (struct frame *frame = frames; frame < frames + depth; frame++)
		TRY(namer_find_frame(namer, frame->module, frame->offset, frame->is_return,
				     &frame->function));
	return NULL;
}

static struct sonde_error *put_sample(const struct account *account, enum wall_state state,
				      struct wait_stack *stack, uint64_t time, uint16_t misc)
{
	const struct wait_outlet *outlet = account->outlet;
	struct module *cut = outlet->pipeline->machine.modules.cut;
	const struct catalog_event *event = outlet->events[state];
	/* Its size is what a chain must leave room for. */
	struct perf_event_header header = { PERF_RECORD_SAMPLE, misc, KiB(1) };
	struct item item = { &header, event, .leaf.module = cut };

	if (!time)
		return NULL;
	if (stack) {
		TRY(name_frames(&outlet->pipeline->namer, stack->frames, stack->depth));
		item.leaf = stack->frames[0];
		item.frames = stack->frames;
		item.depth = stack->depth;
		item.end = stack->end;
	} else {
		TRY(namer_unknown(&outlet->pipeline->namer, cut, &item.leaf.function));
	}
	header.misc |= item.leaf.module->kind == MODULE_KERNEL ? PERF_RECORD_MISC_KERNEL
							       : PERF_RECORD_MISC_USER;
	item.sample = (struct sonde_sample){
		.id = event->ids.items[0],
		.time = outlet->now,
		.pid = account->pid,
		.tid = account->tid,
		.cpu = account->cpu,
		.ip = item.leaf.address,
		.period = time,
	};
	memcpy(item.comm, account->comm, sizeof item.comm);
	quality_add(&outlet->pipeline->quality, &item);
	return outlet->sink(outlet->context, &item);
}

static struct sonde_error *put_share(void *account, enum wall_state state, struct wait_stack *stack,
				     uint64_t time)
{
	return put_sample(account, state, stack, time, stack ? MISC_ESTIMATED : 0);
}

/* The time since the last call. */
static uint64_t take_time(struct account *account)
{
	uint64_t time = account->outlet->now - account->paid_until;

	account->paid_until = account->outlet->now;
	return time;
}

static uint64_t age_of(const struct account *account)
{
	return account->outlet->now - account->began;
}

static bool is_waiting(const struct account *account)
{
	return account->state == WALL_BLOCKED || account->state == WALL_PREEMPTED;
}

static struct sonde_error *pay_wait(struct account *account)
{
	uint64_t time = take_time(account);

	if (account->stack || is_too_long_to_pool(account->state, age_of(account)))
		return put_sample(account, account->state, account->stack, time, 0);

	struct wait_pool *pool = wait_pools_get(&account->pools, account->state, age_of(account));

	TRY_ALLOC(pool);
	wait_pool_add_time(pool, time, account->outlet->now);
	return NULL;
}

/* Its length, divided by its chance of having had its stack taken. */
static double weight_of(const struct account *account)
{
	uint64_t length = age_of(account) + 1;

	return (double)(account->stride ? length * account->stride : MAX(length, WAIT_TICK));
}

static struct sonde_error *end_wait(struct account *account)
{
	TRY(pay_wait(account));
	if (!account->stack || is_too_long_to_pool(account->state, age_of(account)))
		return NULL;

	struct wait_pool *pool = wait_pools_get(&account->pools, account->state, age_of(account));

	TRY_ALLOC(pool);
	wait_pool_add_witness(pool, (struct witness){ TAKE(account->stack), weight_of(account) },
			      account->outlet->now);
	return NULL;
}

struct sonde_error *account_enter(struct account *account, enum wall_state state)
{
	if (is_waiting(account))
		TRY(end_wait(account));
	else if (account->state == WALL_RUNNING)
		account->unsampled += take_time(account);
	if (is_waiting(account) || state == WALL_RUNNING || !state)
		drop_stack(account);
	if (account->stack && state == WALL_PREEMPTED)
		wait_stack_drop_kernel(account->stack);
	account->state = state;
	account->phase = PHASE_NORMAL;
	account->began = account->paid_until = account->outlet->now;
	return NULL;
}

/* A sleeper's stack is good if no switch has come since before it was read. */
static bool fits(const struct account *account, const struct item *item)
{
	if (item->record->misc & MISC_STACK_AT_SWITCH)
		return !is_waiting(account);
	return account->state == WALL_BLOCKED && !account->stack &&
	       account->began <= item->sample.period;
}

struct sonde_error *account_take_stack(struct account *account, const struct item *item)
{
	if (!fits(account, item))
		return NULL;
	drop_stack(account);
	TRY_ALLOC(account->stack = wait_stack_new(item));
	account->stride = is_waiting(account) ? 0 : item->sample.period;
	return NULL;
}

/* The clock runs through part of each switch, which the switch's records count as waiting. */
struct sonde_error *account_take_clock(struct account *account, const struct item *item)
{
	struct item capped = *item;

	if (account->state == WALL_RUNNING)
		account->unsampled += take_time(account);
	account->clock_period = item->sample.period;
	capped.sample.period = MAX(MIN(item->sample.period, account->unsampled), 1);
	account->unsampled -= MIN(capped.sample.period, account->unsampled);
	return account->outlet->sink(account->outlet->context, &capped);
}

static struct sonde_error *pay_unsampled(struct account *account, bool is_last)
{
	uint64_t in_hand = PERIODS_IN_HAND * (account->clock_period ?: NS_PER_MS);
	uint64_t due = account->unsampled - (is_last ? 0 : MIN(in_hand, account->unsampled));

	account->unsampled -= due;
	return put_sample(account, WALL_RUNNING, NULL, due, 0);
}

struct sonde_error *account_settle(struct account *account, bool is_last)
{
	if (account->state == WALL_RUNNING)
		account->unsampled += take_time(account);
	else if (is_waiting(account) &&
		 (is_last || account->stack || age_of(account) >= LONGEST_HOLD))
		TRY(pay_wait(account));
	vec_each(pool, &account->pools)
		TRY(wait_pool_share(pool, account->outlet->now, is_last, put_share, account));
	if (is_last)
		wait_pools_free(&account->pools);
	return pay_unsampled(account, is_last);
}

struct sonde_error *account_take_space(struct account *account, const struct space *space)
{
	vec_each(pool, &account->pools)
		TRY(wait_pool_renew(pool, space, account->outlet->now, put_share, account));
	return NULL;
}

uint64_t account_abandon(struct account *account)
{
	drop_stack(account);
	account->state = WALL_NONE;
	account->phase = PHASE_NORMAL;
	return take_time(account);
}
