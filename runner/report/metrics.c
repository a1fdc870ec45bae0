#include "runner/report/metrics.h"

#include "runner/report/report.h"
#include "runner/store/history.h"
#include "runner/store/runs.h"
#include "spec/text/text.h"

#include <math.h>

static const char *const run_statuses[] = {"running", "passed",      "failed",     "skipped", "cancelled",
                                           "waiting", "interrupted", "unreadable", NULL};

/* An agent's figures are reals, so that one which is unknown can be NAN, as is any sum with it. */
enum figure { RUNNING, SLOTS, ATTEMPTS, INPUT_TOKENS, OUTPUT_TOKENS, COST, FIGURES };
static const struct {
    const char *name, *help;
} figures[FIGURES] = {
    [RUNNING] = {"running", "Attempts that the agent has under way."},
    [SLOTS] = {"slots", "Attempts that the runs under way may give the agent at once."},
    [ATTEMPTS] = {"attempts", "The agent's attempts in the latest runs."},
    [INPUT_TOKENS] = {"input_tokens", "Tokens that the agent read in the latest runs."},
    [OUTPUT_TOKENS] = {"output_tokens", "Tokens that the agent wrote in the latest runs."},
    [COST] = {"cost", "What the agent cost in the latest runs, if all of it is known."},
};

struct load {
    double figures[FIGURES];
    int standing;
};

/* Of one run, or of several. */
typedef struct sums {
    const char *status; /* with `seq`, tells whether a run has changed */
    gint64 seq;
    gint64 runs[G_N_ELEMENTS(run_statuses)], duration;
    GTree *nodes, *errors; /* status or code → how many nodes */
    GTree *agents;         /* name → struct load */
} Sums;

struct metrics {
    char *root;
    struct shelf *shelf;
    GHashTable *by_run;
};

static int compare_names(const void *left, const void *right, G_GNUC_UNUSED void *data) {
    return strcmp(left, right);
}

static struct sums *sums_new(void) {
    struct sums *sums = g_new0(struct sums, 1);
    sums->nodes = g_tree_new_full(compare_names, NULL, g_free, g_free);
    sums->errors = g_tree_new_full(compare_names, NULL, g_free, g_free);
    sums->agents = g_tree_new_full(compare_names, NULL, g_free, g_free);
    return sums;
}

static void sums_free(void *data) {
    struct sums *sums = data;
    g_tree_unref(sums->nodes);
    g_tree_unref(sums->errors);
    g_tree_unref(sums->agents);
    g_free(sums);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sums, sums_free)

/* Adds one of zeros if there is none. */
static void *entry_for(GTree *tree, const char *name, size_t size) {
    void *value = g_tree_lookup(tree, name);
    if (!value)
        g_tree_insert(tree, g_strdup(name), value = g_malloc0(size));
    return value;
}

static void count(GTree *counts, const char *name, gint64 more) {
    *(gint64 *)entry_for(counts, name, sizeof more) += more;
}

static void add_load(struct sums *sums, const char *agent, const struct load *more) {
    struct load *load = entry_for(sums->agents, agent, sizeof *load);
    for (enum figure i = 0; i < FIGURES; i++)
        load->figures[i] += more->figures[i];
    load->standing = MAX(load->standing, more->standing);
}

static void add_attempts(struct sums *sums, const struct node_state *node) {
    for (const struct attempt_state *attempt = node->newest; attempt; attempt = attempt->earlier) {
        const struct usage *usage = &attempt->usage;
        /* One under way may yet give its cost. */
        struct load load = {.figures = {[RUNNING] = !attempt->finished && !attempt->resumed,
                                        [ATTEMPTS] = 1,
                                        [INPUT_TOKENS] = (double)usage->input_tokens,
                                        [OUTPUT_TOKENS] = (double)usage->output_tokens,
                                        [COST] = usage->unpriced && attempt->finished ? NAN : usage->cost}};
        if (attempt->agent)
            add_load(sums, attempt->agent, &load);
    }
}

static void add_state(struct sums *sums, const struct run_state *state) {
    for (guint i = 0; i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        count(sums->nodes, status_names[node->status], 1);
        if (node->status == STATUS_FAILED && node->problem.code)
            count(sums->errors, error_names[node->problem.code], 1);
        add_attempts(sums, node);
    }
    if (state->status != STATUS_RUNNING)
        return; /* slots and breakers end with their run */
    const char *agent;
    json_t *standing;
    json_object_foreach(state->standings, agent, standing) {
        add_load(sums, agent,
                 &(struct load){.figures[SLOTS] = (double)json_count(standing, "slots"),
                                .standing = (int)json_count(standing, "standing")});
    }
}

static void add_sums(struct sums *total, const struct sums *more) {
    for (size_t i = 0; run_statuses[i]; i++)
        total->runs[i] += more->runs[i];
    total->duration += more->duration;
    for (GTreeNode *entry = g_tree_node_first(more->nodes); entry; entry = g_tree_node_next(entry))
        count(total->nodes, g_tree_node_key(entry), *(gint64 *)g_tree_node_value(entry));
    for (GTreeNode *entry = g_tree_node_first(more->errors); entry; entry = g_tree_node_next(entry))
        count(total->errors, g_tree_node_key(entry), *(gint64 *)g_tree_node_value(entry));
    for (GTreeNode *entry = g_tree_node_first(more->agents); entry; entry = g_tree_node_next(entry))
        add_load(total, g_tree_node_key(entry), g_tree_node_value(entry));
}

static struct sums *sum_run(struct metrics *metrics, const struct run_folder *folder) {
    g_auto(RunSummary) summary = history_summary(folder);
    struct sums *sums = g_hash_table_lookup(metrics->by_run, folder->id);
    if (sums && sums->seq == summary.seq && g_str_equal(sums->status, summary.status)) {
        g_autofree void *key = NULL;
        g_hash_table_steal_extended(metrics->by_run, folder->id, &key, NULL);
    } else {
        const struct run_state *state = shelf_fold(metrics->shelf, folder, NULL);
        int status = text_index(run_statuses, state ? summary.status : "unreadable");
        sums = sums_new();
        sums->status = summary.status;
        sums->seq = summary.seq;
        sums->runs[MAX(status, 0)] = 1;
        if (state)
            add_state(sums, state);
    }
    sums->duration = summary.duration;
    return sums;
}

static GHashTable *new_table(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, sums_free);
}

static struct sums *gather(struct metrics *metrics) {
    g_autoptr(GPtrArray) folders = runs_newest_or_live(metrics->root, METRICS_RUNS);
    GHashTable *by_run = new_table();
    struct sums *total = sums_new();
    for (size_t i = 0; status_names[i]; i++)
        count(total->nodes, status_names[i], 0);
    for (guint i = 0; i < folders->len; i++) {
        const struct run_folder *folder = folders->pdata[i];
        struct sums *sums = sum_run(metrics, folder);
        g_hash_table_insert(by_run, g_strdup(folder->id), sums);
        add_sums(total, sums);
    }
    g_hash_table_unref(metrics->by_run);
    metrics->by_run = by_run;
    return total;
}

struct metrics *metrics_new(const char *root, struct shelf *shelf) {
    struct metrics *metrics = g_new(struct metrics, 1);
    *metrics = (struct metrics){g_strdup(root), shelf, new_table()};
    return metrics;
}

void metrics_free(struct metrics *metrics) {
    g_hash_table_unref(metrics->by_run);
    g_free(metrics->root);
    g_free(metrics);
}

static double figure_of(const struct load *load, enum figure figure) {
    double value = load->figures[figure];
    return figure == COST ? report_round(value) : figure == SLOTS && value <= 0 ? NAN : value;
}

static void put_agents(GString *out, const char *key, const struct sums *sums) {
    json_put_raw(out, key, "[");
    for (GTreeNode *entry = g_tree_node_first(sums->agents); entry; entry = g_tree_node_next(entry)) {
        const struct load *load = g_tree_node_value(entry);
        json_put_raw(out, NULL, "{");
        json_put_text(out, "name", g_tree_node_key(entry));
        json_put_text(out, "standing", standing_names[load->standing]);
        for (enum figure i = 0; i < FIGURES; i++) {
            double value = figure_of(load, i);
            if (i == COST || isnan(value))
                json_put_real(out, figures[i].name, value);
            else
                json_put_count(out, figures[i].name, (gint64)MIN(value, (double)MAX_TOKENS));
        }
        g_string_append_c(out, '}');
    }
    g_string_append_c(out, ']');
}

static void put_counts(GString *out, const char *key, GTree *counts) {
    json_put_raw(out, key, "{");
    for (GTreeNode *entry = g_tree_node_first(counts); entry; entry = g_tree_node_next(entry))
        json_put_count(out, g_tree_node_key(entry), *(gint64 *)g_tree_node_value(entry));
    g_string_append_c(out, '}');
}

void metrics_put_agents(GString *out, const char *key, struct metrics *metrics) {
    g_autoptr(Sums) sums = gather(metrics);
    put_agents(out, key, sums);
}

void metrics_put_json(GString *out, const char *key, struct metrics *metrics) {
    g_autoptr(Sums) sums = gather(metrics);
    json_put_raw(out, key, "{");
    json_put_raw(out, "runs", "{");
    for (size_t i = 0; run_statuses[i]; i++)
        json_put_count(out, run_statuses[i], sums->runs[i]);
    g_string_append_c(out, '}');
    put_counts(out, "nodes", sums->nodes);
    put_counts(out, "errors", sums->errors);
    json_put_real(out, "run_seconds", (double)sums->duration / G_USEC_PER_SEC);
    put_agents(out, "agents", sums);
    g_string_append_c(out, '}');
}

/* All are gauges, for a sum falls when a run leaves the latest. */
static void declare(GString *out, const char *name, const char *help) {
    g_string_append_printf(out, "# HELP fleetrun_%s %s\n# TYPE fleetrun_%s gauge\n", name, help, name);
}

/* `labels` holds names and values by turns, and ends in NULL. */
static void sample(GString *out, const char *name, const char *const *labels, double value) {
    if (isnan(value))
        return;
    g_string_append_printf(out, "fleetrun_%s", name);
    for (size_t i = 0; labels[i]; i += 2) {
        g_autoptr(GString) text = g_string_new(labels[i + 1]);
        g_string_replace(text, "\\", "\\\\", 0);
        g_string_replace(text, "\"", "\\\"", 0);
        g_string_replace(text, "\n", "\\n", 0);
        g_string_append_printf(out, "%c%s=\"%s\"", i ? ',' : '{', labels[i], text->str);
    }
    g_string_append_printf(out, "%s %.15g\n", *labels ? "}" : "", value);
}
#define LABELS(...) ((const char *[]){__VA_ARGS__, NULL})

static void sample_counts(GString *out, const char *name, const char *label, GTree *counts) {
    for (GTreeNode *entry = g_tree_node_first(counts); entry; entry = g_tree_node_next(entry))
        sample(out, name, LABELS(label, g_tree_node_key(entry)), (double)*(gint64 *)g_tree_node_value(entry));
}

static void sample_agents(GString *out, GTree *agents) {
    for (enum figure i = 0; i < FIGURES; i++) {
        g_autofree char *name = g_strconcat("agent_", figures[i].name, NULL);
        declare(out, name, figures[i].help);
        for (GTreeNode *entry = g_tree_node_first(agents); entry; entry = g_tree_node_next(entry))
            sample(out, name, LABELS("agent", g_tree_node_key(entry)),
                   figure_of(g_tree_node_value(entry), i));
    }
    declare(out, "agent_standing", "1 for the agent's worst standing in the runs under way.");
    for (GTreeNode *entry = g_tree_node_first(agents); entry; entry = g_tree_node_next(entry)) {
        const struct load *load = g_tree_node_value(entry);
        for (int i = 0; standing_names[i]; i++)
            sample(out, "agent_standing",
                   LABELS("agent", g_tree_node_key(entry), "standing", standing_names[i]),
                   load->standing == i);
    }
}

void metrics_put_prometheus(GString *out, struct metrics *metrics) {
    g_autoptr(Sums) sums = gather(metrics);
    declare(out, "runs", "The latest runs, by status.");
    for (size_t i = 0; run_statuses[i]; i++)
        sample(out, "runs", LABELS("status", run_statuses[i]), (double)sums->runs[i]);
    declare(out, "run_seconds", "How long the latest runs took together.");
    sample(out, "run_seconds", LABELS(NULL), (double)sums->duration / G_USEC_PER_SEC);
    declare(out, "nodes", "The nodes of the latest runs, by status.");
    sample_counts(out, "nodes", "status", sums->nodes);
    declare(out, "errors", "The failed nodes of the latest runs, by error code.");
    sample_counts(out, "errors", "code", sums->errors);
    sample_agents(out, sums->agents);
}
