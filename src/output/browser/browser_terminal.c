#include "output/browser/browser_terminal.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <dlfcn.h>
#include <signal.h>
#include <term.h>
#include <termios.h>

/* term.h has a macro for each capability. */
#undef columns
#undef insert_padding

#include "base/file.h"
#include "output/text.h"

#define LIBRARY "libncursesw.so.6"

/* clang-format off */
#define EACH_FUNCTION(DO) \
	DO(setupterm) DO(set_curterm) DO(del_curterm) DO(tigetstr) DO(tputs) DO(newterm) \
	DO(endwin) DO(delscreen) DO(cbreak) DO(noecho) DO(curs_set) DO(keypad) DO(nodelay) \
	DO(set_escdelay) DO(start_color) DO(use_default_colors) DO(init_pair) DO(has_colors) \
	DO(getmaxx) DO(getmaxy) DO(wgetch) DO(wmove) DO(wattrset) DO(waddstr) DO(wrefresh) \
	DO(redrawwin)
/* clang-format on */
#define DECLARE(name) __typeof__(name) *(name);
#define LOAD(name) &&(terminal->name = dlsym(library, #name))

enum {
	ESCAPE_DELAY = 50, /* ms */
	RED_PAIR = 1,
	GREEN_PAIR,
	REDRAW_KEY = 'L' & 0x1f,
};

struct terminal {
	EACH_FUNCTION(DECLARE)
	WINDOW **window;
	SCREEN *screen;
	FILE *keyboard;
	bool has_colours;
	struct buffer cut, padded;
};

static const int fatal_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGUSR1,
				     SIGUSR2, SIGXCPU, SIGABRT, SIGSEGV, SIGBUS,  SIGILL,  SIGFPE };

/* What a signal handler needs to give the screen back, as it must not call ncurses. */
static struct {
	struct termios modes;
	struct buffer codes;
	struct sigaction actions[NSIG];
} before;

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (tcgetpgrp(STDOUT_FILENO) == getpgrp()) { /* else we were suspended, and it is back */
		tcsetattr(STDOUT_FILENO, TCSANOW, &before.modes);
		(void)!file_write(STDOUT_FILENO, before.codes.data, before.codes.size);
	}
	sigaction(number, &before.actions[number], NULL);
	if (number != SIGBUS || info->si_code != BUS_ADRERR) /* that comes again, with its cause */
		raise(number);
}

static int keep_code(int byte)
{
	put_char(&before.codes, (char)byte);
	return byte;
}

static void guard_against_signals(const struct terminal *terminal)
{
	static const char *const undoing[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	struct sigaction action = { .sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO };

	tcgetattr(STDOUT_FILENO, &before.modes);
	for (size_t i = 0; i < ARRAY_SIZE(undoing); i++)
		terminal->tputs(terminal->tigetstr(undoing[i]) ?: "", 1, keep_code);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		int number = fatal_signals[i];

		sigaction(number, NULL, &before.actions[number]);
		if (before.actions[number].sa_handler != SIG_IGN)
			sigaction(number, &action, NULL);
	}
}

static void drop_guard(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &before.actions[fatal_signals[i]], NULL);
	buffer_free(&before.codes);
}

/* On first use, so that other commands neither need it nor wait for it. */
static bool load(struct terminal *terminal)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);

	return library && (terminal->window = dlsym(library, "stdscr")) EACH_FUNCTION(LOAD);
}

static struct sonde_error *check_type(const struct terminal *terminal)
{
	const char *type = getenv("TERM") ?: "";
	int cause;

	if (terminal->setupterm(type, STDOUT_FILENO, &cause) != OK)
		return error_new(ENOTSUP,
				 "the terminal type '%s' is unknown; set TERM to one such as "
				 "xterm, or use --stdio",
				 type);
	if (!terminal->tigetstr("cup"))
		return error_new(ENOTSUP, "a '%s' terminal cannot move its cursor; use --stdio",
				 type);
	return NULL;
}

struct sonde_error *terminal_new(struct terminal **result)
{
	if (!isatty(STDOUT_FILENO))
		return error_new(ENOTTY, "the browser needs a terminal, and the output is none; "
					 "--stdio prints text");

	struct terminal *terminal = *result = calloc(1, sizeof *terminal);

	TRY_ALLOC(terminal);
	if (!load(terminal))
		return error_new(ENOENT,
				 "the browser needs " LIBRARY "; install it, or use --stdio");
	/* Standard input may be the recording. */
	terminal->keyboard = fopen("/dev/tty", "re") ?: fopen(ttyname(STDOUT_FILENO) ?: "", "re");
	if (!terminal->keyboard)
		return error_errno("cannot read keys from /dev/tty");
	return check_type(terminal);
}

struct sonde_error *terminal_take_over(struct terminal *terminal)
{
	guard_against_signals(terminal); /* first, or ncurses would take some for itself */
	terminal->del_curterm(terminal->set_curterm(NULL));
	terminal->screen = terminal->newterm(NULL, stdout, terminal->keyboard);
	if (!terminal->screen) {
		drop_guard();
		return error_new(EIO, "cannot set the terminal up");
	}
	terminal->cbreak();
	terminal->noecho();
	terminal->curs_set(0);
	terminal->keypad(*terminal->window, true);
	terminal->nodelay(*terminal->window, true);
	if (!getenv("ESCDELAY"))
		terminal->set_escdelay(ESCAPE_DELAY);
	terminal->has_colours = !*(getenv("NO_COLOR") ?: "") && terminal->has_colors() &&
				terminal->start_color() == OK &&
				terminal->use_default_colors() == OK &&
				terminal->init_pair(RED_PAIR, COLOR_RED, -1) == OK &&
				terminal->init_pair(GREEN_PAIR, COLOR_GREEN, -1) == OK;
	return NULL;
}

void terminal_free(struct terminal *terminal)
{
	if (!terminal)
		return;
	if (terminal->screen) {
		terminal->endwin();
		drop_guard();
		signal(SIGTSTP, SIG_DFL); /* ncurses leaves its handler */
		terminal->delscreen(terminal->screen);
	}
	if (terminal->keyboard)
		fclose(terminal->keyboard);
	buffer_free(&terminal->cut);
	buffer_free(&terminal->padded);
	free(terminal);
}

int terminal_keyboard(const struct terminal *terminal)
{
	return fileno(terminal->keyboard);
}

int terminal_key(struct terminal *terminal)
{
	static const int meanings[][2] = {
		{ ERR, PRESSED_NOTHING },	  { KEY_UP, PRESSED_UP },
		{ KEY_DOWN, PRESSED_DOWN },	  { KEY_LEFT, PRESSED_LEFT },
		{ KEY_RIGHT, PRESSED_RIGHT },	  { KEY_PPAGE, PRESSED_PAGE_UP },
		{ KEY_NPAGE, PRESSED_PAGE_DOWN }, { KEY_HOME, PRESSED_HOME },
		{ KEY_END, PRESSED_END },	  { KEY_BTAB, PRESSED_BACK_TAB },
		{ KEY_F(1), PRESSED_HELP },	  { KEY_ENTER, '\n' },
		{ KEY_BACKSPACE, '\b' },	  { 0x7f, '\b' },
	};
	int key = terminal->wgetch(*terminal->window);

	if (key == REDRAW_KEY)
		terminal->redrawwin(*terminal->window);
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (meanings[i][0] == key)
			return meanings[i][1];
	return key > UINT8_MAX ? PRESSED_OTHER : key;
}

struct screen terminal_size(const struct terminal *terminal)
{
	return (struct screen){ (size_t)MAX(terminal->getmaxx(*terminal->window), 1),
				(size_t)MAX(terminal->getmaxy(*terminal->window), 1) };
}

static int attributes_of(const struct terminal *terminal, enum look look)
{
	static const attr_t plain[] = {
		[LOOK_HOT] = A_BOLD,
		[LOOK_FAINT] = A_DIM,
		[LOOK_HEADING] = A_BOLD,
		[LOOK_BAR] = A_REVERSE,
		[LOOK_SELECTED] = A_REVERSE | A_BOLD,
	};

	if (terminal->has_colours && (look == LOOK_HOT || look == LOOK_WARM))
		return (int)NCURSES_BITS(look == LOOK_HOT ? RED_PAIR : GREEN_PAIR, 0);
	return (int)plain[look];
}

void terminal_put(struct terminal *terminal, size_t row, enum look look, const char *text)
{
	size_t width = terminal_size(terminal).columns;

	if (terminal->wmove(*terminal->window, (int)row, 0) != OK)
		return;
	terminal->cut.size = terminal->padded.size = 0;
	put_start_of(&terminal->cut, text, width);
	put_aligned(&terminal->padded, buffer_text(&terminal->cut), -(int)width);
	terminal->wattrset(*terminal->window, attributes_of(terminal, look));
	terminal->waddstr(*terminal->window, buffer_text(&terminal->padded));
}

void terminal_show(struct terminal *terminal)
{
	terminal->wrefresh(*terminal->window);
}
