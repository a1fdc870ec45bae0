/* `fleetrun diff`: a node's change or a run's, through git's pager and in git's colours. */
#include "runner/cli/cli.h"
#include "runner/report/style.h"
#include "runner/sandbox/restage.h"
#include "runner/session/answers.h"
#include "runner/session/lookup.h"
#include "runner/store/files.h"
#include "runner/tree/git.h"
#include "spec/text/text.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum part { PART_META, PART_FRAGMENT, PART_OLD, PART_NEW, PART_CONTEXT, PARTS };

static void append_bytes(GString *out, GBytes *bytes) {
    g_string_append_len(out, files_subject(bytes).bytes, (gssize)files_subject(bytes).size);
}

static bool is_shown(const struct node_state *node) {
    return !node->owner && node->attempt && node->attempt->change &&
           (node->status == STATUS_PASSED || node->status == STATUS_WAITING);
}

/* The run's own patch, if that has all there is; otherwise one for each node. */
static void append_run(GString *out, const struct run_state *state, const struct run_folder *folder) {
    g_autofree char *path = g_build_filename(folder->path, STORE_PATCH, NULL);
    g_autoptr(GBytes) whole = state->status == STATUS_RUNNING ? NULL : files_read(path);
    for (guint i = 0; whole && i < state->nodes->len; i++) {
        const struct change *change =
            is_shown(state->nodes->pdata[i])
                ? ((const struct node_state *)state->nodes->pdata[i])->attempt->change
                : NULL;
        if (change && change_touches_sources(change) && (change->commit || !change_is_settled(change)))
            g_clear_pointer(&whole, g_bytes_unref);
    }
    append_bytes(out, whole);
    for (guint i = 0; !whole && i < state->nodes->len; i++) {
        const struct node_state *node = state->nodes->pdata[i];
        g_autoptr(GBytes) patch = is_shown(node) ? answers_read_patch(folder, node) : NULL;
        if (patch)
            append_bytes(g_string_append_c(g_string_append(g_string_append(out, "# "), node->id), '\n'),
                         patch);
    }
}

static char *ask_git(const char *root, const char *const *words) {
    return git_line(&(struct git){.dir = root, .git_dir = ".git"}, (struct git_call){.words = words}, NULL);
}

static enum part part_of(const char *line, bool *is_in_hunk) {
    *is_in_hunk = *line == '@' || (*is_in_hunk && strchr(" +-\\", *line));
    if (!*is_in_hunk || *line == '@')
        return *is_in_hunk ? PART_FRAGMENT : PART_META;
    return *line == '-' ? PART_OLD : *line == '+' ? PART_NEW : PART_CONTEXT;
}

/* What an agent wrote may not steer the terminal, nor hide from the person who is to approve it. */
static void append_visible(GString *out, const char *line, size_t size) {
    g_autofree char *valid = g_utf8_make_valid(line, (gssize)size);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character != '\t' &&
            (g_unichar_iscntrl(character) || g_unichar_type(character) == G_UNICODE_FORMAT))
            g_string_append_printf(out, "<U+%04X>", character);
        else
            g_string_append_unichar(out, character);
    }
}

static GString *dress(const GString *patch, const char *root, bool is_coloured) {
    static const char *const slots[PARTS][2] = {{"color.diff.meta", "bold"},
                                                {"color.diff.frag", "cyan"},
                                                {"color.diff.old", "red"},
                                                {"color.diff.new", "green"},
                                                {"color.diff.context", "normal"}};
    g_autoptr(GPtrArray) colours = g_ptr_array_new_with_free_func(g_free);
    for (int part = 0; part < PARTS; part++)
        g_ptr_array_add(colours, (is_coloured ? ask_git(root, GIT_WORDS("config", "--get-color",
                                                                        slots[part][0], slots[part][1]))
                                              : NULL)
                                     ?: g_strdup(""));
    GString *out = g_string_new(NULL);
    bool is_in_hunk = false;
    for (const char *line = patch->str, *end = line + patch->len, *stop; line < end; line = stop + 1) {
        stop = memchr(line, '\n', (size_t)(end - line)) ?: end;
        const char *colour = colours->pdata[part_of(line, &is_in_hunk)];
        append_visible(g_string_append(out, colour), line,
                       (size_t)(stop - line) - (stop > line && stop[-1] == '\r'));
        g_string_append(out, *colour ? "\033[m\n" : "\n");
    }
    return out;
}

/* False if there is none to start. */
static bool page(const GString *text, const char *root) {
    g_autofree char *pager = g_strdup(g_getenv("GIT_PAGER")) ?: ask_git(root, GIT_WORDS("var", "GIT_PAGER"));
    g_autofree char *program =
        pager && !strpbrk(pager, " \t") ? g_find_program_in_path(pager) : g_strdup(pager);
    g_auto(Descriptor) input = program && *program ? files_open_unnamed() : -1;
    if (input < 0 || !files_write_all(input, text->str, text->len, "", NULL) ||
        lseek(input, 0, SEEK_SET) != 0)
        return false;
    g_setenv("LESS", "FRX", false);
    g_setenv("LV", "-c", false);
    GPid child;
    if (!g_spawn_async_with_fds(NULL, (char *[]){"/bin/sh", "-c", pager, NULL}, NULL,
                                G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &child, input, -1, -1, NULL))
        return false;
    (void)signal(SIGINT, SIG_IGN); /* it is the pager's */
    waitpid(child, NULL, 0);
    return true;
}

int command_diff(int argc, char **argv) {
    g_autofree char *project = NULL;
    gboolean no_pager = false;
    g_auto(Stored) stored = {0};
    g_auto(Restaged) unpacked = {0};
    const GOptionEntry entries[] = {
        {"no-pager", 0, 0, G_OPTION_ARG_NONE, &no_pager, "Print it directly, even on a terminal", NULL},
        PROJECT_OPTION(project),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {"[RUN|ARCHIVE] [NODE]",
                                     "Prints a node's change, or all of a run's, as a patch.", 0, 2};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    enum exit_status status = lookup_stored(project, argv + 1, &stored);
    g_autoptr(GError) error = NULL;
    if (status || (!stored.folder && !restaged_open(&unpacked, stored.archive, &error)))
        return status ? (int)status : cli_fail(EXIT_FAULT, "%s", error->message);
    const struct run_folder *folder = stored.folder ?: unpacked.source;
    g_autoptr(GString) patch = g_string_new(NULL);
    g_autoptr(GBytes) own = stored.node ? answers_read_patch(folder, stored.node) : NULL;
    if (stored.node)
        append_bytes(patch, own);
    else
        append_run(patch, stored.state, folder);
    g_autofree char *root = lookup_root(project);
    bool is_terminal = isatty(STDOUT_FILENO);
    g_autofree char *wish = ask_git(root, GIT_WORDS("config", "--get-colorbool", "color.diff",
                                                    style_wants_colour(stdout) ? "true" : "false"));
    bool is_coloured = !g_strcmp0(wish, "true");
    g_autoptr(GString) dressed = is_terminal || is_coloured ? dress(patch, root, is_coloured) : NULL;
    if (!(is_terminal && !no_pager && patch->len && page(dressed, root)))
        (void)fwrite((dressed ?: patch)->str, 1, (dressed ?: patch)->len, stdout);
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}
