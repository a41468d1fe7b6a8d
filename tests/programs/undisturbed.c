/*
 * usage: undisturbed CHECK [ARGUMENT]...
 *
 * Keeps busy with something that a careless tracer would change, and fails if it does change.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define require(holds) ((holds) ? (void)0 : (perror(#holds), exit(EXIT_FAILURE)))

enum {
	BLOCK = 1 << 20,
	BLOCKS = 60,
};

static char **arguments;

static long microseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noipa)) static void burn(long time)
{
	for (long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + time;
	     microseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 1000; i++)
			continue;
}

static void succeeds(pid_t child)
{
	int status;

	require(waitpid(child, &status, 0) == child && status == 0);
}

/* Each of these calls fails with EINTR after any stop, and each child sends a SIGCHLD. */
static void waits(void)
{
	int poller = epoll_create1(0), ends[2];
	sigset_t none;
	char byte;

	sigemptyset(&none);
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 1 },
		   sizeof(struct timeval));
	for (int i = 0; i < 30; i++) {
		pid_t child = fork();
		long start = microseconds(CLOCK_MONOTONIC);

		if (!child)
			_exit(0);
		require(epoll_wait(poller, &(struct epoll_event){ 0 }, 1, 1) == 0);
		require(microseconds(CLOCK_MONOTONIC) - start >= 1000);
		for (int j = 0; j < 50; j++) {
			burn(10);
			require(sigtimedwait(&none, NULL, &(struct timespec){ 0, 1000 }) < 0 &&
				errno == EAGAIN);
		}
		require(recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN);
		succeeds(child);
	}
}

static void send_blocks(int fd, unsigned *block, int is_socket)
{
	struct iovec halves[] = { { block, BLOCK / 2 }, { (char *)block + BLOCK / 2, BLOCK / 2 } };
	struct msghdr message = { .msg_iov = halves, .msg_iovlen = 2 };

	for (int i = 0; i < BLOCKS / 2; i++) {
		require((is_socket ? send(fd, block, BLOCK, 0) : write(fd, block, BLOCK)) == BLOCK);
		require((is_socket ? sendmsg(fd, &message, 0) : writev(fd, halves, 2)) == BLOCK);
	}
}

static void receive_blocks(int fd, const unsigned *block, int is_socket)
{
	static char got[BLOCK];

	for (int i = 0; i < BLOCKS; i++) {
		if (is_socket)
			require(recv(fd, got, BLOCK, MSG_WAITALL) == BLOCK);
		for (ssize_t size = 0, more; !is_socket && size < BLOCK; size += more)
			require((more = read(fd, got + size, BLOCK - (size_t)size)) > 0);
		require(memcmp(got, block, BLOCK) == 0);
	}
	require(read(fd, got, 1) == 0);
}

static void transfers(void)
{
	static unsigned block[BLOCK / sizeof(unsigned)];

	for (unsigned i = 0; i < sizeof block / sizeof *block; i++)
		block[i] = i;
	for (int is_socket = 0, ends[2]; is_socket < 2; is_socket++) {
		require((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);

		pid_t child = fork();

		if (!child) {
			send_blocks(ends[1], block, is_socket);
			_exit(0);
		}
		close(ends[1]);
		receive_blocks(ends[0], block, is_socket);
		succeeds(child);
	}
}

/* A writer that copes with short writes, and a slow reader, which says when it has begun. */
static void stream(void)
{
	static unsigned block[BLOCK / sizeof(unsigned)];
	const unsigned count = sizeof block / sizeof *block;
	int ends[2];

	require(pipe(ends) == 0);
	if (fork() == 0) {
		for (unsigned i = 0; i < 8 * count; i++) {
			block[i % count] = i;
			for (ssize_t size = 0, more; i % count == count - 1 && size < BLOCK;
			     size += more)
				require((more = write(ends[1], (char *)block + size,
						      BLOCK - (size_t)size)) > 0);
		}
		_exit(0);
	}
	close(ends[1]);

	FILE *input = fdopen(ends[0], "r");
	unsigned next = 0;

	for (unsigned word; fread(&word, sizeof word, 1, input); next++) {
		require(word == next);
		if (next == count * 3 / 2)
			dprintf(STDOUT_FILENO, "begun\n");
	}
	require(next == 8 * count);
	puts("intact");
}

static volatile sig_atomic_t received;

static void on_signal(int number, siginfo_t *info, void *context)
{
	(void)number, (void)context;
	require(info->si_code == SI_QUEUE && info->si_value.sival_int == received++);
}

static void signals(void)
{
	const int count = 2000;

	sigaction(SIGRTMIN,
		  &(struct sigaction){ .sa_sigaction = on_signal,
				       .sa_flags = SA_SIGINFO | SA_RESTART },
		  NULL);

	pid_t child = fork();

	for (int i = 0; !child && i < count; i++) {
		burn(50);
		require(sigqueue(getppid(), SIGRTMIN, (union sigval){ i }) == 0);
	}
	if (!child)
		_exit(0);
	while (received < count)
		continue;
	succeeds(child);
}

static void job_control(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		for (;;)
			burn(1000);
	for (int i = 0; i < 40; i++) {
		usleep(2000);
		kill(child, SIGSTOP);
		require(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
		kill(child, SIGCONT);
		require(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
	}
	kill(child, SIGKILL);
	require(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
}

static void debugger(void)
{
	pid_t child = fork();
	int status;

	if (!child) {
		require(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
		burn(20000);
		raise(SIGUSR1);
		_exit(0);
	}
	require(waitpid(child, &status, 0) == child && WSTOPSIG(status) == SIGUSR1);
	require(ptrace(PTRACE_DETACH, child, NULL, NULL) == 0);
	succeeds(child);
}

static void *exec_arguments(void *unused)
{
	burn(20000);
	execv(arguments[0], arguments);
	return unused;
}

static void exec_from_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, exec_arguments, NULL);
	burn(10000000);
	exit(EXIT_FAILURE);
}

static void *read_zeroes(void *unused)
{
	static char bytes[16 * BLOCK];

	for (int fd = open("/dev/zero", O_RDONLY);;)
		require(read(fd, bytes, sizeof bytes) == sizeof bytes);
	return unused;
}

static void *exec_again(void *unused)
{
	usleep(1000);
	burn(300);
	execv("/proc/self/exe", arguments - 2);
	exit(EXIT_FAILURE);
	return unused;
}

static int is_traced(void)
{
	char text[4096] = "";
	int fd = open("/proc/self/status", O_RDONLY);

	require(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
	return !strstr(text, "TracerPid:\t0");
}

/*
 * Becomes itself, as often as its argument is long, from the first and the second thread in turn.
 * Each exec kills the other one in the middle of a transfer.
 */
static void execs(void)
{
	int is_odd = strlen(arguments[0]) % 2;
	pthread_t thread;

	for (int tries = 0; is_traced(); tries++)
		require(tries < 2000 && usleep(1000) == 0);
	if (!*arguments[0]++)
		return;
	pthread_create(&thread, NULL, is_odd ? read_zeroes : exec_again, NULL);
	(is_odd ? exec_again : read_zeroes)(NULL);
}

/* Long arguments make an exec slow to start, so that samples fall into it. */
static void spawns(void)
{
	static char filler[100000];

	memset(filler, 'x', sizeof filler - 1);
	for (int i = 0; i < 60; i++) {
		pid_t child = vfork(); /* NOLINT: it is what is tested */

		if (!child) {
			execl(arguments[0], arguments[0], arguments[1], filler, filler, filler,
			      filler, NULL);
			_exit(EXIT_FAILURE);
		}
		succeeds(child);
	}
}

static void privileged(void)
{
	require(geteuid() != getuid());
}

/* Runs each library's function of the name that follows it, most likely at the same address. */
static void libraries(void)
{
	for (; *arguments; arguments += 2) {
		void *library = dlopen(arguments[0], RTLD_NOW);

		require(library);
		((void (*)(void))dlsym(library, arguments[1]))();
		dlclose(library);
	}
}

#ifdef PLUGIN
void PLUGIN(void)
{
	burn(30000);
	received++;
}
#endif

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} checks[] = {
		{ "waits", waits },	    { "transfers", transfers },
		{ "signals", signals },	    { "job_control", job_control },
		{ "debugger", debugger },   { "exec_from_thread", exec_from_thread },
		{ "spawns", spawns },	    { "privileged", privileged },
		{ "libraries", libraries }, { "stream", stream },
		{ "execs", execs },
	};

	arguments = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof checks / sizeof *checks; i++) {
		if (strcmp(argv[1], checks[i].name) == 0) {
			checks[i].run();
			return 0;
		}
	}
	return EXIT_FAILURE;
}
