/* Newer perfs write each wait from BPF, as the raw data of some other task's sample. */
#pragma once

#include "pipeline/wall.h"

/*
 * If the sample is such a one, gives it the thread, length and stack of its wait. The chain is then
 * not aligned, and must be copied before it is read.
 */
bool take_raw_wait(const struct catalog_event *event, struct sonde_sample *sample);
