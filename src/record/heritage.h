/* Lets commands be forked after this process has changed its own signals and limits. */
#pragma once

#include "base/error.h"

/* Every later child gets back what signals_take_over and raise_limits change. Call it once. */
MUST_CHECK struct sonde_error *heritage_preserve(void);
