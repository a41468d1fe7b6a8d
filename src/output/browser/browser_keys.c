/* What each key does. */
#include "output/browser/browser.h"
#include "output/browser/browser_listing.h"

enum {
	SIDEWAYS_STEP = 8,
};

static struct place *place_of(struct browser *browser)
{
	return &browser->places[browser->page];
}

static bool move(struct browser *browser, int key)
{
	struct place *place = place_of(browser);
	size_t last = MAX(browser_row_count(browser), 1) - 1, page = browser_height(browser);
	size_t to = place->selected;

	if (key == PRESSED_UP || key == 'k') {
		to -= to > 0;
	} else if (key == PRESSED_DOWN || key == 'j') {
		to++;
	} else if (key == PRESSED_PAGE_UP) {
		to -= MIN(to, page);
		place->top -= MIN(place->top, page);
	} else if (key == PRESSED_PAGE_DOWN || key == ' ') {
		to += page;
		place->top += page;
	} else if (key == PRESSED_HOME || key == 'g') {
		to = 0;
	} else if (key == PRESSED_END || key == 'G') {
		to = last;
	} else {
		return false;
	}
	place->selected = MIN(to, last);
	browser->follows_selection |= browser->page == PAGE_FUNCTIONS;
	return true;
}

static void centre_on(struct browser *browser, size_t line)
{
	*place_of(browser) = (struct place){ line, line - MIN(line, browser_height(browser) / 2) };
}

/* Of two that cost the same, the earlier counts as hotter. */
static bool is_hotter(const struct text_line *a, const struct text_line *b)
{
	return a->percent != b->percent ? a->percent > b->percent : a < b;
}

/* To the neighbour in cost of `from`. Without one, to the hottest or the coolest of all. */
static bool go_by_heat(struct browser *browser, const struct text_line *from, bool to_hotter)
{
	const struct text_line *best = NULL;

	vec_each(line, &browser->lines)
		if (line->percent > 0 && line != from &&
		    (!from || is_hotter(line, from) == to_hotter) &&
		    (!best || is_hotter(line, best) != to_hotter))
			best = line;
	if (best)
		centre_on(browser, (size_t)(best - browser->lines.items));
	return best;
}

static void find_next(struct browser *browser)
{
	for (size_t step = 1; step <= browser->lines.count; step++) {
		size_t line = (place_of(browser)->selected + step) % browser->lines.count;

		if (strcasestr(browser->lines.items[line].text, buffer_text(&browser->sought))) {
			centre_on(browser, line);
			return;
		}
	}
}

static struct sonde_error *turn_to(struct browser *browser, enum browser_page page)
{
	browser->page = page;
	browser->indent = 0;
	if (page != PAGE_FUNCTIONS)
		*place_of(browser) = (struct place){ 0 };
	TRY(browser_write_page(browser));
	go_by_heat(browser, NULL, false);
	return NULL;
}

static struct sonde_error *obey_on_text(struct browser *browser, int key)
{
	size_t selected = place_of(browser)->selected;
	const struct text_line *line =
		selected < browser->lines.count ? &browser->lines.items[selected] : NULL;

	if (key == 'q' || key == PRESSED_ESCAPE || (key == PRESSED_LEFT && !browser->indent))
		return turn_to(browser, PAGE_FUNCTIONS);
	if (key == 's' && browser->page == PAGE_LISTING) {
		browser->lister->printer.style.omits_source ^= true;
		return turn_to(browser, PAGE_LISTING);
	}
	if (key == PRESSED_LEFT)
		browser->indent -= SIDEWAYS_STEP;
	else if (key == PRESSED_RIGHT)
		browser->indent += SIDEWAYS_STEP;
	else if (key == 'H')
		go_by_heat(browser, NULL, false);
	else if (key == 'n')
		find_next(browser);
	else if ((key == '\t' || key == PRESSED_BACK_TAB) &&
		 !go_by_heat(browser, line, key != '\t'))
		go_by_heat(browser, NULL, key != '\t');
	return NULL;
}

static struct sonde_error *switch_event(struct browser *browser, bool backwards)
{
	size_t count = browser->profile->events.count;

	for (size_t tried = 0; tried < count; tried++) {
		browser->event = (browser->event + (backwards ? count - 1 : 1)) % count;
		if (profile_of(browser->profile, browser->event)->recorded.samples)
			break;
	}
	return browser_update(browser);
}

/* The rows that a selection is under come before it, so its function is the last at depth 0. */
static void go_up_to(struct browser *browser, uint32_t depth)
{
	while (browser_selection(browser)->depth > depth)
		place_of(browser)->selected--;
}

/* After a change that may take branches away. */
static struct sonde_error *rearrange(struct browser *browser)
{
	uint64_t key = TABLE_FREE;

	if (browser_selection(browser) && browser->follows_selection) {
		go_up_to(browser, 0);
		key = browser_selection(browser)->key;
	}
	TRY(outline_lay_out(&browser->outline));
	place_of(browser)->selected = 0;
	browser_reselect(browser, key);
	return NULL;
}

static struct sonde_error *obey_on_row(struct browser *browser, const struct outline_row *row,
				       int key)
{
	enum fold fold = FOLD_CLOSED;

	if (key == 'a') {
		browser->follows_selection = true;
		browser->listed = function_to_list(browser->profile, browser->event, row->function);
		return turn_to(browser, PAGE_LISTING);
	}
	if (key == PRESSED_LEFT && row->mark != '-') {
		go_up_to(browser, row->depth - (row->depth > 0));
		return NULL;
	}
	if (key == PRESSED_RIGHT && row->mark != '+') {
		place_of(browser)->selected += row->mark == '-';
		return NULL;
	}
	if (key == 'e')
		fold = FOLD_ALL_OPEN;
	else if (key == '\n' || key == '+' || key == PRESSED_RIGHT)
		fold = row->mark == '+' ? FOLD_OPEN : FOLD_CLOSED;
	else if (key != 'c' && key != PRESSED_LEFT)
		return NULL;
	browser->follows_selection = true;
	return outline_fold(&browser->outline, place_of(browser)->selected, fold);
}

static struct sonde_error *obey_on_functions(struct browser *browser, int key)
{
	struct outline *outline = &browser->outline;
	const struct outline_row *row = browser_selection(browser);

	switch (key) {
	case 'q':
		browser->has_quit = true;
		return NULL;
	case '\t':
	case PRESSED_BACK_TAB:
		return switch_event(browser, key != '\t');
	case 'o':
		outline->is_by_total ^= true;
		outline_rank(outline);
		return rearrange(browser);
	case 'v':
		outline->direction = outline->direction == TO_CALLERS ? TO_CALLEES : TO_CALLERS;
		return rearrange(browser);
	case 'E':
	case 'C':
		outline->opens_functions = key == 'E';
		table_free(&outline->folds);
		return rearrange(browser);
	case PRESSED_ESCAPE:
		outline->search.size = 0;
		return rearrange(browser);
	default:
		return row ? obey_on_row(browser, row, key) : NULL;
	}
}

static struct sonde_error *type(struct browser *browser, int key)
{
	struct buffer *text = browser_search(browser);

	browser->is_typing = key != '\n' && key != PRESSED_ESCAPE;
	if (key == PRESSED_ESCAPE)
		text->size = 0;
	else if (key == '\b') /* a whole character of UTF-8 */
		while (text->size && (text->data[--text->size] & 0xc0) == 0x80)
			continue;
	else if (key >= ' ' && key <= UINT8_MAX)
		put_char(text, (char)key);
	if (browser->page == PAGE_FUNCTIONS)
		return rearrange(browser);
	if (key == '\n')
		find_next(browser);
	return NULL;
}

struct sonde_error *browser_obey(struct browser *browser, int key)
{
	if (key == PRESSED_OTHER)
		return browser->page == PAGE_TRUST ? browser_write_page(browser) : NULL;
	if (browser->is_typing)
		return type(browser, key);
	if (key == '/') {
		browser_search(browser)->size = 0;
		return type(browser, 0);
	}
	if (key == 'h' || key == '?' || key == PRESSED_HELP || key == 'i')
		return turn_to(browser, key == 'i' ? PAGE_TRUST : PAGE_HELP);
	browser->is_frozen ^= key == 'f' && browser->is_live;
	browser->zeroes ^= key == 'z' && browser->is_live;
	if (move(browser, key))
		return NULL;
	return browser->page == PAGE_FUNCTIONS ? obey_on_functions(browser, key)
					       : obey_on_text(browser, key);
}
