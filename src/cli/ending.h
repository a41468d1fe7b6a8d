#pragma once

/*
 * Gives the exit status for a command's wait status, or dies of the same signal. A shell acts on
 * how its child died, as when Ctrl-C ends a loop.
 */
int end_like(int wait_status);
