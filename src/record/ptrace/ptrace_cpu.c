#include "record/ptrace/ptrace_cpu.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "record/ptrace/ptrace_proc.h"

#if defined(__x86_64__)

enum {
	CODE_SEGMENT_32 = 0x23,
	SYSCALL_INSTRUCTION = 0x050f,
	RED_ZONE = 128,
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

bool cpu_is_after_call(pid_t tid, const struct cpu_state *state)
{
	uint16_t code[2];

	return thread_read_memory(tid, state->pc - sizeof *code, code, sizeof code) ==
		       sizeof code &&
	       code[0] == SYSCALL_INSTRUCTION && code[1] != SYSCALL_INSTRUCTION;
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

static const uint8_t detour[32] = {
	0x0f, 0x05,			    /* syscall */
	0x48, 0x85, 0xc0, 0x79, 0x02,	    /* test %rax, %rax; jns 1f */
	0x31, 0xc0,			    /* xor %eax, %eax */
	0x59, 0x48, 0x01, 0xc8,		    /* 1: pop %rcx; add %rcx, %rax */
	0x5f, 0x5e, 0x5a,		    /* pop %rdi, %rsi and %rdx */
	0x41, 0x5a, 0x41, 0x58, 0x41, 0x59, /* pop %r10, %r8 and %r9 */
	0x59,				    /* pop %rcx */
	0x48, 0x83, 0xec, 0x80,		    /* sub $-RED_ZONE, %rsp */
	0xff, 0xe1,			    /* jmp *%rcx */
};

static bool poke(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(long)) {
		long word;

		memcpy(&word, (const char *)bytes + at, sizeof word);
		if (ptrace(PTRACE_POKEDATA, tid, address + at, word))
			return false;
	}
	return true;
}

/* It goes into the padding after the vDSO's image. Gives its address, or 0. */
static uint64_t place_detour(pid_t tid)
{
	static const uint8_t padding[sizeof detour];
	uint64_t vdso = thread_read_auxv(tid, AT_SYSINFO_EHDR);
	uint8_t present[sizeof detour];
	Elf64_Ehdr image;

	if (thread_read_memory(tid, vdso, &image, sizeof image) != sizeof image ||
	    memcmp(image.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;

	uint64_t end = vdso + image.e_shoff + (uint64_t)image.e_shnum * image.e_shentsize;
	uint64_t place = roundup(end, PAGE_SIZE) - sizeof detour;

	if (place < end ||
	    thread_read_memory(tid, place, present, sizeof present) != sizeof present)
		return 0;
	if (memcmp(present, padding, sizeof present) == 0)
		return poke(tid, place, detour, sizeof detour) ? place : 0;
	return memcmp(present, detour, sizeof present) == 0 ? place : 0;
}

bool cpu_add_call(pid_t tid, const struct cpu_state *state, const struct system_call *call,
		  uint64_t done)
{
	native_registers r = state->native;
	const uint64_t saved[] = { done, r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9, r.rip };
	uint64_t place = place_detour(tid);

	_Static_assert(ADDED_CALL_DEPTH == RED_ZONE + sizeof saved, "as the detour pops it");
	r.rsp -= ADDED_CALL_DEPTH;
	if (!place || !poke(tid, r.rsp, saved, sizeof saved))
		return false;
	call_at(tid, r, place, call);
	return true;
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
bool cpu_is_after_call(pid_t tid, const struct cpu_state *state)
{
	(void)tid, (void)state;
	return false;
}

void cpu_set_result(pid_t tid, const struct cpu_state *state, int64_t result)
{
	(void)tid, (void)state, (void)result;
}

bool cpu_add_call(pid_t tid, const struct cpu_state *state, const struct system_call *call,
		  uint64_t done)
{
	(void)tid, (void)state, (void)call, (void)done;
	return false;
}

#endif
