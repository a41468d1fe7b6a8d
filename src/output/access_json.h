/* A memory access as JSON. */
#pragma once

#include <sonde/access.h>

#include "output/json.h"

/* Adds "access", with the members that are known; or nothing, if it has no operation or level. */
void json_access(struct json *json, const struct sonde_access *access);
