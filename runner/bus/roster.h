/* roster.h: who has registered on a bus. */
#pragma once

#include "runner/bus/log.h"

/* A list, by author, of {author, alive, silent_seconds, ttl_seconds, interests, publishes}. */
json_t *roster_list(const struct bus_log *log, int protocol, double now);
