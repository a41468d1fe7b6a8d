/* perf's settings: the file that PERF_CONFIG names, or else .perfconfig in the home folder. */
#pragma once

#include "base/buffer.h"

/* Sets `value`, if the file has that setting. */
bool perf_config_get(const char *home, const char *section, const char *key, struct buffer *value);
