#pragma once

#include <stddef.h>

typedef void callback(void);

void inner(callback *last);
void middle(callback *last, long first, long second);
void outer(callback *last);
void realigned(callback *last, size_t size);
