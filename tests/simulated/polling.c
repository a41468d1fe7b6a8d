/* A poll uses an event's wakeup up, which no pipe does by itself. The linker sends polls here. */
#include <poll.h>
#include <sys/epoll.h>

#include "simulated.h"

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names */
__typeof__(poll) __real_poll, __wrap_poll;
__typeof__(ppoll) __real_ppoll, __wrap_ppoll;
__typeof__(epoll_wait) __real_epoll_wait, __wrap_epoll_wait;

/* The events of a ring share one. */
static void use_up_wakeup(int fd)
{
	HOLD_KERNEL_LOCK;
	const struct sim_event *polled = event_by_fd(fd);
	char bytes[256];

	each_event(event)
		while (polled && event->ring == polled->ring &&
		       read(event->fd, bytes, sizeof bytes) > 0)
			continue;
}

static int after_poll(const struct pollfd *fds, nfds_t count, int ready)
{
	for (nfds_t i = 0; i < count && ready > 0; i++)
		if (fds[i].revents & POLLIN)
			use_up_wakeup(fds[i].fd);
	return ready;
}

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
	return after_poll(fds, count, __real_poll(fds, count, timeout));
}

int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		 const sigset_t *mask)
{
	return after_poll(fds, count, __real_ppoll(fds, count, timeout, mask));
}

int __wrap_epoll_wait(int epoll_fd, struct epoll_event *events, int most, int timeout)
{
	int ready = __real_epoll_wait(epoll_fd, events, most, timeout);

	for (int i = 0; i < ready; i++)
		if (events[i].events & EPOLLIN)
			use_up_wakeup(events[i].data.fd);
	return ready;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
