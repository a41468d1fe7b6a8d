/* Moments of a traced thread that are too brief to meet by chance, so they are staged. */
#include "record/ptrace/ptrace_stop.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "support.h"

#if defined(__x86_64__)

struct writer {
	pid_t pid;
	int output;
	struct thread_files files;
	struct stop stop;
};

static int next_stop(pid_t pid)
{
	siginfo_t info;

	assert_int_equal(waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOWAIT), 0);
	return info.si_status;
}

/* Stops a child that has filled a pipe with the first part of a write. */
static int stop_writer(struct writer *writer)
{
	static char bytes[MiB(4)];
	struct thread_stat stat;
	int ends[2];

	assert_int_equal(pipe(ends), 0);

	pid_t pid = fork();

	if (pid == 0)
		_exit(close(ends[0]) || write(ends[1], bytes, sizeof bytes) != sizeof bytes);
	close(ends[1]);
	*writer = (struct writer){ pid, ends[0], thread_files_of(pid, -1) };
	assert_int_equal(read(ends[0], bytes, 1), 1);
	while (thread_read_stat(&writer->files, &stat) && stat.state != 'S')
		usleep(100);
	if (!stop_request(&writer->stop, &writer->files, pid)) {
		close(ends[0]);
		print_message("ptrace is refused\n");
		skip();
	}
	return next_stop(pid);
}

static void kill_writer(const struct writer *writer)
{
	kill(writer->pid, SIGKILL);
	waitpid(writer->pid, NULL, 0);
	close(writer->output);
}

static void assert_left_alone(struct writer *writer, int status, native_registers given,
			      enum stop_outcome outcome)
{
	native_registers found;

	ptrace(PTRACE_SETREGS, writer->pid, NULL, &given);
	assert_int_equal(stop_advance(&writer->stop, status, true), outcome);
	assert_int_equal(ptrace(PTRACE_GETREGS, writer->pid, NULL, &found), 0);
	assert_memory_equal(&found, &given, sizeof given);
	kill_writer(writer);
}

TEST(a_call_that_is_set_to_restart_is_no_short_transfer)
{
	struct writer writer;
	int status = stop_writer(&writer);
	native_registers r;

	ptrace(PTRACE_GETREGS, writer.pid, NULL, &r);
	r.rax = r.orig_rax; /* as the kernel does */
	r.rip -= 2;
	assert_left_alone(&writer, status, r, STOP_READY);
}

TEST(a_new_program_does_not_get_the_registers_of_the_thread_whose_id_it_took)
{
	struct writer writer;
	int status = stop_writer(&writer);
	native_registers r;

	assert_int_equal(stop_advance(&writer.stop, status, true), STOP_PENDING);
	next_stop(writer.pid);
	ptrace(PTRACE_GETREGS, writer.pid, NULL, &r);
	r.rsp += KiB(1);
	assert_left_alone(&writer, status, r, STOP_LOST);
}

#else

TEST(calls_are_mended)
{
	print_message("only on x86-64\n");
	skip();
}

#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
#if defined(__x86_64__)
		cmocka_unit_test(a_call_that_is_set_to_restart_is_no_short_transfer),
		cmocka_unit_test(
			a_new_program_does_not_get_the_registers_of_the_thread_whose_id_it_took),
#else
		cmocka_unit_test(calls_are_mended),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
