#include "runner/job/remote/request.h"

#include "runner/core/suspects.h"
#include "spec/plan/expansion.h"
#include "spec/version.h"
#include "verify/conflict.h"

#include <unistd.h>

struct request_index {
    GHashTable *seqs; /* node, or "" for the run itself → of its events */
    gint64 read;
    const struct plan_request *plan;
};

struct request_index *request_index_new(const struct plan_request *plan) {
    struct request_index index = {
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref), 0, plan};
    return g_memdup2(&index, sizeof index);
}

void request_index_free(struct request_index *index) {
    g_hash_table_unref(index->seqs);
    g_free(index);
}

static bool bears_on_others(const struct event *event) {
    return !event_is_from_agent(event) && event->type != EVENT_FILES_KEPT &&
           event->type != EVENT_AGENT_STANDING;
}

static bool index_line(void *data, const char *line, size_t size, G_GNUC_UNUSED GError **error) {
    struct request_index *index = data;
    struct event event;
    g_autoptr(json_t) object = event_parse(line, size, &event);
    index->read++;
    if (!object || !bears_on_others(&event))
        return true;
    GArray *seqs = g_hash_table_lookup(index->seqs, event.node ?: "");
    if (!seqs)
        g_hash_table_insert(index->seqs, g_strdup(event.node ?: ""),
                            seqs = g_array_new(false, false, sizeof event.seq));
    g_array_append_val(seqs, event.seq);
    return true;
}

/* With its needs, and the trials of those that are tallies. */
static void add_with_needs(const struct plan *plan, const struct node *node, GHashTable *ids) {
    g_hash_table_add(ids, (void *)node->id);
    for (int i = 0; i < node->n_needs; i++) {
        const struct node *need = &plan->nodes[node->needs[i]];
        if (need->kind == NODE_TALLY)
            add_with_needs(plan, need, ids);
        g_hash_table_add(ids, (void *)need->id);
    }
}

static void add_authors(const GPtrArray *changes, GHashTable *ids) {
    for (guint i = 0; changes && i < changes->len; i++)
        g_hash_table_add(ids, (void *)((const struct change *)changes->pdata[i])->node);
}

static GHashTable *nodes_that_bear_on(const struct execution *execution) {
    const struct plan *plan = execution->host->plan;
    const struct node *node = execution->node;
    GHashTable *ids = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(ids, "");
    add_with_needs(plan, node, ids);
    for (const struct node *owner = node->owner; owner; owner = owner->owner)
        g_hash_table_add(ids, (void *)owner->id);
    for (guint i = 0; i < plan->grown->len; i++)
        add_with_needs(plan, plan->grown->pdata[i], ids);
    g_autofree bool *ancestors =
        node_gives_verdict(node) && !node_is_reviewer(node) ? plan_ancestors(plan, node) : NULL;
    for (int i = 0; ancestors && i < plan->n_nodes; i++)
        if (ancestors[i])
            g_hash_table_add(ids, (void *)plan->nodes[i].id);
    g_autoptr(GPtrArray) suspects =
        suspects_ever(plan, execution->host->recorder->state, execution->job, true);
    const struct attempt_state *conflicted =
        conflict_subject(state_node(execution->host->recorder->state, node->id));
    const struct change *rival =
        conflicted ? state_change(execution->host->recorder->state, conflict_of(conflicted)->against) : NULL;
    if (rival)
        g_hash_table_add(ids, (void *)rival->node);
    add_authors(suspects, ids);
    add_authors(execution->job->layers, ids);
    add_authors(execution->job->probe.absent, ids);
    return ids;
}

static int by_value(const void *left, const void *right) {
    gint64 a = *(const gint64 *)left, b = *(const gint64 *)right;
    return (a > b) - (a < b);
}

static bool add_history(json_t *job, const struct request_index *index, const struct execution *execution,
                        GError **error) {
    g_autoptr(GHashTable) ids = nodes_that_bear_on(execution);
    g_autoptr(GArray) seqs = g_array_new(false, false, sizeof(gint64));
    json_t *events = json_array(), *secrets = json_object();
    GHashTableIter each;
    g_hash_table_iter_init(&each, ids);
    for (const char *id; g_hash_table_iter_next(&each, (void **)&id, NULL);) {
        const GArray *own = g_hash_table_lookup(index->seqs, id);
        if (own)
            g_array_append_vals(seqs, own->data, own->len);
        json_object_set_new(secrets, id,
                            json_string(g_hash_table_lookup(execution->host->needs->secret_outputs, id)));
    }
    g_array_sort(seqs, by_value);
    json_object_set_new(job, "events", events);
    json_object_set_new(job, "secret_outputs", secrets);
    for (guint i = 0; i < seqs->len; i++) {
        json_t *object = journal_fetch(execution->host->recorder->journal, g_array_index(seqs, gint64, i),
                                       &(struct event){0}, error);
        if (!object)
            return false;
        json_array_append_new(events, object);
    }
    return true;
}

/* Paths and variables may hold any bytes, and JSON only text. */
static json_t *escaped(const char *bytes) {
    g_autofree char *text = bytes ? g_strescape(bytes, NULL) : NULL;
    return json_string(text);
}

static json_t *describe_plan(const struct plan *plan, const struct plan_request *request) {
    json_t *texts = json_array(), *grown = json_array();
    for (guint i = 0; i < plan->sources->len; i++)
        json_array_append_new(texts, json_string(((const struct source *)plan->sources->pdata[i])->text));
    for (guint i = 0; i < plan->grown->len; i++)
        json_array_append_new(grown, json_string(((const struct node *)plan->grown->pdata[i])->id));
    json_t *bounds = plan->bounds ? json_pack("{so so}", "project", escaped(plan->bounds->project), "fleet",
                                              escaped(plan->bounds->fleet))
                                  : NULL;
    return json_pack("{so so* sO* so sO so so*}", "path", escaped(request->path), "fleet",
                     escaped(request->fleet), "params", request->params, "texts", texts, "globs",
                     plan->globbed, "grown", grown, "bounds", bounds);
}

static json_t *describe_secrets(const struct mask *mask) {
    json_t *secrets = json_array();
    for (guint i = 0; mask_secret(mask, i); i++)
        json_array_append_new(secrets, escaped(mask_secret(mask, i)));
    return secrets;
}

json_t *request_describe(struct request_index *index, const struct execution *execution, const char *record,
                         GError **error) {
    const struct job_host *host = execution->host;
    if (!recorder_commit(host->recorder, error) ||
        !journal_read(host->recorder->journal, index->read, index_line, index, error))
        return NULL;
    json_t *variables = json_array();
    for (char **entry = environ; *entry; entry++)
        json_array_append_new(variables, escaped(*entry));
    g_autofree char *here = g_get_current_dir();
    const struct probe *probe = execution->job->kind == JOB_PROBE ? &execution->job->probe : NULL;
    const struct assignment *assignment = execution->job->assignment;
    json_t *job =
        json_pack("{ss so so ss so so so ss sI si si so so*}", "fleetrun", FLEETRUN_VERSION, "here",
                  escaped(here), "root", escaped(host->folder->root), "run", host->folder->id, "record",
                  escaped(record), "env", variables, "plan", describe_plan(host->plan, index->plan), "node",
                  execution->node->id, "seq", (json_int_t)host->recorder->state->seq, "assignment",
                  assignment ? (int)(assignment - execution->node->assignments) + 1 : 0, "kind",
                  (int)execution->job->kind, "layers", changes_encode(execution->job->layers), "probe",
                  probe ? json_pack("{si si so}", "number", probe->number, "check", probe->check, "absent",
                                    changes_encode(probe->absent))
                        : NULL);
    json_object_set_new(job, "unconfined", json_boolean(execution->job->is_unconfined));
    json_object_set_new(job, "secrets", describe_secrets(host->recorder->mask));
    if (!add_history(job, index, execution, error))
        g_clear_pointer(&job, json_release);
    return job;
}
