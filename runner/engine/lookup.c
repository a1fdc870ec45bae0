#include "runner/engine/lookup.h"

#include "runner/job/layers.h"
#include "runner/process/workers.h"

struct looking {
    struct arena *arena;
    struct layering layering;
    struct layers layers;
    bool is_composed;

    struct run_cache *cache;
    const struct node *node;
    run_cache_found *then;
    void *data;
};

static void compose(void *data) {
    struct looking *job = data;
    job->is_composed = layers_compose(&job->layering, job->arena, &job->layers, NULL);
}

/* The node's own job will meet the same error, and report it. */
static void look_up(void *data) {
    struct looking *job = data;
    if (job->is_composed)
        run_cache_look_up(job->cache, job->node, &job->layers.edits, job->then, job->data);
    else
        job->then(job->data, job->node, false, NULL, NULL);
    arena_free(job->arena);
}

void lookup_start(const struct job_host *host, const struct action *action, run_cache_found *then,
                  void *data) {
    if (!action->node->isolated && !action->changes->len) {
        run_cache_look_up(host->cache, action->node, NULL, then, data);
        return;
    }
    struct looking job = {.arena = arena_new(),
                          .layering = layers_describe(host, action->changes),
                          .cache = host->cache,
                          .node = action->node,
                          .then = then,
                          .data = data};
    workers_run_unless(!action->changes->len && !job.layering.from_commit, compose, look_up,
                       arena_copy(job.arena, &job, sizeof job));
}
