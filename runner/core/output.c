#include "runner/core/output.h"

struct output {
    struct event_sink sink;
    GArray *actions;
    guint taken;
    GHashTable *jobs;
};

static void job_free(void *data) {
    struct job *job = data;
    g_ptr_array_unref(job->layers);
    g_clear_pointer(&job->probe.absent, g_ptr_array_unref);
    g_free(job);
}

struct output *output_new(struct event_sink sink) {
    struct output output = {sink, g_array_new(false, false, sizeof(struct action)), 0,
                            g_hash_table_new_full(NULL, NULL, job_free, NULL)};
    return g_memdup2(&output, sizeof output);
}

void output_free(struct output *output) {
    g_array_unref(output->actions);
    g_hash_table_unref(output->jobs);
    g_free(output);
}

void output_record(struct output *output, struct event *event) {
    output->sink.record(output->sink.data, event);
}

void output_act(struct output *output, struct action action) {
    g_array_append_val(output->actions, action);
}

void output_forget(struct output *output, const struct node *node, const struct attempt_state *attempt,
                   const char *reason) {
    if (attempt && attempt->cache_key)
        output_act(output,
                   (struct action){ACTION_FORGET, .node = node, .key = attempt->cache_key, .reason = reason});
}

bool output_take(struct output *output, struct action *action) {
    if (!output->actions->len)
        return false;
    *action = g_array_index(output->actions, struct action, output->taken++);
    if (output->taken == output->actions->len)
        g_array_set_size(output->actions, output->taken = 0);
    return true;
}

const struct job *output_start_job(struct output *output, struct job job) {
    struct job *kept = g_memdup2(&job, sizeof job);
    g_hash_table_add(output->jobs, kept);
    output_act(output, (struct action){ACTION_START_JOB, .job = kept, .node = job.node});
    return kept;
}

void output_end_job(struct output *output, const struct job *job) {
    g_hash_table_remove(output->jobs, job);
}

bool output_has_job(const struct output *output, bool (*test)(const struct job *job, const void *data),
                    const void *data) {
    GHashTableIter jobs;
    g_hash_table_iter_init(&jobs, output->jobs);
    for (void *job; g_hash_table_iter_next(&jobs, &job, NULL);)
        if (test(job, data))
            return true;
    return false;
}
