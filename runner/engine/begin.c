#include "runner/engine/begin.h"

#include "runner/cache/dirty.h"
#include "runner/core/growth.h"
#include "runner/core/planned.h"
#include "runner/core/resume.h"
#include "runner/job/recording.h"
#include "runner/store/files.h"
#include "runner/tree/commits.h"
#include "spec/text/path.h"
#include "spec/text/text.h"
#include "spec/version.h"

#include <string.h>

static json_t *path_from_root(const struct run_folder *folder, const char *path) {
    g_autofree char *absolute = path ? path_resolve_folder(path, NULL) : NULL;
    g_autofree char *text =
        path ? g_utf8_make_valid(path_within(folder->root, absolute) ?: absolute, -1) : NULL;
    return json_string(text);
}

static bool keep_sources(const struct plan *plan, const struct run_folder *folder, const struct mask *mask,
                         GError **error) {
    for (guint i = 0; i < plan->sources->len; i++) {
        const struct source *source = plan->sources->pdata[i];
        g_autofree char *path = store_source(folder, folder->root, source->path, i);
        g_autofree char *masked = mask_text(mask, source->text);
        gsize size = masked ? strlen(masked) : 0;
        const char *bytes = masked ?: g_bytes_get_data(source->bytes, &size);
        if (!files_replace(path, bytes, size, error))
            return false;
    }
    return true;
}

static bool keep_resolved(const struct run_state *state, const struct run_folder *folder, GError **error) {
    g_autoptr(GString) out = g_string_new("{");
    json_put_text(out, "name", state->name);
    json_put(out, "params", json_object_get(state->request, "params"));
    json_put_raw(out, "nodes", "{\n");
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        json_put(g_string_append(out, i ? ",\n" : ""), node->id, node->definition);
    }
    g_string_append(out, "\n}}\n");
    g_autofree char *path = g_build_filename(folder->path, STORE_RESOLVED, NULL);
    return files_replace(path, out->str, out->len, error);
}

/* A param that holds a secret is recorded as null, so that a resume asks for it and never runs with ***. */
static json_t *describe_given(json_t *params, const struct mask *mask) {
    json_t *given = json_object(), *value;
    const char *name;
    json_object_foreach(params, name, value) {
        g_autoptr(json_t) masked = mask_json(mask, value);
        json_object_set(given, name, masked ? json_null() : value);
    }
    return given;
}

static json_t *describe_slots(const struct fleet *fleet) {
    json_t *slots = json_object();
    for (guint i = 0; i < fleet->agents->len; i++) {
        const struct agent *agent = fleet->agents->pdata[i];
        json_object_set_new(slots, agent->name, json_integer(agent->slots));
    }
    return slots;
}

static void record_event(void *recorder, struct event *event) {
    record(recorder, event);
}

static void resume(struct plan *plan, const struct run_folder *folder, struct recorder *recorder) {
    g_autoptr(DirtyCheck) check = dirty_check_new(plan, folder, recorder);
    growth_restore(plan, recorder->state, recorder->mask);
    g_autoptr(GPtrArray) dirty = g_ptr_array_new_full((guint)plan->n_nodes, g_free);
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++)
        g_ptr_array_add(dirty, !node->left_out && state_node(recorder->state, node->id)
                                   ? dirty_check_describe(check, node)
                                   : NULL);
    resume_nodes(plan, recorder->state, recorder->mask, (char *const *)dirty->pdata,
                 (struct event_sink){record_event, recorder});
}

/* The commit that the run starts from, or NULL. */
static char *find_base(const struct plan *plan, const struct run_state *state,
                       const struct recording *recording) {
    const char *known = json_text((recording ? recording_state(recording) : state)->request, "base");
    if (known && !recording)
        return g_strdup(known);
    return plan->has_workspaces && (known || !recording) ? commits_find(plan->project, known ?: "HEAD")
                                                         : NULL;
}

bool begin_run(struct plan *plan, const struct plan_request *request, const struct run_options *options,
               const char *tag, const struct run_folder *folder, struct recorder *recorder, GError **error) {
    bool resumes = recorder->state->seq > 0;
    g_autoptr(json_t) asked =
        json_pack("{ss so so* so so si sb ss}", "fleetrun", FLEETRUN_VERSION, "plan",
                  path_from_root(folder, request->path), "fleet", path_from_root(folder, request->fleet),
                  "params", mask_json(recorder->mask, plan->params) ?: json_incref(plan->params), "given",
                  describe_given(request->params, recorder->mask), "jobs", options->jobs, "fail_fast",
                  options->fail_fast, "mark", tag);
    g_autofree char *text = request->text ? mask_text(recorder->mask, request->text) : NULL;
    g_autofree char *base = find_base(plan, recorder->state, options->recording);
    json_object_set_new(asked, "base", json_string(base));
    if (plan->has_agents)
        json_object_set_new(asked, "slots", describe_slots(&plan->fleet));
    if (request->only)
        json_object_set(asked, "only", request->only);
    if (request->from)
        json_object_set(asked, "from", request->from);
    if (json_object_size(plan->globbed) && plan->has_workspaces)
        json_object_set(asked, "globs", plan->globbed);
    if (path_within(plan->project, folder->root))
        json_object_set_new(asked, "home", json_string(path_within(plan->project, folder->root)));
    if (request->text)
        json_object_set_new(asked, "text", json_string(text ?: request->text));
    record(recorder,
           &(struct event){.type = resumes ? EVENT_RUN_RESUMED : EVENT_RUN_STARTED,
                           .run_started = {.id = folder->id, .name = plan->name, .request = asked}});
    if (resumes)
        resume(plan, folder, recorder);
    else
        planned_record_growth(plan, 0, (struct event_sink){record_event, recorder});
    /* Commands alone don't wait for the disk: their own outputs would not outlast a power cut either. */
    return recorder_commit(recorder, error) && keep_sources(plan, folder, recorder->mask, error) &&
           keep_resolved(recorder->state, folder, error) &&
           (!plan->has_agents || options->recording || journal_make_durable(recorder->journal, error));
}

bool restore_run(const struct plan *plan, const struct run_folder *folder, struct recorder *recorder,
                 GError **error) {
    return store_hide_from_git(folder->root, error) && keep_sources(plan, folder, recorder->mask, error) &&
           keep_resolved(recorder->state, folder, error) && journal_restore(recorder->journal, error);
}
