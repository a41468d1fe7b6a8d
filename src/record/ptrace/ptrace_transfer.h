/* The reads and writes that move all their bytes, unless something like a signal comes between. */
#pragma once

#include "record/ptrace/ptrace_cpu.h"

/* If `call` is one of those and has moved only a part, gives a call that carries it on. */
bool transfer_rest(pid_t tid, const struct system_call *call, struct system_call *rest);
