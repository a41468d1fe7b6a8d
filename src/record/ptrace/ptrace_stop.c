#include "record/ptrace/ptrace_stop.h"

#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "record/ptrace/ptrace_transfer.h"

enum {
	SYSCALL_STOP = SIGTRAP | 0x80,
	/* The kernel's own codes. The second restarts a call unless a signal's handler runs. */
	RESTART_SYS = 512,
	RESTART_NO_HANDLER = 514,
};

bool stop_request(struct stop *stop, struct thread_files *files, pid_t pid)
{
	*stop = (struct stop){ files, .call.number = -1 };
	if (ptrace(PTRACE_SEIZE, files->tid, NULL,
		   (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)))
		return false;
	/* Attaching waits for an exec, from which any thread returns with its process's id. */
	if (ptrace(PTRACE_INTERRUPT, files->tid, NULL, NULL))
		ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
	return true;
}

/* 0 for a stop that is no signal's delivery. */
static int signal_of(int status)
{
	return status > 0 && status < NSIG ? status : 0;
}

/* The kernel drops such a signal, unless its target is traced. */
static bool is_ignored(const struct stop *stop, int number)
{
	bool by_default =
		number == SIGCHLD || number == SIGURG || number == SIGWINCH || number == SIGCONT;
	struct thread_status status;

	return thread_read_status(stop->files, &status) &&
	       (by_default ? ~status.caught : status.ignored) & BIT(number - 1);
}

static enum stop_outcome run_to_next_stop(const struct stop *stop, int number)
{
	ptrace(PTRACE_SYSCALL, stop->files->tid, NULL, (long)number);
	return STOP_PENDING;
}

static bool starts_on_the_rest(struct stop *stop)
{
	struct system_call rest;

	return transfer_rest(stop->files->tid, &stop->call, &rest) &&
	       cpu_is_after_call(stop->files->tid, &stop->state) &&
	       cpu_add_call(stop->files->tid, &stop->state, &rest, (uint64_t)stop->call.result);
}

/* Adds what the rest of the call has moved. False if it has failed, or found the end. */
static bool collect_result(struct stop *stop, const struct cpu_state *now)
{
	struct system_call rest;

	if (!cpu_state_call(now, &rest))
		return false;
	stop->call.result += MAX(rest.result, 0);
	/* At once: were we killed on the way to the next call, this one would count twice. */
	cpu_set_result(stop->files->tid, &stop->state, stop->call.result);
	return rest.result > 0 || rest.result == -RESTART_SYS || rest.result == -EINTR;
}

/* A signal that matters ends the mending, as it would have ended the call. */
static enum stop_outcome go_on_mending(struct stop *stop, int status, bool may_mend)
{
	struct cpu_state now;

	/* Or it is another thread, which has taken over the id by an exec. */
	if (!cpu_state_read(stop->files->tid, &now) || now.sp != stop->state.sp - ADDED_CALL_DEPTH)
		return STOP_LOST;
	if (status == SYSCALL_STOP) {
		stop->is_in_call = !stop->is_in_call;
		if (stop->is_in_call ||
		    (collect_result(stop, &now) && may_mend && starts_on_the_rest(stop)))
			return run_to_next_stop(stop, 0);
	} else if (stop->signal && may_mend && is_ignored(stop, stop->signal)) {
		return run_to_next_stop(stop, stop->signal);
	}
	cpu_set_result(stop->files->tid, &stop->state, stop->call.result);
	return STOP_READY;
}

/* AT_SECURE tells whether a setuid bit would have had an effect, were the thread not traced. */
static bool is_denied_privileges(pid_t tid, uint64_t name)
{
	char path[PATH_MAX + 32], given[PATH_MAX] = "";
	struct stat running, named;

	snprintf(path, sizeof path, "/proc/%d/exe", tid);
	if (stat(path, &running) ||
	    !((running.st_mode & (S_ISUID | S_ISGID) && thread_read_auxv(tid, AT_SECURE)) ||
	      getxattr(path, "security.capability", NULL, 0) > 0))
		return false;
	thread_read_memory(tid, name, given, sizeof given - 1);
	snprintf(path, sizeof path, "/proc/%d/%s/%s", tid, *given == '/' ? "root" : "cwd", given);
	return stat(path, &named) == 0 && named.st_dev == running.st_dev &&
	       named.st_ino == running.st_ino;
}

/*
 * A program gains no privileges from an exec while it is traced. It has not run yet, so it can do
 * that exec again. Its stack has argc, then the arguments and the environment.
 */
static bool repeats_exec(const struct stop *stop)
{
	pid_t tid = stop->files->tid;
	uint64_t path = thread_read_auxv(tid, AT_EXECFN), argc;
	uint64_t argv = stop->state.sp + sizeof argc;

	if (!is_denied_privileges(tid, path) ||
	    thread_read_memory(tid, stop->state.sp, &argc, sizeof argc) != sizeof argc)
		return false;

	struct system_call exec = { SYS_execve, { path, argv, argv + (argc + 1) * sizeof argv } };

	return cpu_add_call(tid, &stop->state, &exec, 0);
}

static enum stop_outcome mend_call(struct stop *stop, bool may_mend)
{
	const struct system_call *call = &stop->call;

	/* Such as epoll_wait. But close has closed its descriptor, whatever it says. */
	stop->repeats_call =
		call->result == -EINTR && (stop->state.is_32_bit || call->number != SYS_close);
	if (stop->repeats_call)
		cpu_set_result(stop->files->tid, &stop->state, -RESTART_NO_HANDLER);
	if (stop->state.is_32_bit)
		return STOP_READY;
	if (call->number == SYS_execve && !call->result) {
		stop->repeats_call = repeats_exec(stop);
		return stop->repeats_call ? STOP_LOST : STOP_READY;
	}
	stop->is_mending = may_mend && (!stop->signal || is_ignored(stop, stop->signal)) &&
			   starts_on_the_rest(stop);
	return stop->is_mending ? run_to_next_stop(stop, stop->signal) : STOP_READY;
}

/* An exec that ends other threads can forget our request, so it is made again. */
static enum stop_outcome run_to_end_of_exec(struct stop *stop)
{
	stop->is_mending = false;
	/* Until this stop is collected, the kernel refuses requests under the thread's new id. */
	waitid(P_PID, (id_t)stop->files->tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
	ptrace(PTRACE_INTERRUPT, stop->files->tid, NULL, NULL);
	ptrace(PTRACE_CONT, stop->files->tid, NULL, NULL);
	return STOP_PENDING;
}

enum stop_outcome stop_advance(struct stop *stop, int status, bool may_mend)
{
	bool is_group_stop = status >> 8 == PTRACE_EVENT_STOP && (status & 0xff) != SIGTRAP;

	stop->signal = signal_of(status);
	if (status >> 8 == PTRACE_EVENT_EXEC)
		return run_to_end_of_exec(stop);
	if (stop->is_mending)
		return go_on_mending(stop, status, may_mend);
	if (!cpu_state_read(stop->files->tid, &stop->state))
		return STOP_LOST;
	if (is_group_stop || !cpu_state_call(&stop->state, &stop->call))
		return STOP_READY;
	return mend_call(stop, may_mend);
}

bool stop_is_at_reschedule(const struct stop *stop)
{
	long number = stop->state.is_32_bit ? -1 : stop->call.number;

	return number == SYS_clock_gettime || number == SYS_getrusage || number == SYS_times ||
	       number == SYS_sched_yield || number == SYS_futex;
}

void stop_end_mending(const struct stop *stop)
{
	if (stop->is_mending)
		ptrace(PTRACE_INTERRUPT, stop->files->tid, NULL, NULL);
}

/* The kernel puts the thread back into its group's stop, if there is one. */
void stop_end(const struct stop *stop)
{
	ptrace(PTRACE_DETACH, stop->files->tid, NULL, (long)stop->signal);
}

void stop_end_unknown(pid_t tid, int status)
{
	struct thread_files files = thread_files_of(tid, -1);
	struct stop stop = { &files };

	if (stop_advance(&stop, status, false) != STOP_PENDING)
		stop_end(&stop);
}
