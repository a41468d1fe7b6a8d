#include "output/page/page.h"

#include "output/page/page_facts.h"
#include "output/page/page_lines.h"
#include "output/page/page_tables.h"
#include "output/stack_path.h"

struct thread_key {
	pid_t pid, tid;
	char name[COMM_SIZE];
};

struct page_event {
	struct weight weight;
	uint32_t place; /* among those that have samples */
	bool tells_of_memory;
};

struct page {
	struct replay *replay;
	bool counts_samples;
	struct page_stacks stacks;
	struct page_lines lines;
	struct page_rows rows;
	VEC(struct page_event) events; /* by catalog index */
	struct interner threads, main_threads;
	struct table main_thread_by_pid;
	stack_path path;
	struct overview overview;
};

static void page_free(struct page *page)
{
	page_stacks_free(&page->stacks);
	page_lines_free(&page->lines);
	page_rows_free(&page->rows);
	vec_free(&page->events);
	interner_free(&page->threads);
	interner_free(&page->main_threads);
	table_free(&page->main_thread_by_pid);
	vec_free(&page->path);
	contention_free(&page->overview.contention);
	accesses_free(&page->overview.accesses);
	labels_free(&page->overview.labels);
}

static struct sonde_error *number_thread(struct interner *threads, const struct item *item,
					 uint32_t *number)
{
	struct thread_key key = { item->sample.pid, item->sample.tid };

	memcpy(key.name, item->comm, strnlen(item->comm, COMM_SIZE - 1));
	return intern(threads, &key, sizeof key, number);
}

/* A process has the name of its main thread, which need not have any samples. */
static struct sonde_error *name_process(struct page *page, const struct item *item)
{
	uint32_t number;

	if (item->sample.pid != item->sample.tid || !*item->comm)
		return NULL;
	TRY(number_thread(&page->main_threads, item, &number));

	struct table_slot *slot =
		table_insert(&page->main_thread_by_pid, (uint32_t)item->sample.pid);

	TRY_ALLOC(slot);
	slot->number = number;
	return NULL;
}

static struct sonde_error *find_stack(struct page *page, const struct item *item, uint32_t *node)
{
	*node = path_keep_shared(&page->path, item, stack_levels(item), 0);
	while (page->path.count < stack_levels(item)) {
		const struct site *site = site_at_level(item, page->path.count);

		TRY(page_stacks_descend(&page->stacks, 0, site, node));
		TRY_ALLOC(vec_push(&page->path, (struct path_step){ site, *node }));
	}
	return NULL;
}

/* After find_stack. A wait counts for the line of its waiter. */
static struct sonde_error *find_line(struct page *page, const struct item *item, uint32_t *line)
{
	const struct frame *owner = waiter_of(item);
	size_t inner = owner == &item->leaf ? 0 : (size_t)(owner - item->frames);
	uint32_t node = page->path.items[stack_levels(item) - 1 - inner].node;

	return page_lines_find(&page->lines, owner->site, page->stacks.tree.nodes.items[node].key,
			       line);
}

static struct sonde_error *add_events(struct page *page)
{
	const struct catalog *catalog = page->replay->pipeline->catalog;

	for (size_t i = page->events.count; i < catalog->events.count; i++) {
		bool tells = tells_of_memory(page->replay, &catalog->events.items[i]);

		TRY_ALLOC(vec_push(&page->events, (struct page_event){ .tells_of_memory = tells }));
	}
	return NULL;
}

static uint64_t time_of(const struct item *item)
{
	bool is_known = item->event->attr.sample_type & PERF_SAMPLE_TIME &&
			item->sample.time < FIRST_MADE_UP_TIME;

	return is_known ? item->sample.time : 0;
}

static struct sonde_error *add_sample(struct page *page, const struct item *item)
{
	struct page_row row = { .event = (uint32_t)item->event->index,
				.time = time_of(item),
				.weight = { page->counts_samples ? 1 : item->sample.period, 1 } };
	size_t known_threads = page->threads.all.count;

	TRY(add_events(page));
	TRY(number_thread(&page->threads, item, &row.thread));
	if (row.thread == known_threads)
		TRY(name_process(page, item));
	TRY(find_stack(page, item, &row.stack));
	TRY(find_line(page, item, &row.line));
	if (row.time)
		page_rows_begin_by(&page->rows, wall_start_of(item));
	weight_add(&page->events.items[row.event].weight, row.weight);
	if (page->events.items[row.event].tells_of_memory && item->data)
		TRY(accesses_add(&page->overview.accesses, item));
	return page_rows_add(&page->rows, row);
}

static struct sonde_error *add_item(void *page, const struct item *item)
{
	if (item->record->type == PERF_RECORD_COMM)
		return name_process(page, item);
	return is_sample(item) && !is_filtered_out(item) ? add_sample(page, item) : NULL;
}

static struct sonde_error *gather(struct page *page, const struct page_options *options)
{
	unsigned wants = WANT_NAMES | WANT_STACKS | WANT_LINES;

	TRY(page_stacks_init(&page->stacks, options->keeps_mangled));
	TRY(replay_add_trace_events(page->replay));
	TRY(add_events(page));
	vec_each(event, &page->events)
		wants |= event->tells_of_memory ? WANT_DATA : 0;
	page->replay->pipeline->wants = wants | (options->omits_inlines ? 0 : WANT_INLINES);
	return wall_clock_run(page->replay, add_item, page);
}

static void pack_heading(struct packer *packer, const struct replay *replay)
{
	struct json *json = &packer->json;

	pack_title(packer, replay);
	json_open(json, "facts", '[');
	pack_facts(packer, replay);
	json_close(json, ']');
	json_open(json, "trust", '[');
	pack_trust(packer, replay);
	json_close(json, ']');
	json_text(json, "difference", NULL);
}

static void pack_events(struct packer *packer, struct page *page)
{
	const struct catalog_event *events = page->replay->pipeline->catalog->events.items;
	uint32_t place = 0;

	json_open(&packer->json, "events", '[');
	vec_each(event, &page->events) {
		if (event->weight.samples) {
			pack_event(packer, &events[event - page->events.items], event->weight,
				   page->counts_samples);
			event->place = place++;
		}
	}
	json_close(&packer->json, ']');
}

static void pack_threads(struct packer *packer, const struct page *page)
{
	json_open(&packer->json, "threads", '[');
	vec_each(each, &page->threads.all) {
		const struct thread_key *thread = each->bytes, *leader = thread;
		const struct table_slot *slot =
			table_find(&page->main_thread_by_pid, (uint32_t)thread->pid);

		if (slot)
			leader = interned_at(&page->main_threads, (uint32_t)slot->number);
		pack_thread(packer, thread->pid, thread->tid, thread->name, leader->name);
	}
	json_close(&packer->json, ']');
}

static struct sonde_error *pack_samples(struct packer *packer, struct page *page)
{
	struct page_rows *rows = &page->rows;

	TRY(page_rows_finish(rows, &page->stacks));
	pack_time(packer, rows);
	json_open(&packer->json, "samples", '{');
	pack_row_places(packer, rows);
	pack_column(packer, "event", row, &rows->all, page->events.items[row->event].place);
	pack_column(packer, "count", row, &rows->all, row->weight.samples);
	pack_column(packer, "weight", row, &rows->all, row->weight.period);
	json_close(&packer->json, '}');
	return NULL;
}

struct sonde_error *put_page(struct buffer *out, struct replay *replay,
			     const struct page_options *options, struct page_gaps *gaps)
{
	CLEANUP(page_free)
	struct page page = {
		replay,
		.counts_samples = options->weighing == WEIGH_SAMPLES,
		.overview = { replay,
			      .labels = { LABELS_FULL, .keeps_mangled = options->keeps_mangled },
			      .has_full_paths = true },
	};
	CLEANUP(packer_free) struct packer packer;

	packer_init(&packer);
	TRY(gather(&page, options));
	*gaps = (struct page_gaps){ .samples = !page.rows.all.count,
				    .exceptions = has_exceptions(replay) && !can_read_again(replay),
				    .lines = !page.lines.all.count };
	pack_heading(&packer, replay);
	pack_events(&packer, &page);
	pack_threads(&packer, &page);
	TRY(pack_stacks(&packer, &page.stacks));
	TRY(pack_samples(&packer, &page));
	pack_lines(&packer, &page.lines, &page.stacks);
	json_open(&packer.json, "sources", '[');
	if (options->has_source)
		TRY(pack_excerpts(&packer, &page.lines, &page.rows, &gaps->source_files));
	json_close(&packer.json, ']');
	TRY(pack_memory(&packer, &page.overview));
	TRY(pack_exceptions(&packer, replay, options->keeps_mangled));
	return packer_finish(&packer, out);
}
