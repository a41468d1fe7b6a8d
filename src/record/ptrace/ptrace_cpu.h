/* The registers of a thread that ptrace has stopped, on the architectures that we unwind. */
#pragma once

#include <sys/user.h>

#include "base/base.h"

enum {
	MOST_SAMPLED_REGISTERS = 33,
	SYSCALL_ARGUMENTS = 6,
	ADDED_CALL_DEPTH = 192, /* by which cpu_add_call lowers the stack pointer */
};

#if defined(__x86_64__) || defined(__aarch64__)
#define CAN_SAMPLE_BY_PTRACE true
typedef struct user_regs_struct native_registers;
#else
#define CAN_SAMPLE_BY_PTRACE false
typedef uint64_t native_registers;
#endif

#if defined(__x86_64__)
#define CAN_MEND_CALLS true
#else
#define CAN_MEND_CALLS false
#endif

struct cpu_state {
	native_registers native;
	uint64_t pc, sp, frame_pointer, thread_pointer;
	bool is_32_bit;
};

struct system_call {
	long number;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	int64_t result;
};

/* False if the thread has been killed. */
bool cpu_state_read(pid_t tid, struct cpu_state *state);

/* Those of the architecture's sampled_registers, in perf_event's order. */
void cpu_state_sample(const struct cpu_state *state, uint64_t values[MOST_SAMPLED_REGISTERS]);

/*
 * The call that the thread is returning from, if any. Never one on arm64, whose kernel has
 * overwritten the first argument by then.
 */
bool cpu_state_call(const struct cpu_state *state, struct system_call *call);

/*
 * False if the kernel has already set the thread back to repeat its call. What looks like the
 * result is then the call's number.
 */
bool cpu_is_after_call(pid_t tid, const struct cpu_state *state);

/* Puts the thread back to `state`, but with another result of its call. */
void cpu_set_result(pid_t tid, const struct cpu_state *state, int64_t result);

/*
 * Makes the thread do one more call. Should we be killed meanwhile, it goes on at `state` by
 * itself, with `done` plus that call's count as its result. False, with nothing changed, if that
 * cannot be.
 */
bool cpu_add_call(pid_t tid, const struct cpu_state *state, const struct system_call *call,
		  uint64_t done);
