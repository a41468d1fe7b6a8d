/*
 * Which files may be shown as source. A binary can name any file as its own, such as a key, and its
 * lines would travel on in a page or a pasted listing.
 */
#pragma once

#include "process/module.h"

#define UNKNOWN_AUTHOR ((uid_t)-1)

/* The owner of the file that names the module's sources. JIT code has none. */
uid_t author_of(const struct module *module);

/* NULL if the open file may be shown on the author's word; else words that follow its name. */
const char *source_objection(int fd, const char *path, uid_t author);
