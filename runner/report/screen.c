/* The cursor rests on an empty line above the footer. So erasing needs no count of rows, which a resize
 * would make wrong, and whatever the terminal echoes lands on that line. No mode outlasts a write. */
#include "runner/report/screen.h"

#include "runner/report/report.h"
#include "runner/report/style.h"

#include <sys/ioctl.h>
#include <unistd.h>

/* From the second column, since tmux takes an erasure from the top left corner for a page to keep. */
#define ERASE_DOWN "\r \033[J\r"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"
#define BETWEEN_DRAWINGS (50 * G_TIME_SPAN_MILLISECOND)

enum { LARGEST_WRITE = 64 << 10, USUAL_COLUMNS = 80, USUAL_ROWS = 24, MAX_FOOTER_ROWS = 16 };

struct piece {
    char *text; /* or NULL, and then a source */
    screen_source *source;
    void *data;
    size_t size;
};

struct screen {
    FILE *out;
    bool live, coloured;
    GQueue held; /* of struct piece */
    GThread *writer;
    gssize backlog; /* atomic */

    GMutex lock; /* over the rest of this group */
    GCond changed;
    GQueue released;
    char *footer;
    bool stale, closing;

    bool footer_shows; /* the writer's own */
};

struct window screen_window(const struct screen *screen) {
    struct winsize size = {0};
    (void)ioctl(fileno(screen->out), TIOCGWINSZ, &size);
    return (struct window){(size.ws_col ?: USUAL_COLUMNS) - 1,
                           MIN((size.ws_row ?: USUAL_ROWS) / 2, MAX_FOOTER_ROWS)};
}

static bool is_in_background(const struct screen *screen) {
    pid_t foreground = tcgetpgrp(fileno(screen->out));
    return foreground > 0 && foreground != getpgrp();
}

static void append_lines(const struct screen *screen, GString *out, const char *lines) {
    if (screen->coloured)
        style_colour(out, lines);
    else
        g_string_append(out, lines);
}

static bool append_footer(const struct screen *screen, GString *out, const char *footer) {
    struct window window = screen_window(screen);
    g_auto(GStrv) lines = g_strsplit(footer, "\n", -1);
    g_autoptr(GString) fitted = g_string_new(NULL);
    int rows = 0;
    for (; rows < window.rows && lines[rows]; rows++)
        style_fit(g_string_append_c(fitted, '\n'), lines[rows], window.columns);
    if (rows) {
        append_lines(screen, g_string_append(out, WRAP_OFF), fitted->str);
        g_string_append_printf(out, WRAP_ON "\033[%dA\r", rows);
    }
    return rows;
}

/* Writes and empties `log`. */
static void draw(struct screen *screen, GString *log) {
    g_mutex_lock(&screen->lock);
    g_autofree char *footer = g_strdup(screen->footer);
    g_mutex_unlock(&screen->lock);
    bool may_draw = screen->live && !is_in_background(screen);
    g_autoptr(GString) out = g_string_new(may_draw && screen->footer_shows ? ERASE_DOWN : NULL);
    append_lines(screen, out, log->str);
    g_string_truncate(log, 0);
    screen->footer_shows = may_draw && footer && append_footer(screen, out, footer);
    report_flush(out, screen->out);
    (void)fflush(screen->out);
}

static void write_pieces(struct screen *screen, GQueue *pieces) {
    g_autoptr(GString) log = g_string_new(NULL);
    for (struct piece *piece; (piece = g_queue_pop_head(pieces)); g_free(piece)) {
        for (bool more = true; more;) {
            more = piece->source && piece->source(piece->data, log);
            g_string_append(log, piece->text ?: "");
            if (log->len >= LARGEST_WRITE)
                draw(screen, log);
        }
        g_atomic_pointer_add(&screen->backlog, -(gssize)piece->size);
        g_free(piece->text);
    }
    draw(screen, log);
}

static void *keep_writing(void *data) {
    struct screen *screen = data;
    gint64 next = 0;
    for (bool last = false; !last;) {
        g_mutex_lock(&screen->lock);
        while (!screen->closing && g_get_monotonic_time() < next)
            g_cond_wait_until(&screen->changed, &screen->lock, next);
        while (!screen->closing && !screen->stale)
            g_cond_wait(&screen->changed, &screen->lock);
        GQueue pieces = screen->released;
        g_queue_init(&screen->released);
        screen->stale = false;
        last = screen->closing;
        g_mutex_unlock(&screen->lock);
        write_pieces(screen, &pieces);
        next = screen->live ? g_get_monotonic_time() + BETWEEN_DRAWINGS : 0;
    }
    return NULL;
}

static void unlock_and_wake(struct screen *screen) {
    if (!screen->stale || screen->closing)
        g_cond_signal(&screen->changed);
    screen->stale = true;
    g_mutex_unlock(&screen->lock);
    screen->writer = screen->writer ?: g_thread_new("screen", keep_writing, screen);
}

static void hold(struct screen *screen, struct piece piece) {
    piece.size += sizeof piece;
    g_atomic_pointer_add(&screen->backlog, (gssize)piece.size);
    g_queue_push_tail(&screen->held, g_memdup2(&piece, sizeof piece));
}

void screen_print(struct screen *screen, GString *text) {
    if (text->len)
        hold(screen, (struct piece){.text = g_strndup(text->str, text->len), .size = text->len});
    g_string_truncate(text, 0);
}

void screen_relay(struct screen *screen, screen_source *source, void *data) {
    hold(screen, (struct piece){.source = source, .data = data});
}

void screen_release(struct screen *screen) {
    if (!screen->held.length)
        return;
    g_mutex_lock(&screen->lock);
    while (screen->held.length)
        g_queue_push_tail_link(&screen->released, g_queue_pop_head_link(&screen->held));
    unlock_and_wake(screen);
}

size_t screen_backlog(struct screen *screen) {
    return (size_t)g_atomic_pointer_get(&screen->backlog);
}

void screen_set_footer(struct screen *screen, char *lines) {
    g_mutex_lock(&screen->lock);
    g_free(screen->footer);
    screen->footer = lines;
    unlock_and_wake(screen);
}

bool screen_is_live(const struct screen *screen) {
    return screen->live;
}

struct screen *screen_new(FILE *out) {
    struct screen *screen = g_new0(struct screen, 1);
    screen->out = out;
    screen->live = style_is_terminal(out);
    screen->coloured = style_wants_colour(out);
    g_mutex_init(&screen->lock);
    g_cond_init(&screen->changed);
    return screen;
}

void screen_free(struct screen *screen) {
    screen_release(screen);
    if (screen->writer) {
        g_mutex_lock(&screen->lock);
        g_clear_pointer(&screen->footer, g_free);
        screen->closing = true;
        unlock_and_wake(screen);
        g_thread_join(screen->writer);
    }
    g_mutex_clear(&screen->lock);
    g_cond_clear(&screen->changed);
    g_free(screen);
}
