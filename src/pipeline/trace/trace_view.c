#include "pipeline/trace/trace_view.h"

enum {
	SMALLEST_PAGE = KiB(4),
};

void view_free(struct view *view)
{
	vec_each(thread, &view->threads)
		free(*thread);
	vec_free(&view->threads);
	table_free(&view->newest);
	sonde_error_free(TAKE(view->error));
}

void view_revisit(struct view *view, const struct traced_thread *thread)
{
	if (view->thread != thread)
		memset(view->windows, 0, sizeof view->windows);
	view->thread = thread;
}

static struct sonde_error *become(struct view *view, const struct traced_thread *wanted)
{
	struct table_slot *slot = table_insert(&view->newest, (uint32_t)wanted->tid);

	TRY_ALLOC(slot);

	struct traced_thread *thread = slot->pointer;

	if (!thread || thread->pid != wanted->pid || thread->space != wanted->space ||
	    !equal(thread->comm, wanted->comm)) {
		TRY_ALLOC(vec_reserve(&view->threads, 1) && (thread = malloc(sizeof *thread)));
		*thread = *wanted;
		slot->pointer = view->threads.items[view->threads.count++] = thread;
	}
	view_revisit(view, thread);
	return NULL;
}

static void find_thread(struct view *view, int32_t pid, int32_t tid)
{
	const struct era *named = era_at(&view->history->threads, tid, view->earliest);
	struct traced_thread thread = { named ? named->pid : pid, tid };

	view->era = era_at(&view->history->processes, thread.pid, view->earliest);
	thread.space = view->era ? view->era->space : NULL;
	/* A thread that names itself does so at its start. */
	if (named && view->era && !view->is_exact)
		named = era_at(&view->history->threads, tid, MIN(view->latest, view->era->end - 1));
	if (named)
		memcpy(thread.comm, named->comm, sizeof thread.comm);
	else
		thread_name(view->machine, tid, thread.comm);
	view->error = error_first(view->error, become(view, &thread));
}

void view_enter(struct view *view, int32_t pid, int32_t tid, bool is_guest)
{
	view->is_guest = is_guest;
	memset(view->windows, 0, sizeof view->windows);
	find_thread(view, pid, tid);
}

void view_set_moment(struct view *view, uint64_t moment)
{
	view->earliest = MAX(view->earliest, moment);
	find_thread(view, view->thread->pid, view->thread->tid);
}

static const struct era *next_possible(const struct view *view, const struct era *era)
{
	return era && era->end != UINT64_MAX && era->end <= view->latest ? era + 1 : NULL;
}

/* Code that only a later era has shows that the trace has come to that era. */
static const struct map *find_in_process(struct view *view, uint64_t address)
{
	const struct map *map = space_find(view->thread->space, address);
	const struct era *era = view->era;

	while (!map && (era = next_possible(view, era)))
		if ((map = space_find(era->space, address)))
			view_set_moment(view, era[-1].end);
	return map;
}

static bool may_be_replaced(const struct view *view, const struct map *map, uint64_t address)
{
	for (const struct era *era = view->era; (era = next_possible(view, era));) {
		const struct map *other = space_find(era->space, address);

		if (other && (other->module != map->module ||
			      other->start - other->offset != map->start - map->offset))
			return true;
	}
	return false;
}

/* Gives why there is no code, or NULL. */
static const char *find_code(struct view *view, uint64_t address, struct code_window *window,
			     const struct module **module)
{
	const char *why = NULL;

	if (view->is_guest)
		return "it is a guest's, and a recording does not hold such code";

	const struct map *own = find_in_process(view, address);
	const struct map *map = own ?: space_find(view->machine->kernel_space, address);
	struct map page;

	if (!map || map->module->kind == MODULE_UNMAPPED)
		return "nothing was mapped at that address";
	*module = map->module == view->machine->kernel.outside ? NULL : map->module;
	if (own && !view->is_exact && next_possible(view, view->era)) {
		if (may_be_replaced(view, map, address))
			return "other code replaced it during this stretch of trace, and no "
			       "timestamp tells when";
		page.start = MAX(map->start, address - address % SMALLEST_PAGE);
		page.end = MIN(map->end - 1, address | (SMALLEST_PAGE - 1)) + 1;
		page.offset = map->offset + (page.start - map->start);
		page.module = map->module;
		map = &page;
	}
	view->error = error_first(view->error,
				  code_images_find(view->images, map, address, window, &why));
	return why;
}

static size_t read_window(const struct code_window *window, uint64_t address, void *bytes,
			  size_t size)
{
	uint64_t into = address - window->start;

	if (into >= window->size)
		return 0;
	size = MIN(size, window->size - into);
	memcpy(bytes, window->bytes + into, size);
	return size;
}

size_t view_read(void *context, uint64_t address, void *bytes, size_t size)
{
	struct view *view = context;
	struct code_window window = { 0 };
	const struct module *module;

	for (size_t i = 0, got; i < VIEW_WINDOWS; i++)
		if ((got = read_window(&view->windows[i], address, bytes, size)))
			return got;
	if (find_code(view, address, &window, &module))
		return 0;
	view->windows[view->misses++ % VIEW_WINDOWS] = window;
	return read_window(&window, address, bytes, size);
}

const char *view_why_missing(struct view *view, uint64_t address, const struct module **module)
{
	struct code_window window;

	*module = NULL;
	return find_code(view, address, &window, module) ?: "its code ends inside an instruction";
}
