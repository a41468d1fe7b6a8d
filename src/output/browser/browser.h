/* A profile to explore in a terminal, for `report --tui` and `top`. */
#pragma once

#include "output/browser/browser_outline.h"
#include "output/browser/browser_terminal.h"

enum browser_page {
	PAGE_FUNCTIONS,
	PAGE_LISTING,
	PAGE_TRUST,
	PAGE_HELP,
	BROWSER_PAGES,
};

enum {
	BROWSER_FRAME_ROWS = 3, /* the title, the heading, and the keys */
};

struct place {
	size_t selected, top;
};

struct text_line {
	const char *text;
	double percent;
};

struct browser {
	/* For the caller to set, before browser_init. */
	struct terminal *terminal; /* NULL for put_browser_table alone */
	const struct replay *replay;
	const struct profile *profile;
	bool is_live, keeps_mangled;
	bool zeroes; /* a live profile starts afresh at each update; a key changes it */

	/* For the caller to read. */
	bool is_frozen, has_quit;

	size_t event;
	uint64_t samples;
	bool has_chosen_event;
	bool follows_selection; /* until the user moves, the first row is selected */
	enum browser_page page;
	struct place places[BROWSER_PAGES];
	struct outline outline;

	/* Of the other pages. */
	struct lister *lister;
	const struct function *listed;
	struct buffer text, sought;
	VEC(struct text_line) lines;
	size_t indent; /* characters that have scrolled off to the left */

	bool is_typing; /* a search */
};

/* Free it even if this fails, or was never called. */
MUST_CHECK struct sonde_error *browser_init(struct browser *browser);
void browser_free(struct browser *browser);

/* Takes in the profile as it is now. The pipeline must be idle, for this and all below. */
MUST_CHECK struct sonde_error *browser_update(struct browser *browser);

/*
 * Draws, and then obeys the keys that come first. It also returns when `fd` can be read, unless
 * that is -1, and when the timeout in milliseconds is over.
 */
MUST_CHECK struct sonde_error *browser_turn(struct browser *browser, int fd, int timeout);

/* Shows a profile that is complete, until the user quits. */
MUST_CHECK struct sonde_error *browser_run(struct browser *browser);

/* For each event that has samples, the first functions as plain text. */
MUST_CHECK struct sonde_error *put_browser_table(struct buffer *out, struct browser *browser,
						 struct screen screen);

/* Between the browser's own files. */
MUST_CHECK struct sonde_error *browser_obey(struct browser *browser, int key);
MUST_CHECK struct sonde_error *browser_draw(struct browser *browser);
MUST_CHECK struct sonde_error *browser_write_page(struct browser *browser);
void browser_reselect(struct browser *browser, uint64_t key);

static inline size_t browser_row_count(const struct browser *browser)
{
	return browser->page == PAGE_FUNCTIONS ? browser->outline.rows.count : browser->lines.count;
}

static inline size_t browser_height(const struct browser *browser)
{
	return MAX(terminal_size(browser->terminal).rows, BROWSER_FRAME_ROWS + 1) -
	       BROWSER_FRAME_ROWS;
}

/* What is being searched for on the present page. */
static inline struct buffer *browser_search(struct browser *browser)
{
	return browser->page == PAGE_FUNCTIONS ? &browser->outline.search : &browser->sought;
}

/* NULL if there are no rows. */
static inline const struct outline_row *browser_selection(const struct browser *browser)
{
	size_t selected = browser->places[PAGE_FUNCTIONS].selected;

	return selected < browser->outline.rows.count ? &browser->outline.rows.items[selected]
						      : NULL;
}
