/* The processes and threads that run now, from /proc. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

typedef VEC(pid_t) task_list;

MUST_CHECK struct sonde_error *list_processes(task_list *processes);

/* Adds none if the process is gone. */
MUST_CHECK struct sonde_error *list_threads(pid_t pid, task_list *threads);

/* The process that a thread belongs to, or -1 if there is no such thread. */
pid_t process_of_thread(pid_t tid);
