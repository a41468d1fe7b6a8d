/* What the screen shows. */
#include "output/amounts.h"
#include "output/browser/browser.h"
#include "output/browser/browser_listing.h"
#include "output/text.h"

static void put_fault(struct buffer *out, uint64_t count, const char *fault)
{
	if (!count)
		return;
	put_text(out, ", ");
	put_count(out, count);
	put_text(out, fault);
}

static void put_states(struct buffer *out, const struct wall_split *split)
{
	for (enum wall_state state = WALL_RUNNING; state < WALL_STATES; state++)
		put_format(out, "%.0f%% %s, ", percent(split->in[state], split_sum(split)),
			   state_name(state));
}

static void put_title(struct buffer *out, struct browser *browser)
{
	const struct pipeline *pipeline = browser->replay->pipeline;
	const struct catalog *catalog = pipeline->catalog;
	size_t sampled = 0, rank = 0;

	for (size_t i = 0; i < browser->profile->events.count; i++) {
		sampled += browser->profile->events.items[i].recorded.samples > 0;
		rank = i == browser->event ? sampled : rank;
	}
	if (browser->event < catalog->events.count)
		put_label(out, label_of_event(&browser->outline.labels,
					      &catalog->events.items[browser->event]));
	if (sampled > 1)
		put_format(out, " (event %zu of %zu)", rank, sampled);
	put_text(out, ": ");
	if (browser->outline.is_wall_clock)
		put_states(out, &profile_of(browser->profile, browser->event)->split);
	put_sample_count(out, browser->samples);
	put_fault(out, quality_lost(&pipeline->quality), " lost");
	put_fault(out, quality_cut(&pipeline->quality), " cut");
	put_fault(out, pipeline->quality.unnamed, " unnamed");
	put_text(out, replay_damage(browser->replay) ? ", partial" : "");
}

static void put_top_bar(struct buffer *out, struct browser *browser)
{
	put_char(out, ' ');
	put_printable(out, browser->is_live ? "sonde top" : basename(browser->replay->path));
	put_text(out, browser->is_frozen ? " [frozen]" : "");
	put_text(out, browser->zeroes ? " [z]  " : "  ");
	put_title(out, browser);
	if (browser->page == PAGE_FUNCTIONS)
		put_text(out, browser->outline.direction == TO_CALLERS ? "  |  tree of callers"
								       : "  |  tree of callees");
}

static void put_heading(struct buffer *out, struct browser *browser, size_t width)
{
	if (browser->page == PAGE_FUNCTIONS) {
		put_outline_heading(out, &browser->outline, width);
	} else if (browser->page == PAGE_LISTING) {
		put_text(out, " Percent : ");
		put_label(out, label_of_function(&browser->lister->printer.full, browser->listed));
	} else {
		put_text(out, browser->page == PAGE_HELP ? " Keys"
							 : " How far the profile can be trusted");
	}
}

static void put_bottom_bar(struct buffer *out, struct browser *browser)
{
	static const char function_keys[] =
		" ? help  Enter open  v callers/callees  o order  a annotate  / search  q quit";
	static const char *const keys[BROWSER_PAGES] = {
		[PAGE_FUNCTIONS] = function_keys,
		[PAGE_LISTING] = " ? help  H hottest  Tab next hottest  s source  / search  q back",
		[PAGE_TRUST] = " q back",
		[PAGE_HELP] = " q back",
	};
	struct buffer *search = browser_search(browser);

	if (!browser->is_typing && (browser->page != PAGE_FUNCTIONS || !search->size)) {
		put_text(out, keys[browser->page]);
		return;
	}
	put_text(out, " Search: ");
	put_printable(out, buffer_text(search));
	put_text(out, browser->is_typing ? "_" : "  (Esc shows all)");
}

static enum look put_line(struct buffer *out, const struct browser *browser, size_t index)
{
	const struct text_line *line = &browser->lines.items[index];
	const char *text = line->text;

	for (size_t skipped = 0; *text && skipped < browser->indent; skipped++)
		text += MAX(mblen(text, MB_CUR_MAX), 1);
	put_printable(out, text);
	if (browser->page == PAGE_LISTING && line->text[strspn(line->text, " ")] == ':')
		return LOOK_FAINT;
	return look_of_percent(line->percent);
}

static enum look put_row(struct buffer *out, struct browser *browser, size_t index, size_t width)
{
	struct outline *outline = &browser->outline;

	if (browser->page != PAGE_FUNCTIONS)
		return put_line(out, browser, index);

	const struct outline_row *row = &outline->rows.items[index];
	uint64_t cost = outline->is_by_total ? row->total : row->self;

	put_outline_row(out, outline, row, width,
			outline_levels_to_hide(outline, browser_selection(browser)->depth, width));
	return row->depth ? LOOK_PLAIN : look_of_percent(percent(cost, outline->period));
}

static const char *why_empty(const struct browser *browser)
{
	if (browser->outline.costs.count)
		return " No function or module has that in its name.";
	return browser->is_live ? " Waiting for samples..." : " There are no samples to show.";
}

static void keep_in_view(struct place *place, size_t count, size_t height)
{
	place->selected = MIN(place->selected, MAX(count, 1) - 1);
	place->top = MIN(MIN(place->top, place->selected), count - MIN(count, height));
	place->top = MAX(place->top + height, place->selected + 1) - height;
}

static void draw_line(struct browser *browser, size_t *y, enum look look, struct buffer *text)
{
	terminal_put(browser->terminal, (*y)++, look, buffer_text(text));
	text->size = 0;
}

struct sonde_error *browser_draw(struct browser *browser)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct screen screen = terminal_size(browser->terminal);
	struct place *place = &browser->places[browser->page];
	size_t count = browser_row_count(browser), height = browser_height(browser), y = 0;

	keep_in_view(place, count, height);
	if (screen.rows > BROWSER_FRAME_ROWS) {
		put_top_bar(&text, browser);
		draw_line(browser, &y, LOOK_BAR, &text);
		put_heading(&text, browser, screen.columns);
		draw_line(browser, &y, LOOK_HEADING, &text);
	}
	for (size_t i = place->top; i < place->top + height; i++) {
		enum look look = LOOK_PLAIN;

		if (i < count)
			look = put_row(&text, browser, i, screen.columns);
		else if (!i)
			put_text(&text, why_empty(browser));
		draw_line(browser, &y, count && i == place->selected ? LOOK_SELECTED : look, &text);
	}
	put_bottom_bar(&text, browser);
	draw_line(browser, &y, LOOK_BAR, &text);
	while (y < screen.rows)
		draw_line(browser, &y, LOOK_PLAIN, &text);
	terminal_show(browser->terminal);
	return buffer_check(&text);
}

static void put_event_table(struct buffer *out, struct browser *browser, struct screen screen)
{
	struct outline *outline = &browser->outline;

	put_title(out, browser);
	put_char(out, '\n');
	put_outline_heading(out, outline, screen.columns);
	put_char(out, '\n');
	for (size_t i = 0; i < MIN(outline->rows.count, screen.rows); i++) {
		outline->rows.items[i].mark = ' ';
		put_outline_row(out, outline, &outline->rows.items[i], screen.columns, 0);
		put_char(out, '\n');
	}
	put_char(out, '\n');
}

struct sonde_error *put_browser_table(struct buffer *out, struct browser *browser,
				      struct screen screen)
{
	const struct profile *profile = browser->profile;

	browser->has_chosen_event = true;
	for (browser->event = 0; browser->event < MAX(profile->events.count, 1); browser->event++) {
		if (profile->events.count && !profile_of(profile, browser->event)->recorded.samples)
			continue;
		TRY(browser_update(browser));
		put_event_table(out, browser, screen);
	}
	return NULL;
}
