#include "runner/mcp/allowance.h"

#include "runner/store/files.h"
#include "runner/store/recorder.h"

#include <sys/file.h>
#include <unistd.h>

#define GRANT "grant.json"
static const double least_cost = 1e-6;

int allowance_lock(const char *root, GError **error) {
    g_autofree char *path = g_build_filename(root, STORE_FOLDER, "allowance.lock", NULL);
    int fd = files_create(path, O_RDWR, error);
    if (fd >= 0 && flock(fd, LOCK_EX) != 0) {
        fail_errno(error, "cannot lock %s", path);
        close(fd);
        return -1;
    }
    return fd;
}

static struct budget taken_by(const struct run_folder *folder) {
    g_autofree char *path = g_build_filename(folder->path, GRANT, NULL), *text = NULL;
    gsize size;
    if (!g_file_get_contents(path, &text, &size, NULL))
        return (struct budget){0};
    g_autoptr(json_t) noted = json_parse(text, size, NULL);
    struct budget granted = budget_decode(noted);
    bool live = store_runner(folder);
    g_autoptr(Recorder) recorder = recorder_open(folder->journal, JOURNAL_READ, NULL);
    if (!recorder)
        return granted;
    state_interrupt(recorder->state); /* which charges the attempts that are still open */
    struct budget charged = recorder->state->charged;
    return live ? (struct budget){MAX(granted.cost, charged.cost), MAX(granted.tokens, charged.tokens)}
                : charged;
}

struct budget allowance_taken(const char *root, const char *except) {
    struct budget sum = {0};
    g_autoptr(GPtrArray) ids = store_list_runs(root);
    for (guint i = 0; i < ids->len; i++) {
        g_autoptr(RunFolder) folder = store_run(root, ids->pdata[i]);
        struct budget taken = g_strcmp0(folder->id, except) ? taken_by(folder) : (struct budget){0};
        sum.cost += taken.cost;
        sum.tokens += MIN(taken.tokens, G_MAXINT64 - sum.tokens);
    }
    return sum;
}

bool allowance_lower(struct budget whole, struct budget taken, struct budget *cap, GError **error) {
    struct budget left = {whole.cost > 0 ? whole.cost - taken.cost : 0,
                          whole.tokens ? whole.tokens - taken.tokens : 0};
    bool by_cost = whole.cost > 0 && left.cost < least_cost;
    if (by_cost || (whole.tokens && left.tokens <= 0))
        return fail(error,
                    "the fleet's `%s` budget of %.10g is spent, or held by runs under way" HINT
                    "wait for those, and give runs a `budget` to have several at once; "
                    "only the fleet's owner can raise the sum",
                    by_cost ? "cost" : "tokens", by_cost ? whole.cost : (double)whole.tokens);
    *cap = budget_lower(*cap, left);
    return true;
}

bool allowance_note(const struct run_folder *folder, struct budget cap, GError **error) {
    g_autofree char *path = g_build_filename(folder->path, GRANT, NULL);
    g_autoptr(json_t) granted = budget_encode(cap);
    g_autoptr(GString) text = g_string_new(NULL);
    json_put(text, NULL, granted);
    return g_file_set_contents(path, text->str, (gssize)text->len, error);
}
