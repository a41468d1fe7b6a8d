/* Succeeds if the kernel takes a BPF program for perf events from this user. */
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	static const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV }, { BPF_JMP | BPF_EXIT } };
	static union bpf_attr attr;

	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = 2;
	attr.license = (uintptr_t) "MIT";
	return syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr) < 0;
}
