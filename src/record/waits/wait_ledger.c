#include "record/waits/wait_ledger.h"

#include "kernel/tasks.h"
#include "record/waits/wait_sleepers.h"

/* Open waits are written in pieces: longer ones with many threads, to keep the file small. */
#define SHORTEST_PIECE (100 * NS_PER_MS)
#define LONGEST_PIECE NS_PER_S
#define PIECE_PER_THREAD NS_PER_MS

/* Under -a a thread still switches after its exit, and must not be taken for a new one. */
#define FORGET_AFTER (5 * NS_PER_S)

/* A thread that started while we attached may have two of each event, and both report. */
#define DUPLICATE_WINDOW (NS_PER_MS / 10)

void ledger_free(struct ledger *ledger)
{
	table_each(slot, &ledger->accounts)
		account_free(slot->pointer);
	table_free(&ledger->accounts);
}

static struct sonde_error *pass_on(const struct ledger *ledger, const struct item *item)
{
	return ledger->outlet.sink(ledger->outlet.context, item);
}

static void count_as_lost(const struct ledger *ledger, uint64_t time)
{
	ledger->outlet.pipeline->quality.wall.lost += time;
}

/* Gives NULL for a thread whose time is not accounted for. */
static struct sonde_error *find_account(struct ledger *ledger, pid_t pid, pid_t tid,
					struct account **found)
{
	*found = table_pointer(&ledger->accounts, (uint32_t)tid);
	if (*found || !ledger->is_on || !has_own_waits(pid, tid, ledger->own_pid))
		return NULL;

	AUTO_FREE struct account *account = malloc(sizeof *account);
	struct table_slot *slot = account ? table_insert(&ledger->accounts, (uint32_t)tid) : NULL;
	uint64_t now = ledger->outlet.now;

	TRY_ALLOC(slot);
	*account = (struct account){ &ledger->outlet, pid, tid, .began = now, .paid_until = now };
	*found = slot->pointer = TAKE(account);
	return NULL;
}

/* The same for the thread of a record, unless it has exited. */
static struct sonde_error *find_living(struct ledger *ledger, const struct item *item,
				       struct account **found)
{
	TRY(find_account(ledger, item->sample.pid, item->sample.tid, found));

	struct account *account = *found;

	if (account && account->phase == PHASE_EXITED) {
		account->began = ledger->outlet.now;
		*found = NULL;
	} else if (account) {
		account->cpu = item->sample.cpu;
		memcpy(account->comm, item->comm, sizeof account->comm);
	}
	return NULL;
}

/* For a record that shows what the thread has been doing until now. */
static void resolve_phase(struct account *account, enum wall_state state)
{
	if (account->phase == PHASE_SEEN_RUNNABLE || account->phase == PHASE_FORKED)
		account->state = state;
	account->phase = PHASE_NORMAL;
}

static struct sonde_error *on_switch(struct ledger *ledger, struct account *account,
				     enum wall_state state)
{
	bool comes_in = state == WALL_RUNNING;

	if (account->phase == PHASE_SEEN_BLOCKED && !comes_in) /* it was seen after this switch */
		account->state = WALL_RUNNING;
	if (account->state == state && ledger->outlet.now - account->began < DUPLICATE_WINDOW)
		return NULL;
	if (account->state && (account->state == WALL_RUNNING) == comes_in) /* one is missing */
		count_as_lost(ledger, account_abandon(account));
	resolve_phase(account, comes_in ? WALL_PREEMPTED : WALL_RUNNING);
	return account_enter(account, state);
}

static struct sonde_error *close_account(struct account *account)
{
	if (account->phase == PHASE_SEEN_RUNNABLE) /* with no sample to show that it ran */
		account->state = account->outlet->pipeline->quality.kernel_denied ? WALL_RUNNING
										  : WALL_PREEMPTED;
	TRY(account_enter(account, WALL_NONE));
	return account_settle(account, true);
}

static void show_running(struct account *account)
{
	if (account->phase == PHASE_SEEN_RUNNABLE)
		resolve_phase(account, WALL_RUNNING);
}

/* Under -G, the forks, execs and exits of other cgroups come too. They never switch in. */
static struct sonde_error *on_exit_of(struct account *account)
{
	show_running(account);
	TRY(close_account(account));
	account->phase = PHASE_EXITED;
	return NULL;
}

static struct sonde_error *on_thread_news(struct ledger *ledger, const struct item *item,
					  enum wait_news news)
{
	struct account *account;

	TRY(find_living(ledger, item, &account));
	if (!account)
		return NULL;
	switch (news) {
	case NEWS_RUNS:
		return on_switch(ledger, account, WALL_RUNNING);
	case NEWS_BLOCKS:
		return on_switch(ledger, account, WALL_BLOCKED);
	case NEWS_IS_PREEMPTED:
		return on_switch(ledger, account, WALL_PREEMPTED);
	case NEWS_WAS_BLOCKED:
		TRY(account_enter(account, WALL_BLOCKED));
		account->phase = PHASE_SEEN_BLOCKED;
		return NULL;
	case NEWS_WAS_RUNNABLE:
		account->phase = PHASE_SEEN_RUNNABLE;
		return NULL;
	default:
		account_abandon(account);
		return on_exit_of(account);
	}
}

static struct sonde_error *settle_all(struct ledger *ledger)
{
	AUTO_VEC task_list forgotten = { 0 };

	ledger->settled_at = ledger->outlet.now;
	table_each(slot, &ledger->accounts) {
		struct account *account = slot->pointer;

		TRY(account_settle(account, false));
		if (!account->state && account->phase != PHASE_SEEN_RUNNABLE &&
		    ledger->outlet.now - account->began > FORGET_AFTER)
			TRY_ALLOC(vec_push(&forgotten, account->tid));
	}
	vec_each(tid, &forgotten) {
		account_free(table_pointer(&ledger->accounts, (uint32_t)*tid));
		table_remove(&ledger->accounts, (uint32_t)*tid);
	}
	return NULL;
}

static struct sonde_error *on_tick(struct ledger *ledger)
{
	uint64_t piece =
		MIN(MAX(ledger->accounts.count * PIECE_PER_THREAD, SHORTEST_PIECE), LONGEST_PIECE);

	return ledger->outlet.now - ledger->settled_at >= piece ? settle_all(ledger) : NULL;
}

static struct sonde_error *stop(struct ledger *ledger, bool is_gap)
{
	ledger->is_on = false;
	ledger->gap_start = ledger->outlet.now;
	ledger->gap_threads = ledger->gap_sampled = 0;
	table_each(slot, &ledger->accounts) {
		struct account *account = slot->pointer;

		ledger->gap_threads += is_gap && account->phase != PHASE_EXITED;
		TRY(close_account(account));
	}
	ledger_free(ledger);
	return NULL;
}

static void start(struct ledger *ledger)
{
	uint64_t missed = (ledger->outlet.now - ledger->gap_start) * ledger->gap_threads;

	count_as_lost(ledger, missed - MIN(missed, ledger->gap_sampled));
	ledger->gap_threads = 0;
	ledger->is_on = true;
}

static struct sonde_error *on_news(struct ledger *ledger, const struct item *item)
{
	enum wait_news news = item->record->misc;

	switch (news) {
	case NEWS_START:
		start(ledger);
		return NULL;
	case NEWS_STOP:
	case NEWS_GAP:
		return stop(ledger, news == NEWS_GAP);
	case NEWS_TICK:
		return on_tick(ledger);
	default:
		return on_thread_news(ledger, item, news);
	}
}

static struct sonde_error *on_stack(struct ledger *ledger, const struct item *item)
{
	struct account *account;

	TRY(find_living(ledger, item, &account));
	return account ? account_take_stack(account, item) : NULL;
}

static struct sonde_error *on_clock(struct ledger *ledger, const struct item *item)
{
	struct account *account;

	TRY(find_living(ledger, item, &account));
	ledger->gap_sampled += item->sample.period;
	if (account)
		show_running(account);
	return account && account->state ? account_take_clock(account, item)
					 : pass_on(ledger, item);
}

static struct sonde_error *on_task(struct ledger *ledger, const struct item *item)
{
	struct account *account;
	struct task_record task;

	TRY(task_decode(item->record, &task));
	TRY(find_account(ledger, task.pid, task.tid, &account));
	if (!account)
		return NULL;
	if (item->record->type == PERF_RECORD_EXIT)
		return on_exit_of(account);
	if (account->phase == PHASE_EXITED)
		TRY(account_enter(account, WALL_NONE));
	account->pid = task.pid;
	if (!account->state)
		account->phase = PHASE_FORKED;
	return NULL;
}

/* A thread that execs takes the place and the tid of its main thread, and its own has no exit. */
static struct sonde_error *end_other_threads(struct ledger *ledger, pid_t pid, bool *any_ran)
{
	table_each(slot, &ledger->accounts) {
		struct account *account = slot->pointer;

		if (account->pid != pid || !account->state)
			continue;
		*any_ran = true;
		TRY(on_exit_of(account));
	}
	return NULL;
}

/* Stacks that are held back must be written while their addresses still mean the same. */
static struct sonde_error *on_exec(struct ledger *ledger, const struct item *item)
{
	struct account *account;

	TRY(find_account(ledger, item->sample.pid, item->sample.tid, &account));
	if (!account)
		return NULL;
	show_running(account);

	bool is_followed = account->state || ledger->awaits_exec;

	ledger->awaits_exec = false;
	if (account->phase == PHASE_EXITED)
		TRY(end_other_threads(ledger, account->pid, &is_followed));
	if (is_followed)
		TRY(account_enter(account, WALL_RUNNING));
	return account_settle(account, true);
}

/* So must those in a library whose place another takes. Most mappings need no search for them. */
static struct sonde_error *on_mapping(struct ledger *ledger, uint32_t tid)
{
	const struct thread *thread = table_pointer(&ledger->outlet.pipeline->machine.threads, tid);
	struct account *account = table_pointer(&ledger->accounts, tid);

	if (!thread || !account)
		return NULL;
	if (thread->process->threads == 1)
		return account_take_space(account, thread->process->space);
	table_each(slot, &ledger->accounts) {
		struct account *other = slot->pointer;

		if (other->pid == account->pid)
			TRY(account_take_space(other, thread->process->space));
	}
	return NULL;
}

static struct sonde_error *take_item(void *context, const struct item *item)
{
	struct ledger *ledger = context;
	const struct perf_event_header *record = item->record;

	ledger->outlet.now = MAX(ledger->outlet.now, item->sample.time);
	if (record->type == RECORD_WAIT_NEWS)
		return on_news(ledger, item);
	if (is_sample(item) && item->event == ledger->outlet.events[WALL_BLOCKED])
		return on_stack(ledger, item);
	if (is_sample(item) && item->event == ledger->outlet.events[WALL_RUNNING])
		return on_clock(ledger, item);
	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
		TRY(on_task(ledger, item));
	/* Those without a time describe what ran before. */
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC &&
	    item->sample.time)
		TRY(on_exec(ledger, item));
	if (item->mapped && item->mapped->kind == MODULE_FILE)
		TRY(on_mapping(ledger, (uint32_t)item->sample.tid));
	return pass_on(ledger, item);
}

void ledger_start(struct ledger *ledger, struct pipeline *pipeline, bool starts_at_exec)
{
	*ledger = (struct ledger){ { pipeline, pipeline->sink, pipeline->sink_context },
				   .own_pid = getpid(),
				   .awaits_exec = starts_at_exec };
	for (enum wall_state state = WALL_RUNNING; state < WALL_STATES; state++)
		ledger->outlet.events[state] = wall_event(pipeline->catalog, state);
	pipeline->sink = take_item;
	pipeline->sink_context = ledger;
}
