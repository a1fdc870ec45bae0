/* log.h: a local copy of a bus's facts, in order and indexed. It does no I/O. */
#pragma once

#include "runner/bus/fact.h"

typedef struct bus_log BusLog;

struct bus_log *bus_log_new(void);
void bus_log_free(struct bus_log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BusLog, bus_log_free)

/* Keeps a reference to `json`. False if it is no fact, or does not come after the last one. */
bool bus_log_add(struct bus_log *log, json_t *json);

/* Facts live as long as the log. Each of these is NULL if there is none. */
size_t bus_log_size(const struct bus_log *log);
const struct fact *bus_log_at(const struct bus_log *log, size_t index);
const struct fact *bus_log_last(const struct bus_log *log);
const struct fact *bus_log_find(const struct bus_log *log, const char *id);
/* The facts that claim, release, resolve or delete `id`, in order. */
const GPtrArray *bus_log_about(const struct bus_log *log, const char *id);
