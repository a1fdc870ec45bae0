/* causation.h: what led to a fact and what came of it, by the `parent` ref. */
#pragma once

#include "runner/bus/log.h"

/* {chain, descendants}: the facts from the root to `id`, and all below it in the log's order. `missing` names
 * the ancestor at which the chain breaks off, if the log lacks one. */
json_t *causation_trace(const struct bus_log *log, const char *id);
