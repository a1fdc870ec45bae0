#include "runner/report/progress.h"

#include "runner/report/style.h"
#include "spec/text/text.h"

/* A run that is over sooner is spared the reading of earlier ones. */
#define FORECAST_AFTER G_TIME_SPAN_SECOND

enum { MAX_LABEL_SIZE = 300, ROOMY_COLUMNS = 60, LEAST_ROOM_FOR_ID = 22 };

struct census {
    int by_status[STATUSES], nodes, trials, trials_over;
    GPtrArray *running;
};

static struct census take_census(const struct run_state *state) {
    struct census census = {.running = g_ptr_array_new()};
    for (guint i = 0; i < state->nodes->len; i++) {
        struct node_state *node = state->nodes->pdata[i];
        census.by_status[node->status] += !node->owner;
        census.nodes += !node->owner;
        census.trials += node->trial > 0;
        census.trials_over += node->trial && node->status > STATUS_RUNNING;
        if (node->status == STATUS_RUNNING && node->attempt)
            g_ptr_array_add(census.running, node);
    }
    return census;
}

/* In whole seconds, which do not flicker. */
static void append_clock(GString *line, const char *before, gint64 duration, const char *after) {
    gint64 seconds = MAX(duration, 0) / G_TIME_SPAN_SECOND;
    g_string_append(line, before);
    if (seconds >= 3600)
        g_string_append_printf(line, "%ld:%02ld", seconds / 3600, seconds / 60 % 60);
    else
        g_string_append_printf(line, "%ld", seconds / 60);
    g_string_append_printf(line, ":%02ld%s", seconds % 60, after);
}

static void append_time_left(GString *line, struct time_left left) {
    if (left.duration)
        append_clock(line, left.partial ? ", over " : ", ~",
                     left.duration + (left.partial ? 0 : G_TIME_SPAN_SECOND - 1), " left");
}

static void append_usage(GString *line, const struct usage *usage) {
    gint64 tokens = usage->input_tokens + usage->output_tokens;
    if (tokens >= 1000000)
        g_string_append_printf(line, ", %.1fM tokens", (double)tokens / 1e6);
    else if (tokens >= 1000)
        g_string_append_printf(line, ", %.1fk tokens", (double)tokens / 1e3);
    else if (tokens)
        g_string_append_printf(line, ", %ld tokens", tokens);
    if (usage->cost > 0)
        g_string_append_printf(line, ", cost %.4f%s", usage->cost, usage->unpriced ? "+" : "");
}

static void append_counts(GString *line, const struct census *census) {
    const int *counts = census->by_status;
    g_string_append_printf(line, "%d/%d done",
                           census->nodes - counts[STATUS_PENDING] - counts[STATUS_RUNNING] -
                               counts[STATUS_WAITING],
                           census->nodes);
    for (enum status status = STATUS_FAILED; status < STATUSES; status++)
        if (counts[status])
            g_string_append_printf(line, ", %d %s", counts[status], status_names[status]);
    if (census->trials)
        g_string_append_printf(line, ", %d/%d trials", census->trials_over, census->trials);
}

static const char *activity_of(const struct attempt_state *attempt) {
    if (attempt->finished)
        return "waiting";
    if (attempt->work_seq || attempt->kind == ATTEMPT_BASELINE)
        return "checking";
    for (int i = attempt->trace ? trace_length(attempt->trace) : 0; i-- > 0;)
        if (trace_step(attempt->trace, i)->kind == STEP_CALL)
            return trace_step(attempt->trace, i)->label;
    return NULL;
}

static void append_node(GString *line, const struct progress *progress, const struct node_state *node,
                        bool roomy, gint64 now) {
    const struct attempt_state *attempt = node->attempt;
    append_clock(line, "  ", now - attempt->started, "");
    if (progress->forecast && roomy)
        append_time_left(line, (struct time_left){forecast_node(progress->forecast, node, now), false});
    if (attempt->number > 1)
        g_string_append_printf(line, ", attempt %ld", attempt->number);
    if (attempt->agent && roomy) {
        g_string_append_printf(line, ", %s", attempt->agent);
        append_usage(line, &node->usage);
    }
    const char *activity = activity_of(attempt);
    g_autofree char *label = activity ? text_one_line(activity, MAX_LABEL_SIZE) : NULL;
    if (label)
        g_string_append_printf(line, "  %s", label);
}

static int by_start(const void *a, const void *b) {
    gint64 first = (*(struct node_state *const *)a)->attempt->started,
           second = (*(struct node_state *const *)b)->attempt->started;
    return (first > second) - (first < second);
}

/* The oldest first, so that short nodes do not push the long ones about. */
static void append_running(GString *text, const struct progress *progress, GPtrArray *running,
                           struct window window, gint64 now) {
    g_ptr_array_sort(running, by_start);
    int count = (int)running->len, shown = count < window.rows ? count : MAX(window.rows - 2, 0), widest = 0;
    for (int i = 0; i < shown; i++)
        widest = MAX(widest, style_width(((struct node_state *)running->pdata[i])->id));
    widest = MIN(widest, MAX(window.columns * 2 / 5, LEAST_ROOM_FOR_ID));
    for (int i = 0; i < shown; i++) {
        const struct node_state *node = running->pdata[i];
        g_autofree char *id = text_one_line(node->id, MAX_LABEL_SIZE);
        int width = style_fit(g_string_append(text, "\n  "), id, widest);
        g_string_append_printf(text, "%*s", widest - width, "");
        append_node(text, progress, node, window.columns >= ROOMY_COLUMNS, now);
    }
    if (shown < count && window.rows > 1)
        g_string_append_printf(text, "\n  and %d more", count - shown);
}

char *progress_describe(struct progress *progress, const struct run_state *state, struct window window) {
    gint64 now = g_get_real_time();
    progress->began = progress->began ?: now;
    if (!progress->forecast && now - progress->began >= FORECAST_AFTER)
        progress->forecast = forecast_new(progress->plan, progress->folder, state);
    struct census census = take_census(state);
    g_autoptr(GPtrArray) running = census.running;
    progress->most_at_once = MAX(progress->most_at_once, (int)running->len);

    g_autoptr(GString) text = g_string_new(window.columns >= ROOMY_COLUMNS ? "running    " : NULL);
    append_counts(text, &census);
    append_clock(text, ", ", now - progress->began, "");
    if (progress->forecast)
        append_time_left(text, forecast_run(progress->forecast, progress->most_at_once, now));
    append_usage(text, &state->usage);
    append_running(text, progress, running, window, now);
    GString *printable = g_string_new(NULL);
    text_append_printable(printable, text->str);
    return g_string_free(printable, false);
}

void progress_clear(struct progress *progress) {
    g_clear_pointer(&progress->forecast, forecast_free);
}
