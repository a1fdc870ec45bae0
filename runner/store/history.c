#include "runner/store/history.h"

#include "runner/store/journal.h"

enum { RUNS_SEARCHED = 20, RUNS_READ = 3 };

struct search {
    bool (*visit)(void *data, const char *node, gint64 duration);
    void *data;
    int wanted;
};

static void offer(void *data, const struct event *event) {
    struct search *search = data;
    if (event->node_finished.status == STATUS_PASSED)
        search->wanted -= search->visit(search->data, event->node ?: "", event->node_finished.duration);
}

/* Returns what `event` borrows from; NULL if `journal` is, or does not begin as one must. */
static json_t *fetch_start(struct journal *journal, struct event *event) {
    g_autoptr(json_t) object = journal ? journal_fetch(journal, 1, event, NULL) : NULL;
    return object && event->type == EVENT_RUN_STARTED ? g_steal_pointer(&object) : NULL;
}

void history_durations(const struct run_folder *current, const char *plan, int wanted,
                       bool (*visit)(void *data, const char *node, gint64 duration), void *data) {
    struct search search = {visit, data, wanted};
    g_autoptr(GPtrArray) ids = store_list_runs(current->root);
    for (guint i = 0, read = 0; i < MIN(ids->len, RUNS_SEARCHED) && read < RUNS_READ && search.wanted > 0;
         i++) {
        if (g_str_equal(ids->pdata[i], current->id))
            continue;
        g_autoptr(RunFolder) folder = store_run(current->root, ids->pdata[i]);
        g_autoptr(Journal) journal = journal_open(folder->journal, JOURNAL_GLANCE, NULL);
        struct event started;
        g_autoptr(json_t) first = fetch_start(journal, &started);
        if (first && g_strcmp0(json_text(started.run_started.request, "plan"), plan) == 0) {
            journal_search(journal, EVENT_NODE_FINISHED, status_names[STATUS_PASSED], offer, &search);
            read++;
        }
    }
}

void history_attempts(const struct run_folder *current,
                      void (*visit)(void *data, const struct event *finished), void *data) {
    g_autoptr(GPtrArray) ids = store_list_runs(current->root);
    for (guint i = 0; i < MIN(ids->len, RUNS_SEARCHED); i++) {
        g_autoptr(RunFolder) folder = store_run(current->root, ids->pdata[i]);
        g_autoptr(Journal) journal = journal_open(folder->journal, JOURNAL_GLANCE, NULL);
        if (journal)
            journal_search(journal, EVENT_ATTEMPT_FINISHED, "\"agent\":", visit, data);
    }
}

struct run_summary history_summary(const struct run_folder *folder) {
    bool live = store_runner(folder);
    g_autoptr(Journal) journal = journal_open(folder->journal, JOURNAL_GLANCE, NULL);
    struct event started, latest;
    g_autoptr(json_t) first = fetch_start(journal, &started);
    g_autoptr(json_t) last = first ? journal_fetch(journal, JOURNAL_LAST, &latest, NULL) : NULL;
    if (!last)
        return (struct run_summary){.status = "unreadable"};
    char *name = g_strdup(started.run_started.name ?: "");
    if (latest.type == EVENT_RUN_FINISHED)
        return (struct run_summary){status_names[latest.run_finished.status], name, started.time,
                                    latest.run_finished.duration, latest.seq};
    return (struct run_summary){live ? "running" : "interrupted", name, started.time,
                                (live ? g_get_real_time() : latest.time) - started.time, latest.seq};
}

void run_summary_clear(struct run_summary *summary) {
    g_free(summary->name);
}
