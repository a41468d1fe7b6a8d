#include "output/browser/browser.h"

#include <poll.h>

#include "analysis/wall_clock.h"
#include "output/browser/browser_listing.h"
#include "output/trust.h"

enum {
	LONGEST_WAIT = 500,   /* ms; another thread may get the signal of a new size */
	NARROWEST_TRUST = 60, /* columns */
};

static const char help[] =
	" Everywhere\n"
	"   Up Down k j       move; PgUp, PgDn and Space by pages\n"
	"   Home End g G      go to the start or the end\n"
	"   i                 how far the profile can be trusted\n"
	"   h ? F1            this help\n"
	"   q Esc             go back; q in the functions quits\n"
	" Functions\n"
	"   Enter +           open or close the callers or callees of a row\n"
	"   Right Left        open it; close it, or go to the row above it\n"
	"   e c               open or close all under it\n"
	"   E C               open every function; close everything\n"
	"   v                 switch between callers and callees\n"
	"   o                 order by total or by self cost\n"
	"   /                 only functions or modules with this in the name\n"
	"   a                 annotate: source and instructions, with costs\n"
	"   Tab Shift-Tab     the next or previous event\n"
	" Annotation\n"
	"   H                 the hottest instruction\n"
	"   Tab Shift-Tab     the next cooler or hotter one\n"
	"   s                 hide or show the source\n"
	"   / n               search; find the next\n"
	"   Right Left        scroll sideways\n"
	" sonde top\n"
	"   f                 freeze the screen, or let it go on\n"
	"   z                 start afresh at each update, or let samples fade\n";

static void keep_quiet(const char *text)
{
	(void)text;
}

struct sonde_error *browser_init(struct browser *browser)
{
	struct pipeline *pipeline = browser->replay->pipeline;
	struct search *search = &pipeline->machine.modules.search;

	browser->outline.labels =
		(struct labels){ LABELS_SHORT, .keeps_mangled = browser->keeps_mangled };
	if (browser->terminal) /* they would write over the screen */
		search->warn = search->show_progress = keep_quiet;
	return lister_new(pipeline, browser->keeps_mangled, &browser->lister);
}

void browser_free(struct browser *browser)
{
	terminal_free(TAKE(browser->terminal));
	outline_free(&browser->outline);
	lister_free(TAKE(browser->lister));
	buffer_free(&browser->text);
	buffer_free(&browser->sought);
	vec_free(&browser->lines);
}

struct sonde_error *browser_write_page(struct browser *browser)
{
	const struct replay *replay = browser->replay;
	struct buffer *text = &browser->text;

	text->size = browser->lines.count = 0;
	if (browser->page == PAGE_HELP)
		put_text(text, help);
	else if (browser->page == PAGE_TRUST)
		put_trust(text, replay->pipeline, replay_damage(replay),
			  MAX(terminal_size(browser->terminal).columns, NARROWEST_TRUST));
	else if (browser->page == PAGE_LISTING)
		TRY(put_listing(text, browser->lister, browser->profile, browser->event,
				browser->listed));
	put_char(text, '\0');
	TRY(buffer_check(text));
	for (char *rest = text->data; rest && *rest;) {
		const char *line = strsep(&rest, "\n");
		double share = browser->page == PAGE_LISTING ? strtod(line, NULL) : 0;

		TRY_ALLOC(vec_push(&browser->lines, (struct text_line){ line, share }));
	}
	return NULL;
}

/* The row stays at its height on the screen, as far as there are rows above it. */
void browser_reselect(struct browser *browser, uint64_t key)
{
	struct place *place = &browser->places[PAGE_FUNCTIONS];
	size_t height = place->selected - MIN(place->selected, place->top);

	for (size_t i = 0; i < browser->outline.rows.count; i++)
		if (browser->outline.rows.items[i].key == key) {
			*place = (struct place){ i, place->top ? i - MIN(i, height) : 0 };
			return;
		}
}

static size_t first_sampled_event(const struct profile *profile)
{
	for (size_t i = 0; i < profile->events.count; i++)
		if (profile->events.items[i].taken.samples)
			return i;
	return 0;
}

struct sonde_error *browser_update(struct browser *browser)
{
	const struct catalog_event *wall = wall_clock_of(browser->replay->pipeline->catalog);
	const struct outline_row *selection = browser_selection(browser);
	uint64_t key = selection && browser->follows_selection ? selection->key : TABLE_FREE;

	if (!browser->has_chosen_event)
		browser->event = wall ? wall->index : first_sampled_event(browser->profile);

	const struct event_profile *event = profile_of(browser->profile, browser->event);

	browser->samples = browser->is_live ? event->recorded.samples : event->taken.samples;
	browser->has_chosen_event |= browser->samples > 0;
	browser->outline.is_wall_clock = wall && wall->index == browser->event;
	TRY(outline_load(&browser->outline, browser->profile, browser->event));
	browser_reselect(browser, key);
	return browser_write_page(browser);
}

struct sonde_error *browser_turn(struct browser *browser, int fd, int timeout)
{
	struct pollfd sources[] = { { terminal_keyboard(browser->terminal), POLLIN },
				    { fd, POLLIN } };

	TRY(browser_draw(browser));
	poll(sources, ARRAY_SIZE(sources), MIN(timeout, LONGEST_WAIT));
	browser->has_quit |= (sources[0].revents & (POLLHUP | POLLERR)) != 0;
	for (int key;
	     !browser->has_quit && (key = terminal_key(browser->terminal)) != PRESSED_NOTHING;)
		TRY(browser_obey(browser, key));
	return NULL;
}

struct sonde_error *browser_run(struct browser *browser)
{
	TRY(terminal_take_over(browser->terminal));
	TRY(browser_update(browser));
	while (!browser->has_quit)
		TRY(browser_turn(browser, -1, LONGEST_WAIT));
	return NULL;
}
