#include "runner/store/history.h"

#include "runner/store/journal.h"
#include "spec/event/outcome.h"
#include "spec/text/text.h"

enum { RUNS_SEARCHED = 20, RUNS_READ = 3 };

struct search {
    bool (*visit)(void *data, const char *node, gint64 duration);
    void *data;
    int wanted;
};

static void offer(void *data, const char *node, gint64 duration) {
    struct search *search = data;
    search->wanted -= search->visit(search->data, node, duration);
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
        g_autoptr(json_t) started = journal ? journal_fetch(journal, 1) : NULL;
        if (g_strcmp0(json_text(json_object_get(started, "data"), "plan"), plan) == 0) {
            journal_durations(journal, offer, &search);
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
            journal_attempts(journal, visit, data);
    }
}

struct run_summary history_summary(const struct run_folder *folder) {
    bool live = store_runner(folder);
    g_autoptr(Journal) journal = journal_open(folder->journal, JOURNAL_GLANCE, NULL);
    g_autoptr(json_t) first = journal ? journal_fetch(journal, 1) : NULL;
    g_autoptr(json_t) last = journal ? journal_fetch(journal, G_MAXINT64) : NULL;
    struct event started, latest;
    if (!event_decode(first, &started) || !event_decode(last, &latest))
        return (struct run_summary){.status = "unreadable"};
    int status = latest.type == EVENT_RUN_FINISHED ? text_index(status_names, latest.status) : -1;
    if (status >= 0)
        return (struct run_summary){status_names[status], g_strdup(started.name ?: ""), started.time,
                                    latest.duration, latest.seq};
    return (struct run_summary){live ? "running" : "interrupted", g_strdup(started.name ?: ""), started.time,
                                (live ? g_get_real_time() : latest.time) - started.time, latest.seq};
}

void run_summary_clear(struct run_summary *summary) {
    g_free(summary->name);
}
