/* Memory that is read in no order, where a miss in the TLB costs as much as one in the cache. */
#pragma once

#include "base/base.h"

/* Like malloc, but on huge pages where the size and the kernel allow. */
void *huge_malloc(size_t size);

/* The same, with all zeroes. */
void *huge_calloc(size_t size);
