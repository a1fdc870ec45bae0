#include "runner/core/bisect.h"

#include "attribution/bisection.h"

struct bisect {
    struct job probe; /* what all of them share */
    const GPtrArray *given;
    GPtrArray *changes;
    const struct change *own;
    struct bisection search;
    bool is_stuck;
    struct digest first_failure;
    json_t *probes;
};

struct bisect *bisect_new(const struct node *node, const struct attempt_state *attempt, int check,
                          struct bisect_changes changes) {
    struct bisect bisect = {
        .probe = {.kind = JOB_PROBE, .node = node, .attempt = attempt, .probe.check = check},
        .given = changes.given,
        .changes = g_ptr_array_ref(changes.searched),
        .own = changes.own,
        .search = bisection_begin((int)changes.searched->len, changes.own),
        .probes = json_array()};
    return g_memdup2(&bisect, sizeof bisect);
}

void bisect_free(struct bisect *bisect) {
    g_ptr_array_unref(bisect->changes);
    json_decref(bisect->probes);
    g_free(bisect);
}

static GPtrArray *slice(const GPtrArray *changes, guint from, guint to) {
    GPtrArray *part = g_ptr_array_new();
    for (guint i = from; i < to; i++)
        g_ptr_array_add(part, changes->pdata[i]);
    return part;
}

static GPtrArray *present(const struct bisect *bisect) {
    GPtrArray *changes = slice(bisect->changes, 0, (guint)bisect->search.tried);
    if (bisect->search.with_own)
        g_ptr_array_add(changes, (void *)bisect->own);
    return changes;
}

bool bisect_probe(struct bisect *bisect, struct output *output, int number) {
    if (bisect->search.is_over || bisect->is_stuck)
        return false;
    struct job job = bisect->probe;
    job.layers = bisect->given ? g_ptr_array_copy((GPtrArray *)bisect->given, NULL, NULL) : g_ptr_array_new();
    g_ptr_array_extend_and_steal(job.layers, present(bisect));
    changes_sort(job.layers);
    job.probe.number = number;
    job.probe.absent = slice(bisect->changes, (guint)bisect->search.tried, bisect->changes->len);
    output_start_job(output, job);
    return true;
}

void bisect_note(struct bisect *bisect, const struct job_result *result) {
    enum error_code code = result->problem.code;
    if (!json_array_size(bisect->probes))
        bisect->first_failure = result->failure;
    bisect->is_stuck = code && code != ERROR_VERIFY_FAILED && code != ERROR_CHECK_BROKEN;
    if (bisect->is_stuck)
        return;
    g_autoptr(GPtrArray) tried = present(bisect);
    json_array_append_new(bisect->probes,
                          json_pack("{so sb}", "changes", changes_encode(tried), "passed", !code));
    bisection_note(&bisect->search, !code);
}

struct bisect_finding bisect_finding(const struct bisect *bisect) {
    int culprit = bisect->search.culprit;
    return (struct bisect_finding){bisect->search.is_over, bisect->search.passing < 0,
                                   culprit < 0 ? NULL : bisect->changes->pdata[culprit],
                                   bisect->first_failure, bisect->probes};
}
