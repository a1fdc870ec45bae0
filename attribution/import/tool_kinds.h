/* tool_kinds.h: which of a role's kinds of tool another program's tool is, where its name makes that plain.
 */
#pragma once

#include "spec/text/json.h"

/* One of `tool_names`, or else `name` itself. `input` may be NULL. */
const char *tool_kind_of(const char *name, const json_t *input);
