/* Threads that inherit a sigtrap event must each be trapped at their own overflows, at once. */
#include <pthread.h>
#include <signal.h>

#include "doctor/bare_event.h"
#include "doctor/check.h"
#include "doctor/workloads.h"

#define COOKIE UINT64_C(0x5167da7a0badcafe)

enum {
	THREADS = 4,
	FAULTS_EACH = 8,
	CODE_TRAP_PERF = 6, /* libc lacks TRAP_PERF and si_perf_data */
};

struct witness {
	struct experiment *experiment;
	pthread_t thread;
	void *page;
	volatile sig_atomic_t traps; /* those with this page's address and the right data */
	int exact;		     /* faults that had given just one of those when they ended */
};

struct experiment {
	struct bare_event event;
	pthread_barrier_t barrier;
	struct witness witnesses[THREADS];
};

static _Thread_local struct witness *self;

static void on_trap(int number, siginfo_t *info, void *context)
{
	unsigned long data;

	(void)number, (void)context;
	memcpy(&data, (char *)info + offsetof(siginfo_t, si_addr) + sizeof(void *), sizeof data);
	if (self && info->si_code == CODE_TRAP_PERF && info->si_addr == self->page &&
	    data == COOKIE)
		self->traps++;
}

static void together(struct experiment *experiment, void (*action)(const struct bare_event *))
{
	if (pthread_barrier_wait(&experiment->barrier)) /* true in one of the threads */
		action(&experiment->event);
	pthread_barrier_wait(&experiment->barrier);
}

/* libc blocks signals as a thread starts and ends, and a blocked trap kills before Linux 5.18. */
static void *fault_and_count(void *witness)
{
	self = witness;
	together(self->experiment, bare_enable);
	for (int i = 0; i < FAULTS_EACH; i++) {
		self->traps = 0;
		page_fault_loop(self->page, 1);
		self->exact += self->traps == 1;
	}
	together(self->experiment, bare_disable);
	return NULL;
}

/* The first witness is the calling thread, which has the event itself. */
static struct sonde_error *run_witnesses(struct experiment *experiment)
{
	struct witness *witnesses = experiment->witnesses;

	pthread_barrier_init(&experiment->barrier, NULL, THREADS);
	for (int i = 0; i < THREADS; i++) {
		witnesses[i].experiment = experiment;
		TRY(page_new(&witnesses[i].page));
	}
	for (int i = 1; i < THREADS; i++) {
		errno = pthread_create(&witnesses[i].thread, NULL, fault_and_count, &witnesses[i]);
		if (errno)
			return error_errno("cannot start a thread");
	}
	fault_and_count(&witnesses[0]);
	for (int i = 1; i < THREADS; i++)
		pthread_join(witnesses[i].thread, NULL);
	return NULL;
}

struct sonde_error *check_sigtrap_threads(struct finding *finding)
{
	/* If one thread cannot start, the others wait in this until the process ends. */
	static struct experiment experiment;
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_NODEFER };
	struct bare_event *event = &experiment.event;
	int exact = 0;

	*event = (struct bare_event){ page_fault_attr(), .since = "5.13" };
	event->attr.inherit = event->attr.inherit_thread = 1;
	event->attr.sigtrap = event->attr.remove_on_exec = 1;
	event->attr.sig_data = COOKIE;
	sigaction(SIGTRAP, &action, NULL);
	TRY(bare_open(event, 0));
	TRY(run_witnesses(&experiment));
	for (int i = 0; i < THREADS; i++)
		exact += experiment.witnesses[i].exact;
	return conclude(
		finding, ok_if(exact == THREADS * FAULTS_EACH),
		"%d of %d faults in %d threads gave their own thread one SIGTRAP, at once and "
		"with the right data",
		exact, THREADS * FAULTS_EACH, THREADS);
}
