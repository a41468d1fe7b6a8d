/* The screen and the keyboard, through ncursesw. One terminal may be open at a time. */
#pragma once

#include "output/report/summary.h"

enum look {
	LOOK_PLAIN,
	LOOK_WARM,
	LOOK_HOT,
	LOOK_FAINT,
	LOOK_HEADING,
	LOOK_BAR,
	LOOK_SELECTED,
};

/* Other keys are the bytes that they send. */
enum {
	PRESSED_NOTHING = -1,
	PRESSED_ESCAPE = 27,
	PRESSED_UP = 256,
	PRESSED_DOWN,
	PRESSED_LEFT,
	PRESSED_RIGHT,
	PRESSED_PAGE_UP,
	PRESSED_PAGE_DOWN,
	PRESSED_HOME,
	PRESSED_END,
	PRESSED_BACK_TAB,
	PRESSED_HELP,
	PRESSED_OTHER, /* or the size has changed */
};

struct terminal;

/* Fails if standard output is no terminal that can be drawn on. It leaves the screen as it is. */
MUST_CHECK struct sonde_error *terminal_new(struct terminal **terminal);

/* From here until it is freed, a signal that ends or stops us first gives the screen back. */
MUST_CHECK struct sonde_error *terminal_take_over(struct terminal *terminal);
void terminal_free(struct terminal *terminal);

int terminal_keyboard(const struct terminal *terminal);

/* Does not wait. */
int terminal_key(struct terminal *terminal);
struct screen terminal_size(const struct terminal *terminal);

/* Fills a row with printable text, and cuts what is too long. Go from the top down. */
void terminal_put(struct terminal *terminal, size_t row, enum look look, const char *text);
void terminal_show(struct terminal *terminal);

static inline enum look look_of_percent(double share)
{
	return share >= 5 ? LOOK_HOT : share >= 0.5 ? LOOK_WARM : LOOK_PLAIN;
}
