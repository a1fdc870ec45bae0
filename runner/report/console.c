#include "runner/report/console.h"

#include "runner/report/github.h"
#include "runner/report/lines.h"
#include "runner/report/report.h"
#include "runner/report/summary.h"

struct console {
    FILE *out;
    GString *pending;
    GThreadPool *writer; /* of one thread, which keeps the order */
};

static void on_event(void *data, const struct run_state *state, const struct event *event) {
    struct console *console = data;
    if (event->type == EVENT_RUN_FINISHED)
        summary_append(console->pending, state);
    else
        lines_of_event(console->pending, state, event);
    if (github_guards(console->out))
        github_describe(console->pending, state, event);
}

static void write_out(void *text, void *out) {
    report_flush(text, out);
    (void)fflush(out);
    g_string_free(text, true);
}

static void on_commit(void *data) {
    struct console *console = data;
    if (!console->pending->len)
        return;
    console->writer = console->writer ?: g_thread_pool_new(write_out, console->out, 1, true, NULL);
    g_thread_pool_push(console->writer, console->pending, NULL);
    console->pending = g_string_new(NULL);
}

struct console *console_new(FILE *out) {
    return g_memdup2(&(struct console){out, g_string_new(NULL), NULL}, sizeof(struct console));
}

struct observer console_observer(struct console *console) {
    return (struct observer){on_event, on_commit, console};
}

void console_free(struct console *console) {
    if (console->writer)
        g_thread_pool_free(console->writer, false, true);
    g_string_free(console->pending, true);
    g_free(console);
}

void console_show(FILE *out, const struct run_state *state, const struct node_state *node) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (node) {
        lines_of_node(text, state, node);
    } else {
        lines_of_run(text, state);
        summary_append(text, state);
    }
    report_flush(text, out);
}
