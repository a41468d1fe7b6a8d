/* Loads a slow BPF filter, waits for a line, and sends packets through it for a while. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	LENGTH = 3000,
	NOT_ALLOWED = 77,
};

static int load_filter(void)
{
	static struct bpf_insn code[LENGTH];
	static union bpf_attr attr = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .insn_cnt = LENGTH,
				       .prog_name = "busy" };

	code[0] = (struct bpf_insn){ BPF_LDX | BPF_MEM | BPF_W, .src_reg = 1 };
	for (int i = 1; i < LENGTH - 2; i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MUL | BPF_X };
	code[LENGTH - 2] = (struct bpf_insn){ BPF_ALU64 | BPF_MOV | BPF_K };
	code[LENGTH - 1] = (struct bpf_insn){ BPF_JMP | BPF_EXIT };
	attr.insns = (uintptr_t)code;
	attr.license = (uintptr_t) "MIT";
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
}

int main(void)
{
	int filter = load_filter(), pair[2];

	if (filter < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) ||
	    setsockopt(pair[0], SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof filter))
		return NOT_ALLOWED;
	puts("loaded");
	fflush(stdout);
	getchar();
	while (clock() < CLOCKS_PER_SEC / 5)
		for (int i = 0; i < 100; i++)
			send(pair[1], "", 1, MSG_DONTWAIT);
	return 0;
}
