#include "runner/report/github.h"

#include "runner/report/explain.h"
#include "runner/report/report.h"
#include "runner/report/sources.h"
#include "runner/report/worth.h"
#include "runner/store/files.h"
#include "spec/text/path.h"
#include "spec/text/text.h"
#include "verify/recorded.h"

#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OUTPUT_HALF = 16 << 10, ANNOTATION_HALF = 1500, PASSWORD_LENGTH = 32 };
/* GitHub shows ten errors of a step, and the node has one of its own. */
enum { MAX_TESTS_ANNOTATED = 9, MAX_TITLE_SIZE = 200 };

/* A line that starts with this is ours, and goes out without it. No node can learn it. */
static char password[PASSWORD_LENGTH + 1];

struct guard {
    int fd;
    FILE *stream;
    GString *start; /* of the line, held back while it may yet be the password */
    bool is_decided, is_ours, has_ink;
    int hashes; /* that came last */
};
static struct guard guards[STDERR_FILENO + 1];

/* The runner looks for "::" at a line's start and "##[" anywhere. It compares as people read, passing over
 * what is invisible, so only ASCII is trusted to keep those apart. */
static void defuse(struct guard *guard, char c, GString *out) {
    if (c == ':' && !guard->has_ink)
        g_string_append_c(out, '\\');
    if (c == '[' && guard->hashes >= 2)
        g_string_append_c(out, ' ');
    guard->has_ink |= g_ascii_isgraph(c);
    if (g_ascii_isprint(c))
        guard->hashes = c == '#' ? MIN(guard->hashes + 1, 2) : 0;
    g_string_append_c(out, c);
}

static void take_byte(struct guard *guard, char c, GString *out) {
    if (!guard->is_decided && c == password[guard->start->len]) {
        guard->is_ours = guard->is_decided = g_string_append_c(guard->start, c)->len == PASSWORD_LENGTH;
        return;
    }
    for (size_t i = 0; !guard->is_decided && i < guard->start->len; i++)
        defuse(guard, guard->start->str[i], out);
    guard->is_decided = true;
    if (guard->is_ours)
        g_string_append_c(out, c);
    else
        defuse(guard, c, out);
    if (c == '\n' || c == '\r')
        *guard = (struct guard){
            .fd = guard->fd, .stream = guard->stream, .start = g_string_truncate(guard->start, 0)};
}

static ssize_t write_guarded(void *guard, const char *bytes, size_t size) {
    g_autoptr(GString) out = g_string_sized_new(size);
    for (size_t i = 0; i < size; i++)
        take_byte(guard, bytes[i], out);
    return files_write_all(((struct guard *)guard)->fd, out->str, out->len, "", NULL) ? (ssize_t)size : 0;
}

static FILE *guard_stream(FILE *stream) {
    int fd = fileno(stream);
    struct stat status;
    if (fstat(fd, &status) != 0 || S_ISREG(status.st_mode))
        return stream;
    guards[fd] = (struct guard){.fd = fd, .start = g_string_new(NULL)};
    FILE *guarded = guards[fd].stream =
        fopencookie(&guards[fd], "w", (cookie_io_functions_t){.write = write_guarded});
    (void)setvbuf(guarded, NULL, fd == STDERR_FILENO ? _IONBF : _IOFBF, 0);
    return guarded;
}

void github_guard_streams(void) {
    guint64 random[2];
    if (g_strcmp0(g_getenv("GITHUB_ACTIONS"), "true") != 0 ||
        getrandom(random, sizeof random, 0) != sizeof random)
        return;
    g_snprintf(password, sizeof password, "~%016lx%015lx", random[0], random[1] >> 4);
    stdout = guard_stream(stdout);
    stderr = guard_stream(stderr);
}

bool github_guards(const FILE *stream) {
    return stream == guards[STDOUT_FILENO].stream || stream == guards[STDERR_FILENO].stream;
}

static void append_escaped(GString *out, const char *text, const char *special) {
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text);
    for (const char *p = printable->str; *p; p++)
        if (strchr(special, *p))
            g_string_append_printf(out, "%%%02X", *p);
        else
            g_string_append_c(out, *p);
}

static void append_annotation(GString *out, const char *level, const char *file, gint64 line,
                              const char *title, const char *message) {
    g_string_append_printf(out, "%s::%s ", password, level);
    if (file && line) {
        append_escaped(g_string_append(out, "file="), file, "%\n:,");
        g_string_append_printf(out, ",line=%ld,", line);
    }
    append_escaped(g_string_append(out, "title="), title, "%\n:,");
    append_escaped(g_string_append(out, "::"), message, "%\n");
    g_string_append_c(out, '\n');
}

static void append_group(GString *out, const struct run_state *state, const struct node_state *node) {
    g_autofree char *output = state_output(state, node->attempt),
                    *excerpt = text_excerpt(output, strlen(output), OUTPUT_HALF, OUTPUT_HALF);
    const char *errors = node->attempt && node->attempt->errors ? node->attempt->errors : "";
    if (!*output && !*errors)
        return;
    g_string_append_printf(out, "%s::group::output of ", password);
    append_escaped(out, node->id, "%\n");
    for (const char *const *text = (const char *[]){excerpt, errors, NULL}; *text; text++)
        if (**text)
            text_append_printable(g_string_append_c(out, '\n'), *text);
    g_string_append_printf(out, "\n%s::endgroup::\n", password);
}

static void annotate_test(GString *out, const char *level, const char *project, const struct node_state *node,
                          const json_t *test) {
    g_autofree char *file = sources_locate(project, node->attempt->change, json_text(test, "file"));
    g_autofree char *name = text_one_line(json_text(test, "name") ?: "", MAX_TITLE_SIZE),
                    *title = g_strdup_printf("%s: %s", node->id, name),
                    *message =
                        text_one_line(json_text(test, "message") ?: "the test failed", ANNOTATION_HALF);
    if (file)
        append_annotation(out, level, file, json_count(test, "line"), title, message);
}

static void annotate_tests(GString *out, const char *level, const char *project,
                           const struct node_state *node) {
    int room = MAX_TESTS_ANNOTATED;
    for (const struct check_result *check = worth_checks(node); check; check = check->next) {
        const json_t *test;
        for (size_t i = 0; check->clause && room && (test = recorded_failure(check, i)); i++) {
            if (!json_text(test, "file") || !json_count(test, "line"))
                continue;
            annotate_test(out, level, project, node, test);
            room--;
        }
    }
}

void github_describe(GString *out, const char *project, const struct run_state *state,
                     const struct event *event) {
    const struct node_state *node =
        event->type == EVENT_NODE_FINISHED ? state_node(state, event->node) : NULL;
    if (!node || node->owner || node->reason == FAILED_SENT_BACK)
        return;
    append_group(out, state, node);
    if (node->status != STATUS_FAILED)
        return;
    g_autofree char *message = problem_message(node->problem),
                    *title = g_strdup_printf("%s: %s", node->id, error_names[node->problem.code]);
    g_autoptr(GString) detail = g_string_new(message);
    explain_failure(state, node, g_string_append_c(detail, '\n'));
    g_autofree char *excerpt = text_excerpt(detail->str, text_size_less_newlines(detail->str, detail->len),
                                            ANNOTATION_HALF, ANNOTATION_HALF);
    const char *level = node->allow_failure ? "warning" : "error";
    append_annotation(out, level, node->file ?: json_text(state->request, "plan"), node->line, title,
                      excerpt);
    annotate_tests(out, level, project, node);
}

void github_annotate_plan(const char *diagnostics) {
    if (!github_guards(stderr))
        return;
    g_autoptr(GRegex) place =
        g_regex_new("^(\\S.*?):(\\d+):\\d+: (error|warning): (.*)$", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    g_autofree char *workspace = path_resolve(g_getenv("GITHUB_WORKSPACE") ?: ".", NULL);
    for (g_regex_match(place, diagnostics, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        g_autofree char *path = path_resolve_folder(parts[1], NULL);
        append_annotation(out, parts[3], path_within(workspace, path) ?: path,
                          g_ascii_strtoll(parts[2], NULL, 10), "fleetrun", parts[4]);
    }
    report_flush(out, stderr);
}

bool github_summarise(const struct run_state *state, GError **error) {
    const char *path = *password ? g_getenv("GITHUB_STEP_SUMMARY") : NULL;
    FILE *file = path && *path ? fopen(path, "ae") : NULL;
    if (file)
        report_markdown(state, file);
    return !path || !*path || (file && fclose(file) == 0) || fail_errno(error, "cannot write %s", path);
}
