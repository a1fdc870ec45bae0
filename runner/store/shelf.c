#include "runner/store/shelf.h"

#include "runner/store/recorder.h"

enum { RUNS_SHELVED = 8 };

struct shelf {
    GQueue runs; /* the one last used comes first */
};

typedef struct shelved {
    char *path;
    struct recorder *recorder;
} Shelved;

static void shelved_free(void *data) {
    struct shelved *run = data;
    g_clear_pointer(&run->recorder, recorder_free);
    g_free(run->path);
    g_free(run);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shelved, shelved_free)

struct shelf *shelf_new(void) {
    return g_new0(struct shelf, 1);
}

void shelf_free(struct shelf *shelf) {
    g_queue_clear_full(&shelf->runs, shelved_free);
    g_free(shelf);
}

static struct shelved *take(struct shelf *shelf, const char *path) {
    for (guint i = 0; i < shelf->runs.length; i++)
        if (g_str_equal(((struct shelved *)g_queue_peek_nth(&shelf->runs, i))->path, path))
            return g_queue_pop_nth(&shelf->runs, i);
    struct shelved *run = g_new0(struct shelved, 1);
    run->path = g_strdup(path);
    return run;
}

const struct run_state *shelf_fold(struct shelf *shelf, const struct run_folder *folder, GError **error) {
    g_autoptr(Shelved) run = take(shelf, folder->journal);
    bool live = store_runner(folder);
    if (run->recorder &&
        (journal_has_moved(run->recorder->journal) || !recorder_catch_up(run->recorder, NULL)))
        g_clear_pointer(&run->recorder, recorder_free);
    run->recorder = run->recorder ?: recorder_open(folder->journal, JOURNAL_READ, error);
    if (!run->recorder)
        return NULL;
    struct run_state *state = run->recorder->state;
    /* A resume begins by doing the same, so the fold can go on from here. */
    if (!live && !store_runner(folder))
        state_interrupt(state);
    g_queue_push_head(&shelf->runs, g_steal_pointer(&run));
    if (shelf->runs.length > RUNS_SHELVED)
        shelved_free(g_queue_pop_tail(&shelf->runs));
    return state;
}
