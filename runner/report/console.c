#include "runner/report/console.h"

#include "runner/report/echo.h"
#include "runner/report/github.h"
#include "runner/report/lines.h"
#include "runner/report/progress.h"
#include "runner/report/report.h"
#include "runner/report/style.h"
#include "runner/report/summary.h"
#include "spec/text/text.h"

enum { TICK_MILLISECONDS = 100 };

struct console {
    struct screen *screen;
    enum verbosity verbosity;
    bool on_github, hides_progress;
    struct echo *echo; /* NULL unless verbose */
    struct progress progress;
    const struct run_state *state; /* NULL before the first event */
    GString *pending;
    guint timer;
};

static bool shows_progress(const struct console *console) {
    return console->verbosity != VERBOSITY_QUIET && screen_is_live(console->screen);
}

static gboolean on_tick(void *data) {
    struct console *console = data;
    if (console->echo)
        echo_poll(console->echo);
    if (console->state && shows_progress(console) && !console->hides_progress)
        screen_set_footer(console->screen, progress_describe(&console->progress, console->state,
                                                             screen_window(console->screen)));
    return G_SOURCE_CONTINUE;
}

static void on_event(void *data, const struct run_state *state, const struct event *event) {
    struct console *console = data;
    bool quiet = console->verbosity == VERBOSITY_QUIET;
    console->state = state;
    if (console->echo)
        echo_event(console->echo, state, event);
    if (event->type == EVENT_RUN_FINISHED) {
        g_clear_handle_id(&console->timer, g_source_remove);
        screen_set_footer(console->screen, NULL);
        (quiet ? summary_append_verdict : summary_append)(console->pending, state);
    } else if (!quiet || lines_tell_of_trouble(state, event)) {
        lines_of_event(console->pending, state, event);
    }
    if (console->on_github)
        github_describe(console->pending, console->progress.plan->project, state, event);
    screen_print(console->screen, console->pending);
}

static void on_notice(void *data, const char *line) {
    struct console *console = data;
    text_append_printable(console->pending, line);
    screen_print(console->screen, g_string_append_c(console->pending, '\n'));
}

static void on_commit(void *data) {
    screen_release(((struct console *)data)->screen);
}

struct console *console_new(FILE *out, enum verbosity verbosity, const struct plan *plan,
                            const struct run_folder *folder) {
    struct console *console = g_new0(struct console, 1);
    console->screen = screen_new(out);
    console->verbosity = verbosity;
    console->on_github = github_guards(out);
    console->echo = verbosity == VERBOSITY_VERBOSE ? echo_new(console->screen, folder) : NULL;
    console->progress = (struct progress){.plan = plan, .folder = folder};
    console->pending = g_string_new(NULL);
    if (console->echo || shows_progress(console))
        console->timer = g_timeout_add(TICK_MILLISECONDS, on_tick, console);
    return console;
}

struct observer console_observer(struct console *console) {
    return (struct observer){on_event, on_commit, console, on_notice};
}

void console_hide_progress(struct console *console, bool hides) {
    console->hides_progress = hides;
    if (hides)
        screen_set_footer(console->screen, NULL);
}

void console_free(struct console *console) {
    g_clear_handle_id(&console->timer, g_source_remove);
    g_clear_pointer(&console->echo, echo_free);
    screen_free(console->screen);
    progress_clear(&console->progress);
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
    g_autoptr(GString) coloured = style_wants_colour(out) ? g_string_new(NULL) : NULL;
    if (coloured)
        style_colour(coloured, text->str);
    report_flush(coloured ?: text, out);
}
