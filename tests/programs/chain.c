/*
 * usage: chain SCENE [ARGUMENT]...
 * Calls the function named SCENE, which writes to the probe under a known chain of calls.
 * Link it with calls.c.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "calls.h"
#include "probe.h"

static char **arguments;

static void check(int holds)
{
	if (!holds)
		abort();
}

static size_t number(void)
{
	return strtoul(arguments[0], NULL, 10);
}

FUNCTION void leaf(void)
{
	TAKE_SAMPLE();
}

FUNCTION void plain(void)
{
	outer(leaf);
	KEEP(0);
}

FUNCTION void aligned(void)
{
	realigned(leaf, 100);
	KEEP(0);
}

/* Each argument is a library, likely to be loaded where the one before it was. */
FUNCTION void loaded(void)
{
	for (char **path = arguments; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW | RTLD_DEEPBIND);

		check(library != NULL);
		((void (*)(callback *))dlsym(library, "outer"))(leaf);
		dlclose(library);
	}
}

FUNCTION void *in_thread(void *unused)
{
	outer(leaf);
	return unused;
}

FUNCTION void threads(void)
{
	pthread_t started[3];

	for (int i = 0; i < 3; i++)
		check(pthread_create(&started[i], NULL, in_thread, NULL) == 0);
	for (int i = 0; i < 3; i++)
		pthread_join(started[i], NULL);
}

FUNCTION void forked(void)
{
	pid_t child = fork();

	outer(leaf);
	check(child == 0 || waitpid(child, NULL, 0) == child);
}

FUNCTION void in_coroutine(void)
{
	outer(leaf);
	KEEP(0);
}

FUNCTION void coroutine(void)
{
	static char stack[1 << 16];
	ucontext_t own, other;

	getcontext(&other);
	other.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	other.uc_link = &own;
	makecontext(&other, in_coroutine, 0);
	check(swapcontext(&own, &other) == 0);
}

FUNCTION void execs(void)
{
	outer(leaf);
	execv(arguments[0], arguments);
	abort();
}

/* Moves the second argument over the first, which is this program. */
FUNCTION void replaced(void)
{
	check(rename(arguments[1], arguments[0]) == 0);
	outer(leaf);
	KEEP(0);
}

/* The signal arrives here, and not some frames deep in the C library. */
FUNCTION void send_signal(long signal)
{
	long pid = getpid(), call = SYS_kill;

	__asm__ volatile("syscall" : "+a"(call) : "D"(pid), "S"(signal) : "rcx", "r11", "memory");
}

static void handle(int signal, void (*handler)(int), int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	check(sigaction(signal, &action, NULL) == 0);
}

FUNCTION void handler(int signal)
{
	outer(leaf);
	if (signal == SIGILL)
		_exit(0);
}

FUNCTION void first_handler(int signal)
{
	send_signal(SIGUSR1);
	KEEP(signal);
}

FUNCTION void signalled(void)
{
	handle(SIGUSR1, handler, 0);
	send_signal(SIGUSR1);
	KEEP(0);
}

FUNCTION void nested(void)
{
	handle(SIGUSR1, handler, 0);
	handle(SIGUSR2, first_handler, 0);
	send_signal(SIGUSR2);
	KEEP(0);
}

FUNCTION void other_stack(void)
{
	static char memory[1 << 16];

	touch(memory, sizeof memory);
	check(sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof memory }, NULL) == 0);
	handle(SIGUSR1, handler, SA_ONSTACK);
	send_signal(SIGUSR1);
	KEEP(0);
}

/*
 * The return address in ends_in_call is the first byte of starts_with_trap. Taken as it is, it
 * gives the wrong name and the wrong rule. So does the trap's own address, if one is subtracted.
 */
void ends_in_call(callback *last);
void starts_with_trap(void);
__asm__(".pushsection .text\n"
	".type ends_in_call, @function\n"
	"ends_in_call: .cfi_startproc\n"
	"	sub $24, %rsp; .cfi_adjust_cfa_offset 24\n"
	"	call *%rdi\n"
	".cfi_endproc; .size ends_in_call, . - ends_in_call\n"
	".type starts_with_trap, @function\n"
	"starts_with_trap: .cfi_startproc\n"
	"	ud2\n"
	".cfi_endproc; .size starts_with_trap, . - starts_with_trap\n"
	".popsection");

FUNCTION _Noreturn void never_returns(void)
{
	TAKE_SAMPLE();
	_exit(0);
}

FUNCTION void no_return(void)
{
	ends_in_call(never_returns);
	KEEP(0);
}

FUNCTION void trapped(void)
{
	handle(SIGILL, handler, 0);
	starts_with_trap();
	KEEP(0);
}

FUNCTION void in_vdso(void)
{
	check(clock_gettime(CLOCK_MONOTONIC, PROBE) == 0);
}

FUNCTION void in_kernel(void)
{
	uid_t unused;

	check(getresuid(PROBE, &unused, &unused) == 0);
}

/* Optimised, each level takes 16 bytes. */
FUNCTION void recurse(size_t levels)
{
	if (levels > 1)
		recurse(levels - 1);
	else
		leaf();
	KEEP(0);
}

FUNCTION void recursive(void)
{
	recurse(number());
	KEEP(0);
}

FUNCTION void large(void)
{
	size_t size = number();
	char *frame = alloca(size);

	touch(frame, size);
	outer(leaf);
	KEEP(frame);
}

/* Holds standard input in its frame. */
FUNCTION void secret(void)
{
	char text[1024];

	check(read(STDIN_FILENO, text, sizeof text) > 0);
	outer(leaf);
	KEEP(text);
}

int main(int argc, char **argv)
{
	/* clang-format off */
#define SCENE(function) { #function, function }
	/* clang-format on */
	static const struct {
		const char *name;
		callback *play;
	} scenes[] = {
		SCENE(plain),	SCENE(aligned),	    SCENE(loaded),    SCENE(threads),
		SCENE(forked),	SCENE(execs),	    SCENE(replaced),  SCENE(signalled),
		SCENE(nested),	SCENE(other_stack), SCENE(no_return), SCENE(trapped),
		SCENE(in_vdso), SCENE(in_kernel),   SCENE(recursive), SCENE(large),
		SCENE(secret),	SCENE(coroutine),
	};

	check(argc > 1);
	arguments = argv + 2;
	map_probe();
	for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
