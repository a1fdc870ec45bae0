#include "runner/session/prompter.h"

#include "runner/report/explain.h"
#include "runner/report/worth.h"
#include "runner/session/answers.h"
#include "runner/store/files.h"
#include "spec/text/text.h"

#include <glib-unix.h>
#include <termios.h>
#include <unistd.h>

enum { MAX_DIFF_SIZE = 40 << 10, LONGEST_LINE = 4096 };

struct prompter {
    struct console *console;
    struct observer inner;
    const struct run_folder *folder;
    GQueue nodes; /* the first is being asked about, if `watch` is set */
    bool is_asking, wants_reason, is_unattended;
    guint watch;
};

struct prompter *prompter_new(FILE *out, struct console *console, const struct run_folder *folder) {
    if (!isatty(STDIN_FILENO) || !isatty(fileno(out)) ||
        (tcgetpgrp(STDIN_FILENO) > 0 && tcgetpgrp(STDIN_FILENO) != getpgrp()))
        return NULL;
    return g_memdup2(
        &(struct prompter){.console = console, .inner = console_observer(console), .folder = folder},
        sizeof(struct prompter));
}

void prompter_free(struct prompter *prompter) {
    g_clear_handle_id(&prompter->watch, g_source_remove);
    g_queue_clear(&prompter->nodes);
    g_free(prompter);
}

const bool *prompter_is_asking(const struct prompter *prompter) {
    return &prompter->is_asking;
}

static void say(const struct prompter *prompter, const char *lines) {
    prompter->inner.on_notice(prompter->inner.data, lines);
}

static void describe_work(const struct prompter *prompter, const struct node_state *node, GString *out) {
    g_autoptr(GBytes) patch = answers_read_patch(prompter->folder, node);
    struct subject diff = files_subject(patch);
    g_autofree char *excerpt = text_excerpt(diff.bytes, diff.size, MAX_DIFF_SIZE, 0),
                    *tests = worth_count_tests(node);
    g_string_append(out, patch ? excerpt : "It changed nothing. Its answer is in `fleetrun show`.\n");
    if (diff.size > MAX_DIFF_SIZE)
        g_string_append(out, "\nThe whole change is in `fleetrun diff`.\n");
    g_string_append_c(out, '\n');
    for (const struct check_result *check = node->attempt->checks; check; check = check->next)
        g_string_append_printf(out, "check `%s`: %s\n", check->name, check->clause ? "failed" : "passed");
    if (tests)
        g_string_append_printf(out, "%s\n", tests);
    worth_describe(node, out);
}

static void show_question(const struct prompter *prompter, const struct node_state *node) {
    g_autoptr(GString) text = g_string_new("\n");
    g_autofree char *command = node->is_agent ? NULL : explain_command(node);
    if (command)
        g_string_append_printf(text, "%s is to run: %s\n", node->id, command);
    else
        describe_work(prompter, node, text);
    g_string_append_printf(text, "%s\nApprove %s? Type y, n, or l to leave it for later.",
                           node->approval.question, node->id);
    say(prompter, text->str);
}

static gboolean on_input(int fd, GIOCondition condition, void *data);

static void ask_next(struct prompter *prompter) {
    g_clear_handle_id(&prompter->watch, g_source_remove);
    prompter->wants_reason = false;
    prompter->is_asking = prompter->nodes.length;
    console_hide_progress(prompter->console, prompter->is_asking);
    if (!prompter->is_asking)
        return;
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed ahead answers no question */
    show_question(prompter, g_queue_peek_head(&prompter->nodes));
    prompter->watch = g_unix_fd_add(STDIN_FILENO, G_IO_IN | G_IO_HUP, on_input, prompter);
}

static void answer(struct prompter *prompter, bool approves, const char *comment) {
    g_autoptr(GError) error = NULL;
    g_free(answers_leave(prompter->folder, g_queue_pop_head(&prompter->nodes), approves, comment, &error));
    if (error)
        say(prompter, error->message);
    ask_next(prompter);
}

static void hear(struct prompter *prompter, const char *line) {
    g_autofree char *word = g_ascii_strdown(line, -1);
    if (prompter->wants_reason && *line) {
        answer(prompter, false, line);
    } else if (prompter->wants_reason || text_index((const char *[]){"n", "no", NULL}, word) >= 0) {
        prompter->wants_reason = true;
        say(prompter, "Say why, in one line.");
    } else if (text_index((const char *[]){"y", "yes", NULL}, word) >= 0) {
        answer(prompter, true, NULL);
    } else if (text_index((const char *[]){"l", "later", NULL}, word) >= 0) {
        g_queue_pop_head(&prompter->nodes);
        ask_next(prompter);
    } else {
        say(prompter, "Type y, n or l.");
    }
}

/* A terminal gives one line to each read. */
static gboolean on_input(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    struct prompter *prompter = data;
    char line[LONGEST_LINE + 1] = "";
    if (read(fd, line, LONGEST_LINE) > 0) {
        hear(prompter, g_strstrip(line));
    } else {
        prompter->is_unattended = true;
        g_queue_clear(&prompter->nodes);
        ask_next(prompter);
    }
    prompter->inner.on_commit(prompter->inner.data);
    return G_SOURCE_CONTINUE;
}

static void on_event(void *data, const struct run_state *state, const struct event *event) {
    struct prompter *prompter = data;
    prompter->inner.on_event(prompter->inner.data, state, event);
    struct node_state *node =
        event->type == EVENT_APPROVAL_ASKED || prompter->is_asking ? state_node(state, event->node) : NULL;
    const void *first = g_queue_peek_head(&prompter->nodes);
    if (event->type == EVENT_APPROVAL_ASKED && !prompter->is_unattended &&
        !g_queue_find(&prompter->nodes, node))
        g_queue_push_tail(&prompter->nodes, node);
    else if (node && (node->status != STATUS_WAITING || !state_awaits_answer(node)))
        g_queue_remove(&prompter->nodes, node);
    if (first != g_queue_peek_head(&prompter->nodes))
        ask_next(prompter);
}

static void on_commit(void *data) {
    const struct prompter *prompter = data;
    prompter->inner.on_commit(prompter->inner.data);
}

static void on_notice(void *prompter, const char *line) {
    say(prompter, line);
}

struct observer prompter_observer(struct prompter *prompter) {
    return (struct observer){on_event, on_commit, prompter, on_notice};
}
