#include "record/ptrace_cpu.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#if defined(__x86_64__)

enum {
	CODE_SEGMENT_32 = 0x23,
	SYSCALL_INSTRUCTION = 0x050f,
	SYSCALL_SIZE = 2,
};

/* Unlike PTRACE_GETREGSET, this has one layout whatever the thread's mode. */
bool cpu_state_read(pid_t tid, struct cpu_state *state)
{
	native_registers r;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &r))
		return false;
	*state = (struct cpu_state){ r, r.rip, r.rsp, r.rbp, r.fs_base, r.cs == CODE_SEGMENT_32 };
	return true;
}

void cpu_state_sample(const struct cpu_state *state, uint64_t values[MOST_SAMPLED_REGISTERS])
{
	const native_registers *r = &state->native;
	const uint64_t ordered[] = { r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi,
				     r->rbp, r->rsp, r->rip, r->r8,  r->r9,  r->r10,
				     r->r11, r->r12, r->r13, r->r14, r->r15 };

	memcpy(values, ordered, sizeof ordered);
}

bool cpu_state_call(const struct cpu_state *state, struct system_call *call)
{
	const native_registers *r = &state->native;

	*call = (struct system_call){ (long)r->orig_rax,
				      { r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 },
				      (int64_t)r->rax };
	return call->number >= 0;
}

void cpu_set_result(pid_t tid, const struct cpu_state *state, int64_t result)
{
	native_registers r = state->native;

	r.rax = (uint64_t)result;
	ptrace(PTRACE_SETREGS, tid, NULL, &r);
}

static void call_at(pid_t tid, native_registers r, uint64_t pc, const struct system_call *call)
{
	r.rip = pc;
	r.rax = (uint64_t)call->number;
	r.orig_rax = UINT64_MAX; /* so that the kernel restarts nothing */
	r.rdi = call->arguments[0];
	r.rsi = call->arguments[1];
	r.rdx = call->arguments[2];
	r.r10 = call->arguments[3];
	r.r8 = call->arguments[4];
	r.r9 = call->arguments[5];
	ptrace(PTRACE_SETREGS, tid, NULL, &r);
}

void cpu_repeat_call(pid_t tid, const struct cpu_state *state, const struct system_call *call)
{
	call_at(tid, state->native, state->pc - SYSCALL_SIZE, call);
}

void cpu_force_exec(pid_t tid, const struct cpu_state *state, uint64_t path, uint64_t argv,
		    uint64_t environment)
{
	if (ptrace(PTRACE_POKETEXT, tid, state->pc, (long)SYSCALL_INSTRUCTION) == 0)
		call_at(tid, state->native, state->pc,
			&(struct system_call){ SYS_execve, { path, argv, environment } });
}

#else

#if defined(__aarch64__)

enum {
	FRAME_POINTER = 29,
	SP_32 = 13,
	PC_32 = 15,
};

bool cpu_state_read(pid_t tid, struct cpu_state *state)
{
	union {
		native_registers wide;
		uint32_t narrow[PC_32 + 1];
	} r = { 0 };
	struct iovec general = { &r, sizeof r };

	if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &general))
		return false;
	if (general.iov_len < sizeof r.wide) {
		*state = (struct cpu_state){ .pc = r.narrow[PC_32],
					     .sp = r.narrow[SP_32],
					     .is_32_bit = true };
		return true;
	}
	*state = (struct cpu_state){ r.wide, r.wide.pc, r.wide.sp, r.wide.regs[FRAME_POINTER] };
	ptrace(PTRACE_GETREGSET, tid, (long)NT_ARM_TLS,
	       &(struct iovec){ &state->thread_pointer, sizeof state->thread_pointer });
	return true;
}

void cpu_state_sample(const struct cpu_state *state, uint64_t values[MOST_SAMPLED_REGISTERS])
{
	size_t count = ARRAY_SIZE(state->native.regs);

	memcpy(values, state->native.regs, sizeof state->native.regs);
	values[count] = state->sp;
	values[count + 1] = state->pc;
}

#else

bool cpu_state_read(pid_t tid, struct cpu_state *state)
{
	(void)tid, (void)state;
	return false;
}

void cpu_state_sample(const struct cpu_state *state, uint64_t values[MOST_SAMPLED_REGISTERS])
{
	(void)state, (void)values;
}

#endif

bool cpu_state_call(const struct cpu_state *state, struct system_call *call)
{
	(void)state, (void)call;
	return false;
}

/* Without a call, nobody has a use for these. */
void cpu_set_result(pid_t tid, const struct cpu_state *state, int64_t result)
{
	(void)tid, (void)state, (void)result;
}

void cpu_repeat_call(pid_t tid, const struct cpu_state *state, const struct system_call *call)
{
	(void)tid, (void)state, (void)call;
}

void cpu_force_exec(pid_t tid, const struct cpu_state *state, uint64_t path, uint64_t argv,
		    uint64_t environment)
{
	(void)tid, (void)state, (void)path, (void)argv, (void)environment;
}

#endif
