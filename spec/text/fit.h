/* fit.h: shortens JSON to a size that its reader can take. */
#pragma once

#include "spec/text/json.h"

size_t fit_size(const json_t *value);
/* A new reference to `value` if it takes at most `size` bytes. Otherwise to a copy that does, whose long
 * texts have lost their middles and, if need be, its long lists their ends; or NULL if that is not enough. */
json_t *fit_json(json_t *value, size_t size);
