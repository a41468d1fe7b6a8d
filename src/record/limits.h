/* What a profiler asks for itself from the system. Each is a wish: a refusal is no error. */
#pragma once

/* Raises the soft limits on descriptors and locked memory to the hard ones. */
void raise_limits(void);

/* For the calling thread and those that it starts, unless the user has chosen a priority. */
void ask_for_priority(int niceness);

/* Lets the calling thread preempt others soon after it wakes. */
void ask_for_prompt_wakeups(void);
