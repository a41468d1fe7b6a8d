/*
 * The thread that samples one CPU. It must run there: a thread that is asked from another CPU to
 * stop notices at its next system call, before the interrupt arrives, which would skew a profile.
 */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "record/limits.h"
#include "record/ptrace/ptrace_stop.h"
#include "record/ptrace/ptrace_tracer.h"

#define TICK_SIGNAL SIGRTMIN
#define LONGEST_SWITCH (NS_PER_MS / 20) /* from the preempted thread to the sentry */
#define LONGEST_WAKEUP (NS_PER_MS / 12) /* a tick that takes longer is late */
#define LONGEST_WAIT (200 * NS_PER_MS)

enum {
	FEW_THREADS = 8,  /* so few are looked for on every CPU, as they may just have moved */
	IDLE_TICKS = 32,  /* with nothing to do, after which a sentry sleeps */
	FEW_REPEATS = 3,  /* of a call, which may be chance */
	MOST_ARREARS = 64 /* periods; time that went unseen for longer is not put on one stack */
};

/* A thread that the sentry traces, from the request to stop until it is let go. */
struct hold {
	struct traced_thread *thread;
	bool came_late;
	struct stop stop;
};

struct sentry {
	struct tracer *tracer;
	int cpu;
	pthread_t thread;
	pthread_cond_t has_work;
	unsigned idle_ticks; /* under the tracer's lock */

	struct thread_files files; /* its own */
	struct thread_turns turns;
	bool has_tracees; /* there may be some without a hold, as an exec changes a thread's id */
	timer_t alarm;	  /* set only while it has tracees */
	uint64_t next_tick;
	bool is_late; /* for this tick */
	unsigned seed;
	thread_list claimed;
	VEC(struct hold) holds;
	struct buffer stack;
};

static bool is_ending(const struct tracer *tracer)
{
	return __atomic_load_n(&tracer->is_ending, __ATOMIC_RELAXED);
}

/*
 * waitid has no timeout, so a signal ends it. That repeats, in case it came just before the call.
 * Any signal also wakes the main thread, which polls a signalfd, so ordinary ticks use none.
 */
static void set_alarm(const struct sentry *sentry, uint64_t time)
{
	struct itimerspec setting = { timespec_of(MIN(sentry->tracer->period, LONGEST_WAIT)),
				      timespec_of(time) };

	timer_settime(sentry->alarm, TIMER_ABSTIME, &setting, NULL);
}

static uint64_t random_part(struct sentry *sentry, uint64_t time)
{
	return time * (uint64_t)(rand_r(&sentry->seed) % 256) / 255;
}

/* Ticks vary by a quarter either way, so as to keep step with no program's own rhythm. */
static void plan_tick(struct sentry *sentry)
{
	uint64_t period = sentry->tracer->period, now = clock_now(CLOCK_MONOTONIC);
	uint64_t step = period * 3 / 4 + random_part(sentry, period / 2);

	if (sentry->next_tick + step <= now + period / 2)
		sentry->next_tick = now;
	sentry->next_tick += step;
	if (sentry->has_tracees)
		set_alarm(sentry, sentry->next_tick);
}

/* The limit is in case the signal to end came just before the sleep. */
static void sleep_until_tick(const struct sentry *sentry)
{
	uint64_t limit = clock_now(CLOCK_MONOTONIC) + LONGEST_WAIT;
	struct timespec until = timespec_of(MIN(sentry->next_tick, limit));

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Whether it ran here until this tick. One that was descheduled earlier is no fair sample. */
static bool was_preempted(const struct sentry *sentry, struct traced_thread *thread)
{
	struct thread_turns *turns = &thread->turns;
	uint64_t before = turns->preemptions;

	if (thread->stat.state != 'R' || thread->stat.cpu != sentry->cpu ||
	    !thread_read_turns(&thread->files, turns))
		return false;
	if (turns->last_ran + LONGEST_SWITCH < sentry->turns.last_ran)
		return false;
	return turns->preemptions != before || (!before && !turns->sleeps); /* as in an emulation */
}

static bool is_due(const struct sentry *sentry, struct traced_thread *thread)
{
	struct tracer *tracer = sentry->tracer;
	bool has_run = census_account(tracer, thread);

	/* A sleeper's state and CPU are read when it first has not run, and seldom after that. */
	if (!has_run && thread->idle_looks % IDLE_TICKS != 1 && thread->stat.state != 'R')
		return false;
	thread->is_gone |= !thread_read_stat(&thread->files, &thread->stat);
	if (!has_run || thread->is_gone)
		return false;
	if (thread->stat.code_start == CODE_START_HIDDEN)
		known_maps_follow_exec(&thread->process->maps, &tracer->journal, thread->files.tid,
				       &thread->stat);
	thread->owed = MIN(thread->owed, MOST_ARREARS * (int64_t)tracer->period);
	return was_preempted(sentry, thread) && thread->owed > 0 &&
	       thread->cpu_time >= thread->spared_until &&
	       __atomic_load_n(&tracer->is_on, __ATOMIC_RELAXED) &&
	       !__atomic_load_n(&thread->process->inspectors, __ATOMIC_RELAXED);
}

static bool takes_hold(struct sentry *sentry, struct traced_thread *thread)
{
	struct hold hold = { thread, sentry->is_late };

	if (!is_due(sentry, thread) || !vec_reserve(&sentry->holds, 1))
		return false;
	if (!stop_request(&hold.stop, &thread->files, thread->process->maps.pid)) {
		thread->owed = 0; /* it has privileges, or a debugger */
		return false;
	}
	sentry->has_tracees = true;
	return vec_push(&sentry->holds, hold);
}

static void claim_threads(struct sentry *sentry)
{
	struct tracer *tracer = sentry->tracer;

	pthread_mutex_lock(&tracer->lock);
	sentry->idle_ticks++;
	sentry->claimed.count = 0;
	vec_each(member, &tracer->active) {
		struct traced_thread *thread = *member;

		if (!thread->is_claimed &&
		    (thread->cpu == sentry->cpu || tracer->active.count <= FEW_THREADS))
			thread->is_claimed = vec_push(&sentry->claimed, thread);
	}
	pthread_mutex_unlock(&tracer->lock);
}

static void tick(struct sentry *sentry)
{
	sentry->is_late = clock_now(CLOCK_MONOTONIC) - sentry->next_tick > LONGEST_WAKEUP;
	thread_read_turns(&sentry->files, &sentry->turns);
	births_find_new(sentry->tracer);
	claim_threads(sentry);
	vec_each(thread, &sentry->claimed)
		if (!takes_hold(sentry, *thread))
			census_release(sentry->tracer, *thread);
	plan_tick(sentry);
}

static void drop_hold(struct sentry *sentry, struct hold *hold)
{
	census_release(sentry->tracer, hold->thread);
	*hold = sentry->holds.items[--sentry->holds.count];
}

/* A late tick mostly falls into a call that reschedules, however little time that call takes. */
static bool is_skewed(const struct sentry *sentry, const struct hold *hold)
{
	return hold->came_late && stop_is_at_reschedule(&hold->stop) &&
	       hold->thread->owed < MOST_ARREARS / 2 * (int64_t)sentry->tracer->period;
}

/* A call that starts afresh at each stop, as fallocate on tmpfs can, needs time enough to end. */
static void spare_if_stuck(const struct tracer *tracer, struct traced_thread *thread,
			   const struct stop *stop)
{
	thread->repeats = stop->repeats_call ? thread->repeats + 1 : 0;
	if (thread->repeats > FEW_REPEATS)
		thread->spared_until =
			thread->cpu_time + (tracer->period << (thread->repeats - FEW_REPEATS));
}

/* The stop comes when a system call is over, so the account is read again for the call's time. */
static void on_stop(struct sentry *sentry, struct hold *hold, int status)
{
	struct traced_thread *thread = hold->thread;
	enum stop_outcome outcome = stop_advance(&hold->stop, status, !is_ending(sentry->tracer));

	if (outcome == STOP_PENDING)
		return;
	census_account(sentry->tracer, thread);
	spare_if_stuck(sentry->tracer, thread, &hold->stop);
	if (outcome == STOP_READY && !is_skewed(sentry, hold) &&
	    thread_read_stat(&thread->files, &thread->stat) &&
	    thread_read_status(&thread->files, &thread->status))
		sample_thread(sentry->tracer, thread, &hold->stop.state, &sentry->stack);
	stop_end(&hold->stop);
	drop_hold(sentry, hold);
}

/* A stop is left uncollected, so that its signal is not lost if we are killed. */
static int peek(idtype_t kind, pid_t id, siginfo_t *info, int flags)
{
	return waitid(kind, (id_t)id, info, WEXITED | WNOWAIT | __WALL | __WNOTHREAD | flags);
}

/* A parent learns of a traced child's end only once we have. The command is the recorder's own. */
static void on_end(const struct sentry *sentry, pid_t tid)
{
	if (tid == sentry->tracer->command)
		sched_yield();
	else
		waitpid(tid, NULL, WNOHANG | __WALL | __WNOTHREAD);
}

/* Drops the threads that have ended, or have changed their id by an exec. */
static void drop_lost_holds(struct sentry *sentry)
{
	siginfo_t info;

	for (size_t i = sentry->holds.count; i-- > 0;)
		if (peek(P_PID, sentry->holds.items[i].thread->files.tid, &info, WNOHANG))
			drop_hold(sentry, &sentry->holds.items[i]);
}

static struct hold *hold_of(const struct sentry *sentry, pid_t tid)
{
	vec_each(hold, &sentry->holds)
		if (hold->thread->files.tid == tid)
			return hold;
	return NULL;
}

/* Returns at the next tick, or sooner. */
static void wait_for_tracee(struct sentry *sentry)
{
	siginfo_t info;

	if (peek(P_ALL, 0, &info, 0)) {
		sentry->has_tracees = errno != ECHILD;
		if (!sentry->has_tracees)
			set_alarm(sentry, 0);
		drop_lost_holds(sentry);
	} else if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
		on_end(sentry, info.si_pid);
	} else if (hold_of(sentry, info.si_pid)) {
		on_stop(sentry, hold_of(sentry, info.si_pid), info.si_status);
	} else {
		stop_end_unknown(info.si_pid, info.si_status);
	}
}

static void sleep_while_idle(struct sentry *sentry)
{
	struct tracer *tracer = sentry->tracer;

	pthread_mutex_lock(&tracer->lock);
	if (sentry->idle_ticks > IDLE_TICKS && !sentry->has_tracees) {
		while (sentry->idle_ticks && !is_ending(tracer))
			pthread_cond_wait(&sentry->has_work, &tracer->lock);
		plan_tick(sentry);
	}
	pthread_mutex_unlock(&tracer->lock);
}

/* When this thread ends, the kernel lets go of any that have not stopped by then. */
static void finish_holds(struct sentry *sentry)
{
	uint64_t deadline = clock_now(CLOCK_MONOTONIC) + LONGEST_WAIT;

	vec_each(hold, &sentry->holds)
		stop_end_mending(&hold->stop);
	while (sentry->holds.count && clock_now(CLOCK_MONOTONIC) < deadline)
		wait_for_tracee(sentry);
}

static void do_nothing(int number)
{
	(void)number;
}

static bool set_up(struct sentry *sentry)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL };
	cpu_set_t cpus;
	sigset_t signals;

	CPU_ZERO(&cpus);
	CPU_SET(sentry->cpu, &cpus);
	sched_setaffinity(0, sizeof cpus, &cpus);
	ask_for_prompt_wakeups();
	prctl(PR_SET_TIMERSLACK, 1); /* or ticks would be late, and join the command's own timers */
	sigemptyset(&signals);
	sigaddset(&signals, TICK_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	sentry->files = thread_files_of(gettid(), INT_MAX);
	event._sigev_un._tid = gettid();
	return timer_create(CLOCK_MONOTONIC, &event, &sentry->alarm) == 0;
}

static void *run_sentry(void *argument)
{
	struct sentry *sentry = argument;

	if (!set_up(sentry))
		return NULL;
	sentry->next_tick =
		clock_now(CLOCK_MONOTONIC) + random_part(sentry, sentry->tracer->period);
	while (!is_ending(sentry->tracer)) {
		if (sentry->has_tracees)
			wait_for_tracee(sentry);
		else
			sleep_until_tick(sentry);
		if (clock_now(CLOCK_MONOTONIC) < sentry->next_tick)
			continue;
		tick(sentry);
		sleep_while_idle(sentry);
	}
	finish_holds(sentry);
	timer_delete(sentry->alarm);
	thread_files_close(&sentry->files, 0);
	return NULL;
}

static void start_sentry(struct tracer *tracer, int cpu)
{
	struct sentry *sentry = malloc(sizeof *sentry);

	sigaction(TICK_SIGNAL, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
	if (sentry && table_reserve(&tracer->sentries, tracer->sentries.count + 1)) {
		*sentry = (struct sentry){ tracer, cpu, .has_work = PTHREAD_COND_INITIALIZER,
					   .seed = (unsigned)clock_now(CLOCK_MONOTONIC) };
		if (pthread_create(&sentry->thread, NULL, run_sentry, sentry) == 0)
			table_insert(&tracer->sentries, (uint32_t)cpu)->pointer = TAKE(sentry);
	}
	free(sentry);
}

void sentry_wake(struct tracer *tracer, int cpu)
{
	struct sentry *sentry = table_pointer(&tracer->sentries, (uint32_t)cpu);

	if (is_ending(tracer))
		return;
	if (!sentry) {
		start_sentry(tracer, cpu);
		return;
	}
	sentry->idle_ticks = 0;
	pthread_cond_signal(&sentry->has_work);
}

void sentries_reap(struct tracer *tracer)
{
	pthread_mutex_lock(&tracer->lock);
	vec_each(member, &tracer->active) {
		pid_t tid = (*member)->files.tid;
		siginfo_t info = { 0 };

		if ((*member)->is_claimed && tid != (*member)->process->maps.pid &&
		    waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
		    info.si_pid && info.si_code != CLD_TRAPPED)
			waitpid(tid, NULL, WNOHANG | __WALL);
	}
	pthread_mutex_unlock(&tracer->lock);
}

static void join_sentry(struct tracer *tracer, const struct sentry *sentry)
{
	struct timespec until;

	do {
		sentries_reap(tracer);
		until = timespec_of(clock_now(CLOCK_REALTIME) + LONGEST_WAIT);
	} while (pthread_timedjoin_np(sentry->thread, NULL, &until) == ETIMEDOUT);
}

/* The tracer is ending, so the table no longer changes. */
void sentries_stop(struct tracer *tracer)
{
	table_each(slot, &tracer->sentries) {
		struct sentry *sentry = slot->pointer;

		pthread_cond_signal(&sentry->has_work);
		pthread_kill(sentry->thread, TICK_SIGNAL);
	}
	table_each(slot, &tracer->sentries)
		join_sentry(tracer, slot->pointer);
	table_each(slot, &tracer->sentries) {
		struct sentry *sentry = slot->pointer;

		vec_free(&sentry->claimed);
		vec_free(&sentry->holds);
		buffer_free(&sentry->stack);
		free(sentry);
	}
	table_free(&tracer->sentries);
}
