/* One line on standard error that says how long work goes, if that is a terminal. */
#pragma once

#include "base/base.h"

/* NULL takes the line away. Any thread may call these. */
void progress_show(const char *text);
void progress_show_reading(uint64_t bytes_read, uint64_t size);
