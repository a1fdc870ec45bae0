/* `fleetrun logs`: what a run's nodes printed, each stream to the same stream of ours. */
#include "runner/cli/cli.h"
#include "runner/report/github.h"
#include "runner/session/lookup.h"
#include "runner/store/files.h"
#include "spec/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLLOW_MILLISECONDS = 50 };

struct reader {
    struct stored *stored;
    int attempt; /* 0 for the latest */
    gboolean checks;
    GHashTable *offsets; /* path → how much is printed */
    GHashTable *next;    /* a node's id → its first attempt that may still grow */
    const char *last_path;
};

static void show_printable(const char *bytes, size_t size, FILE *out) {
    g_autofree char *text = g_utf8_make_valid(bytes, (gssize)size);
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text);
    (void)fputs(printable->str, out);
}

static bool send_rest(int from, FILE *out) {
    bool on_terminal = isatty(fileno(out));
    if (!github_guards(out) && !on_terminal)
        return fflush(out) == 0 && files_send(from, fileno(out));
    char block[64 << 10];
    ssize_t size;
    while ((size = read(from, block, sizeof block)) > 0 && !ferror(out)) {
        if (on_terminal)
            show_printable(block, (size_t)size, out);
        else
            (void)fwrite(block, (size_t)size, 1, out);
    }
    return fflush(out) == 0 && !size;
}

static bool print_new(struct reader *reader, const struct node_state *node, gint64 attempt,
                      const char *suffix, FILE *out) {
    g_autofree char *path = store_attempt_file(reader->stored->folder, "logs", node->id, attempt, suffix);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT;
    void *known_path = NULL, *offset = NULL;
    g_hash_table_steal_extended(reader->offsets, path, &known_path, &offset);
    known_path = known_path ?: g_steal_pointer(&path);
    struct stat status;
    bool ok = fstat(fd, &status) == 0;
    if (ok && status.st_size > lseek(fd, (off_t)GPOINTER_TO_SIZE(offset), SEEK_SET)) {
        if ((!reader->stored->node || reader->checks) && reader->last_path != known_path)
            (void)fprintf(out, "==> %s, attempt %ld, %s <==\n", node->id, attempt, suffix);
        reader->last_path = known_path;
        ok = send_rest(fd, out);
    }
    g_hash_table_insert(reader->offsets, known_path, GSIZE_TO_POINTER(lseek(fd, 0, SEEK_CUR)));
    close(fd);
    return ok;
}

static bool print_attempt(struct reader *reader, const struct node_state *node, gint64 attempt) {
    bool ok = print_new(reader, node, attempt, "stdout", stdout) &&
              print_new(reader, node, attempt, "stderr", stderr);
    size_t checks = reader->checks ? json_array_size(json_object_get(node->definition, "verify")) : 0;
    for (size_t i = 1; ok && i <= checks; i++) {
        g_autofree char *suffix = g_strdup_printf("check%zu", i);
        ok = print_new(reader, node, attempt, suffix, stdout);
    }
    return ok;
}

static bool print_all(struct reader *reader) {
    const GPtrArray *nodes = reader->stored->state->nodes;
    for (guint i = 0; i < nodes->len; i++) {
        const struct node_state *node = nodes->pdata[i];
        if ((reader->stored->node && node != reader->stored->node) || (!node->attempt && !reader->attempt))
            continue;
        gint64 known = (gint64)GPOINTER_TO_SIZE(g_hash_table_lookup(reader->next, node->id));
        gint64 next = known ?: reader->attempt ?: MAX(node->n_started, 1),
               last = reader->attempt ? MIN(reader->attempt, node->n_started) : node->n_started;
        for (gint64 attempt = next; attempt <= last; attempt++) {
            if (!print_attempt(reader, node, attempt))
                return false;
            next += attempt < node->n_started || node->status != STATUS_RUNNING;
        }
        if (next != known)
            g_hash_table_insert(reader->next, g_strdup(node->id), GSIZE_TO_POINTER(next));
    }
    return true;
}

static bool is_over(const struct stored *stored) {
    return stored->state->status != STATUS_RUNNING || (stored->node && stored->node->status > STATUS_RUNNING);
}

static int print_logs(struct reader *reader, bool follow) {
    struct stored *stored = reader->stored;
    G_GNUC_UNUSED g_autoptr(GHashTable) offsets = reader->offsets =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    G_GNUC_UNUSED g_autoptr(GHashTable) next = reader->next =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    while (print_all(reader)) {
        /* poll tells of a reader that has left, even while there is nothing to print. */
        if (!follow || is_over(stored) ||
            poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, FOLLOW_MILLISECONDS) > 0)
            return EXIT_PASSED;
        g_autoptr(GError) error = NULL;
        follow = store_runner(stored->folder);
        if (!recorder_catch_up(stored->recorder, &error))
            return cli_fail(EXIT_FAULT, "%s", error->message);
    }
    return errno == EPIPE ? EXIT_PASSED
                          : cli_fail(EXIT_FAULT, "cannot print the logs: %s", g_strerror(errno));
}

int command_logs(int argc, char **argv) {
    g_autofree char *project = NULL;
    g_auto(Stored) stored = {0};
    struct reader reader = {.stored = &stored};
    gboolean follow = false;
    const GOptionEntry entries[] = {
        {"follow", 'f', 0, G_OPTION_ARG_NONE, &follow, "Keep printing until the node or the run ends", NULL},
        {"attempt", 0, 0, G_OPTION_ARG_INT, &reader.attempt, "Print this attempt, not the latest", "N"},
        {"checks", 0, 0, G_OPTION_ARG_NONE, &reader.checks, "Also print what the checks printed", NULL},
        PROJECT_OPTION(project),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {"[RUN] [NODE]", "Prints the whole output of a node, or of every node.",
                                     0, 2};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    enum exit_status status = lookup_stored(project, argv + 1, &stored);
    if (status)
        return status;
    if (!stored.folder)
        return cli_fail(EXIT_USAGE,
                        "an archive holds its logs as files" HINT "unpack them with tar --zstd -xf %s logs",
                        argv[1]);
    if (reader.attempt < 0 || (stored.node && !follow && reader.attempt > stored.node->n_started))
        return cli_fail(EXIT_USAGE, "there is no attempt %d" HINT "fleetrun show NODE lists them",
                        reader.attempt);
    return print_logs(&reader, follow);
}
