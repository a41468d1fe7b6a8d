/* The drift: the factor by which the unchanged functions grew together, as on a slower machine. */
#pragma once

#include "analysis/diff/diff_score.h"

/*
 * The whole must have its verdict. This adds the functions' scatter to the judge's noise, and tests
 * the own cost of each function that has a say in the drift, against the drift of the others.
 */
MUST_CHECK struct sonde_error *measure_drift(struct judge *judge, struct estimate *drift);
