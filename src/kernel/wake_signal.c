/*
 * Waking by signal. The kernel signals at every overflow, whatever was asked for, and before 6.10
 * never for a watermark. Where that happens to be the caller's policy, it signals directly.
 * Otherwise a helper thread waits on the rings, and signals when the policy says so.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "kernel/sampler.h"
#include "kernel/syscalls.h"

static bool send_signals(int fd, int number, pid_t thread)
{
	struct f_owner_ex owner = { thread ? F_OWNER_TID : F_OWNER_PID, thread ?: getpid() };

	return fcntl(fd, F_SETOWN_EX, &owner) == 0 && fcntl(fd, F_SETSIG, number) == 0 &&
	       fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_ASYNC) == 0;
}

static struct sonde_error *send_callers_signal(const struct sonde_sampler_options *options, int fd)
{
	if (!send_signals(fd, options->signal, (pid_t)options->signal_thread))
		return error_errno("cannot aim signal %d at thread %lld", options->signal,
				   (long long)options->signal_thread);
	return NULL;
}

/* None of the program's handlers may run in a thread of ours. */
static int start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code;
}

/* In a thread of its own, so that the signal, which nothing else uses, ends with the thread. */
static void *try_watermark_signal(void *works)
{
	struct perf_event_attr attr = dummy_attr();
	struct ring ring = { 0 };
	sigset_t pending;

	attr.disabled = 0;
	attr.comm = attr.watermark = attr.wakeup_watermark = 1;

	int fd = sys_event_open(&attr, 0, ANY_CPU, -1, 0);

	if (fd >= 0 && ring_map(&ring, fd, (size_t)getpagesize()) &&
	    send_signals(fd, SIGSTKFLT, gettid())) {
		prctl(PR_SET_NAME, "sonde-probe");
		poll(&(struct pollfd){ fd, POLLIN }, 1, 50);
		*(bool *)works = sigpending(&pending) == 0 && sigismember(&pending, SIGSTKFLT);
	}
	ring_unmap(&ring);
	sys_event_close(fd);
	return NULL;
}

static bool watermarks_signal(void)
{
	bool works = false;
	pthread_t thread;

	if (start_thread(&thread, try_watermark_signal, &works) == 0)
		pthread_join(thread, NULL);
	return works;
}

static bool any_can_overflow(const struct sonde_events *events)
{
	vec_each(event, &events->list)
		if (event->attr.type != PERF_TYPE_SOFTWARE ||
		    event->attr.config != PERF_COUNT_SW_DUMMY)
			return true;
	return false;
}

static bool kernel_signals_as_asked(const struct sonde_sampler *sampler)
{
	const struct sonde_sampler_options *options = &sampler->options;

	if (options->max_latency_ns || options->aux_size || options->flags & SONDE_OVERWRITE)
		return false;
	/* Other records that fill the ring would send nothing, or not on every kernel. */
	if (any_can_overflow(&sampler->set.events))
		return options->wakeup_samples == 1 && !options->wakeup_bytes &&
		       !(options->flags & (TRACKING_FLAGS | SONDE_TRACK_SWITCHES));
	/* After a record that passes several marks, the kernel makes up for them one by one. */
	if (options->flags & TRACKING_FLAGS &&
	    byte_mark(options) > sizeof(struct perf_event_header))
		return false;
	return watermarks_signal();
}

/* A thread cannot send a signal with the code POLL_IN, but it can have a pipe send one. */
static void raise_signal(const struct signal_helper *helper)
{
	char byte = 0;

	if (write(helper->pipe[1], &byte, 1) == 1)
		TEMP_FAILURE_RETRY(read(helper->pipe[0], &byte, 1));
}

static void *help(void *argument)
{
	struct sonde_sampler *sampler = argument;
	struct signal_helper *helper = &sampler->helper;
	struct epoll_event ready[16];
	bool must_stop = false;

	prctl(PR_SET_NAME, "sonde-signals");
	while (!must_stop) {
		int count = epoll_wait(sampler->epoll_fd, ready, ARRAY_SIZE(ready), -1);

		pthread_mutex_lock(&helper->lock);
		for (int i = 0; i < count; i++) {
			must_stop |= ready[i].data.fd == helper->stop_fd;
			wake_acknowledge(sampler, ready[i].data.fd, ready[i].events);
		}
		for (uint64_t due = must_stop ? 0 : wake_take_signals(sampler); due; due--)
			raise_signal(helper);
		pthread_mutex_unlock(&helper->lock);
	}
	return NULL;
}

struct sonde_error *signals_start(struct sonde_sampler *sampler)
{
	struct signal_helper *helper = &sampler->helper;

	if (sampler->options.delivery != SONDE_BY_SIGNAL || kernel_signals_as_asked(sampler))
		return NULL;
	helper->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (helper->stop_fd < 0 || pipe2(helper->pipe, O_CLOEXEC))
		return error_errno("cannot prepare to send signals");
	TRY(send_callers_signal(&sampler->options, helper->pipe[0]));
	TRY(wake_watch(sampler, helper->stop_fd));
	errno = start_thread(&helper->thread, help, sampler);
	helper->is_running = !errno;
	return errno ? error_errno("cannot start a thread") : NULL;
}

/* The signal belongs to the event that writes, not to the ring's owner. */
struct sonde_error *signals_connect(const struct sonde_sampler *sampler, int fd)
{
	if (sampler->options.delivery != SONDE_BY_SIGNAL || sampler->helper.is_running)
		return NULL;
	return send_callers_signal(&sampler->options, fd);
}

void signals_stop(struct sonde_sampler *sampler)
{
	struct signal_helper *helper = &sampler->helper;

	if (helper->is_running && *sampler->is_ours) {
		eventfd_write(helper->stop_fd, 1);
		pthread_join(helper->thread, NULL);
	}
	helper->is_running = false;
	close_descriptor(&helper->stop_fd);
	/* Or the writer's going would send one more signal, if a child holds the reading end. */
	if (helper->pipe[0] >= 0 && *sampler->is_ours)
		fcntl(helper->pipe[0], F_SETFL, 0);
	close_descriptor(&helper->pipe[0]);
	close_descriptor(&helper->pipe[1]);
}

bool sonde_trap_decode(const void *siginfo, struct sonde_trap *trap)
{
	enum {
		CODE_TRAP_PERF = 6,
		FLAG_ASYNC = 1
	};
	const siginfo_t *info = siginfo;
	struct { /* follows si_addr, where libc has no name for it yet */
		unsigned long data;
		uint32_t type, flags;
	} perf;

	if (info->si_signo != SIGTRAP || info->si_code != CODE_TRAP_PERF)
		return false;
	memcpy(&perf, (const char *)info + offsetof(siginfo_t, si_addr) + sizeof(void *),
	       sizeof perf);
	*trap = (struct sonde_trap){ perf.data, (uintptr_t)info->si_addr, perf.type,
				     perf.flags & FLAG_ASYNC };
	return true;
}
