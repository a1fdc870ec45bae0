/* `fleetrun PLAN --dry-run`: what would run, and why. It reads the cache and the inputs, and changes nothing.
 */
#include "runner/cli/cli.h"
#include "runner/session/session.h"

#include "runner/cache/deps_hash.h"
#include "runner/cache/entry.h"
#include "runner/report/report.h"
#include "spec/event/outcome.h"
#include "spec/plan/scope.h"
#include "spec/text/text.h"

enum action { RUN, CACHED, SKIP, MAYBE };
static const char *const action_names[] = {"run", "cached", "skip", "maybe"};

struct forecast {
    enum action action;
    const char *reason;
    struct node_result result; /* if it is cached */
    const char *unknown;       /* if it is left out: a node before it whose files are not known, or NULL */
};

struct forecaster {
    const struct session *session;
    struct cache_context context;
    struct arena *arena;
    struct forecast *nodes;
    GArray *restored; /* of struct edit: files that hits before this node would have put back */
    struct deps_hash *deps_hash;
};

G_GNUC_PRINTF(3, 4)
static struct forecast say(const struct forecaster *forecaster, enum action action, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *reason = arena_take(forecaster->arena, g_strdup_vprintf(format, arguments));
    va_end(arguments);
    return (struct forecast){.action = action, .reason = reason};
}

static void keep_ancestry(void *place, const struct ancestry *ancestry) {
    *(const struct ancestry **)place = ancestry;
}

static struct forecast await_need(const struct forecaster *forecaster, const struct node *node,
                                  const char *need) {
    g_autofree char *refusal = key_explain_refusal(forecaster->context.cache, node->id);
    return say(forecaster, MAYBE, "it runs if what '%s' produces has changed, or its own inputs have%s%s",
               need, refusal ? "; " : "", refusal ?: "");
}

static struct forecast consult_cache(struct forecaster *forecaster, const struct node *node) {
    struct cache_entry *entry =
        arena_adopt(forecaster->arena, cache_entry_new(&forecaster->context, forecaster->session->plan, node),
                    (GDestroyNotify)cache_entry_free);
    const struct ancestry *ancestry = NULL;
    deps_hash_trace(forecaster->deps_hash, node, keep_ancestry, &ancestry);
    while (!ancestry)
        g_main_context_iteration(NULL, true);
    for (int i = 0; i < node->n_needs; i++)
        cache_entry_add_need(entry, status_names[STATUS_PASSED],
                             forecaster->nodes[node->needs[i]].result.output, ancestry->needs[i]->digest);
    cache_entry_read(
        entry, (struct edits){(struct edit *)forecaster->restored->data, forecaster->restored->len}, true);
    const struct node_result *hit = cache_entry_find(entry);
    int stale = hit ? cache_entry_restore(entry, forecaster->context.tree, true) : -1;
    if (stale < 0)
        return say(forecaster, RUN, "%s", arena_take(forecaster->arena, cache_entry_explain(entry)));
    if (stale)
        g_array_append_vals(forecaster->restored, hit->files.items, (guint)hit->files.count);
    struct forecast forecast = stale ? say(forecaster, CACHED, "%d of its files would be restored", stale)
                                     : say(forecaster, CACHED, "nothing has changed%s",
                                           node->verify.count ? "; its checks would run again" : "");
    forecast.result = *hit;
    if (*hit->digest.hex)
        deps_hash_record(forecaster->deps_hash, node, hit->digest.hex, NULL);
    return forecast;
}

static bool will_be_skipped(const void *data, const struct node *need) {
    const struct forecaster *forecaster = data;
    return forecaster->nodes[need - forecaster->session->plan->nodes].action == SKIP;
}

/* A node before this one that may produce something new, or NULL. */
static const char *find_unknown(const struct forecaster *forecaster, const struct node *node) {
    for (int i = 0; i < node->n_needs; i++) {
        const struct forecast *forecast = &forecaster->nodes[node->needs[i]];
        const struct node *need = &forecaster->session->plan->nodes[node->needs[i]];
        if (forecast->unknown ||
            (forecast->action != CACHED && (!node->left_out || need->outputs.count || need->isolated)))
            return forecast->unknown ?: need->id;
    }
    return NULL;
}

static struct forecast foresee(struct forecaster *forecaster, const struct node *node) {
    const struct plan *plan = forecaster->session->plan;
    const struct node *skipped = node_skipped_by(plan, node, will_be_skipped, forecaster);
    if (skipped && !node->minds_failure)
        return say(forecaster, SKIP, "it follows '%s', which is skipped", skipped->id);
    struct scope scope = scope_of(plan, node);
    bool holds = true;
    if (node->condition && scope_condition(&scope, node->condition, &holds, NULL) && scope.resolver.deferred)
        return say(forecaster, MAYBE, "its condition depends on its needs");
    if (!holds)
        return say(forecaster, SKIP, "its condition is false");
    if (node->kind == NODE_MATRIX)
        return say(forecaster, MAYBE, "a need computes its matrix");
    if (node->trials)
        return say(forecaster, RUN, "it has %ld trial%s, which are never cached", node->trials->count,
                   plural(node->trials->count));
    if (node_gives_verdict(node))
        return say(forecaster, RUN, "a verdict is never cached");
    if (plan->fleet.launcher)
        return say(forecaster, RUN, "nothing is cached under a launcher");
    if (!node->inputs.items || forecaster->session->options.no_cache)
        return say(forecaster, RUN,
                   node->inputs.items ? "the cache is off" : "it has no `inputs`, so it always runs");
    const char *unknown = find_unknown(forecaster, node);
    return unknown ? await_need(forecaster, node, unknown) : consult_cache(forecaster, node);
}

static void print_forecast(GString *out, bool json, const struct node *node,
                           const struct forecast *forecast) {
    if (!json) {
        g_autofree char *line =
            g_strdup_printf("%s: %s: %s\n", node->id, action_names[forecast->action], forecast->reason);
        text_append_printable(out, line);
        return;
    }
    json_put_raw(out, node->id, "{");
    json_put_text(out, "action", action_names[forecast->action]);
    json_put_text(out, "reason", forecast->reason);
    g_string_append_c(out, '}');
}

int cli_dry_run(struct session *session) {
    session->to_inspect = true;
    if (!session_load(session))
        return EXIT_USAGE;
    const struct plan *plan = session->plan;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) restored = g_array_new(false, false, sizeof(struct edit));
    g_autoptr(GString) out = g_string_new(session->outputs.json ? "{\"nodes\":{" : NULL);
    struct forecaster forecaster = {session,  {0},
                                    arena,    ARENA_NEW(arena, struct forecast, (size_t)plan->n_nodes),
                                    restored, deps_hash_new(plan, &forecaster.context, "", NULL)};
    if (plan->has_inputs)
        forecaster.context = cache_context_open(plan, session->mask, true);
    for (int i = 0; i < plan->n_nodes; i++) {
        const struct node *node = &plan->nodes[plan->order[i]];
        struct forecast *forecast = &forecaster.nodes[plan->order[i]];
        *forecast = node->left_out
                        ? (struct forecast){.action = CACHED, .unknown = find_unknown(&forecaster, node)}
                        : foresee(&forecaster, node);
        if (!node->left_out)
            print_forecast(out, session->outputs.json, node, forecast);
    }
    deps_hash_free(forecaster.deps_hash);
    cache_context_close(&forecaster.context);
    report_flush(g_string_append(out, session->outputs.json ? "}}\n" : ""), stdout);
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}
