/* metrics.h: sums over a project's latest runs, and each agent's load in those that are under way.
 *
 *   g_autoptr(Shelf) shelf = shelf_new();
 *   g_autoptr(Metrics) metrics = metrics_new(root, shelf);
 *   metrics_put_json(out, NULL, metrics);
 *
 * Each call that writes looks at the store again, and folds only the runs that have changed. */
#pragma once

#include "runner/store/shelf.h"

enum { METRICS_RUNS = 20 };

typedef struct metrics Metrics;

/* Borrows `shelf`. */
struct metrics *metrics_new(const char *root, struct shelf *shelf);
void metrics_free(struct metrics *metrics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Metrics, metrics_free)

/* Puts the object {runs, nodes, errors, run_seconds, agents}; `key` is as for json_put. */
void metrics_put_json(GString *out, const char *key, struct metrics *metrics);
/* Puts only its array of agents. */
void metrics_put_agents(GString *out, const char *key, struct metrics *metrics);
/* Appends the same in Prometheus's text format. */
void metrics_put_prometheus(GString *out, struct metrics *metrics);
