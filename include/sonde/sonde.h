/* All of libsonde. */
#ifndef SONDE_SONDE_H
#define SONDE_SONDE_H

#include <sonde/access.h>
#include <sonde/counter.h>
#include <sonde/error.h>
#include <sonde/events.h>
#include <sonde/file.h>
#include <sonde/ibs.h>
#include <sonde/sample.h>
#include <sonde/sampler.h>
#include <sonde/spe.h>
#include <sonde/target.h>

/* The version of these headers. */
#define SONDE_VERSION_MAJOR 0
#define SONDE_VERSION_MINOR 1
#define SONDE_VERSION_PATCH 0

/* The version of the library that is running, as "MAJOR.MINOR.PATCH". */
SONDE_API const char *sonde_version(void);

#endif
