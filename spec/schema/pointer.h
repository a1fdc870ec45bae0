/* pointer.h: JSON pointers (RFC 6901). */
#pragma once

#include "spec/text/json.h"

/* Appends a slash and `name`, escaped. */
void pointer_append(GString *pointer, const char *name);
/* What `pointer`, which is empty or starts with a slash, leads to; or NULL. */
const json_t *pointer_follow(const json_t *value, const char *pointer);
