/* Beyond the public interface of counters. */
#pragma once

#include <sonde/counter.h>

/* The value that an event would have reached had it run all the time that it was enabled. */
uint64_t count_scale(uint64_t value, uint64_t time_enabled, uint64_t time_running);
