#include "runner/report/echo.h"

#include "spec/text/text.h"
#include "spec/trace/call.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LINE_SIZE = 16 << 10, /* a longer one is broken */
    MAX_RESULT_SIZE = 100,
    MAX_LAG = 8 << 20,
    MAX_LAG_ON_A_TERMINAL = 256 << 10,
};

/* A log file that may still grow. Once relayed, it is the screen's thread's. */
struct tail {
    char *path, *node;
    off_t most_lag, offset, end; /* `end` is where this turn stops; 0 between turns */
    bool hides_events;           /* an agent's, which are shown once they are understood */
    bool in_hidden_line;
};

struct speaker {
    struct tail *out, *errors;
    const char *node;
    guint last_message; /* its hash */
    gint64 dropped;     /* events, while the reader was too far behind */
};

struct echo {
    struct screen *screen;
    const struct run_folder *folder;
    off_t most_lag;
    GHashTable *speakers; /* struct node_state → struct speaker */
};

static void append_marked(GString *out, const char *node, const char *bytes, size_t size) {
    g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)size);
    for (char *line = valid, *end; *line; line = end) {
        end = line + strcspn(line, "\r\n");
        size_t ending = end[0] == '\r' && end[1] == '\n' ? 2 : *end != 0;
        *end = 0;
        end += ending;
        text_append_printable(g_string_append_c(out, '['), node);
        text_append_printable(g_string_append(out, "] "), line);
        g_string_append_c(out, '\n');
    }
}

static void append_gap(GString *out, const char *node, gint64 count, const char *unit) {
    g_autofree char *note = g_strdup_printf("[… %ld %s not shown: see fleetrun logs …]", count, unit);
    append_marked(out, node, note, strlen(note));
}

/* Returns how many of the bytes it took. */
static size_t append_whole_lines(struct tail *tail, GString *out, const char *bytes, size_t size, bool last) {
    size_t taken = 0;
    while (taken < size) {
        const char *line = bytes + taken, *feed = memchr(line, '\n', size - taken);
        bool overlong = !feed && !taken && size == MAX_LINE_SIZE;
        if (!feed && !overlong && !last)
            break;
        size_t length = feed ? (size_t)(feed + 1 - line) : size - taken;
        const char *final_character =
            overlong ? g_utf8_find_prev_char(line + length - 4, line + length) : NULL;
        length = final_character ? (size_t)(final_character - line) : length;
        tail->in_hidden_line |= tail->hides_events && *line == '{';
        if (!tail->in_hidden_line)
            append_marked(out, tail->node, line, length);
        tail->in_hidden_line &= !feed;
        taken += length;
    }
    return taken;
}

static void begin_turn(struct tail *tail, GString *out, off_t size) {
    tail->end = size;
    off_t excess = size - tail->offset - tail->most_lag;
    if (excess <= 0)
        return;
    if (!tail->hides_events)
        append_gap(out, tail->node, excess, "bytes");
    tail->offset += excess;
    tail->in_hidden_line = true;
}

static bool read_some(struct tail *tail, GString *out, bool last) {
    int fd = open(tail->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat status;
    if (!tail->end && fstat(fd, &status) == 0)
        begin_turn(tail, out, status.st_size);
    char bytes[MAX_LINE_SIZE];
    ssize_t size = pread(fd, bytes, (size_t)CLAMP(tail->end - tail->offset, 0, MAX_LINE_SIZE), tail->offset);
    close(fd);
    bool more = size == MAX_LINE_SIZE;
    tail->offset += (off_t)append_whole_lines(tail, out, bytes, (size_t)MAX(size, 0), last && !more);
    tail->end = more ? tail->end : 0;
    return more;
}

static bool read_so_far(void *tail, GString *out) {
    return read_some(tail, out, false);
}

static bool read_rest_and_free(void *data, GString *out) {
    struct tail *tail = data;
    if (read_some(tail, out, true))
        return true;
    g_free(tail->path);
    g_free(tail->node);
    g_free(tail);
    return false;
}

static struct tail *tail_new(const struct echo *echo, const struct event *event, const char *suffix) {
    struct tail tail = {.path = store_attempt_file(echo->folder, "logs", event->node, event->attempt, suffix),
                        .node = g_strdup(event->node),
                        .most_lag = echo->most_lag};
    return g_memdup2(&tail, sizeof tail);
}

static void own_up_to_gap(struct echo *echo, struct speaker *speaker) {
    g_autoptr(GString) note = g_string_new(NULL);
    if (speaker->dropped)
        append_gap(note, speaker->node, speaker->dropped, "events");
    speaker->dropped = 0;
    screen_print(echo->screen, note);
}

static gboolean finish(G_GNUC_UNUSED void *node, void *value, void *data) {
    struct echo *echo = data;
    struct speaker *speaker = value;
    own_up_to_gap(echo, speaker);
    screen_relay(echo->screen, read_rest_and_free, speaker->out);
    screen_relay(echo->screen, read_rest_and_free, speaker->errors);
    return true;
}

/* NULL for an event that is not worth showing. */
static char *put_into_words(struct speaker *speaker, const struct event *event) {
    if (event->type == EVENT_TOOL_CALL) {
        g_autofree char *label = call_label(event);
        return g_strconcat("> ", label, NULL);
    }
    const struct tool_result *result = event->type == EVENT_TOOL_RESULT ? &event->tool_result : NULL;
    if (result && (result->error || (result->output && *result->output))) {
        g_autofree char *line = text_one_line(result->output ?: "", MAX_RESULT_SIZE);
        return g_strconcat(result->error ? "< error: " : "< ", line, NULL);
    }
    const char *text = event->type == EVENT_MESSAGE  ? event->message.text
                       : event->type == EVENT_ANSWER ? event->answer.text
                                                     : NULL;
    if (!text)
        return NULL;
    guint before = speaker->last_message;
    speaker->last_message = g_str_hash(text);
    return event->type == EVENT_ANSWER && speaker->last_message == before
               ? NULL
               : text_excerpt(text, strlen(text), MAX_LINE_SIZE / 2, MAX_LINE_SIZE / 2);
}

static void say(struct echo *echo, struct speaker *speaker, const struct event *event) {
    g_autofree char *words = put_into_words(speaker, event);
    if (!words)
        return;
    if (screen_backlog(echo->screen) > (size_t)echo->most_lag) {
        speaker->dropped++;
        return;
    }
    own_up_to_gap(echo, speaker);
    g_autoptr(GString) lines = g_string_new(NULL);
    append_marked(lines, speaker->node, words, strlen(words));
    screen_print(echo->screen, lines);
}

void echo_event(struct echo *echo, const struct run_state *state, const struct event *event) {
    struct node_state *node = event->node ? state_node(state, event->node) : NULL;
    struct speaker *speaker = g_hash_table_lookup(echo->speakers, node);
    if (speaker && (event->type == EVENT_WORK_FINISHED || event->type == EVENT_ATTEMPT_FINISHED)) {
        finish(node, speaker, echo);
        g_hash_table_remove(echo->speakers, node);
    } else if (speaker) {
        say(echo, speaker, event);
    } else if (node && event->type == EVENT_ATTEMPT_STARTED) {
        struct speaker fresh = {tail_new(echo, event, "stdout"), tail_new(echo, event, "stderr"), node->id, 0,
                                0};
        fresh.out->hides_events = node->is_agent;
        g_hash_table_insert(echo->speakers, node, g_memdup2(&fresh, sizeof fresh));
    } else if (node && event->type == EVENT_CHECK_FINISHED && event->check_finished.number &&
               event->check_finished.occasion == OCCASION_VERIFY) {
        g_autofree char *suffix = g_strdup_printf("check%ld", event->check_finished.number);
        screen_relay(echo->screen, read_rest_and_free, tail_new(echo, event, suffix));
    }
}

static void poll_speaker(G_GNUC_UNUSED void *node, void *value, void *screen) {
    const struct speaker *speaker = value;
    screen_relay(screen, read_so_far, speaker->out);
    screen_relay(screen, read_so_far, speaker->errors);
}

void echo_poll(struct echo *echo) {
    if (screen_backlog(echo->screen))
        return;
    g_hash_table_foreach(echo->speakers, poll_speaker, echo->screen);
    screen_release(echo->screen);
}

struct echo *echo_new(struct screen *screen, const struct run_folder *folder) {
    struct echo echo = {screen, folder, screen_is_live(screen) ? MAX_LAG_ON_A_TERMINAL : MAX_LAG,
                        g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&echo, sizeof echo);
}

void echo_free(struct echo *echo) {
    g_hash_table_foreach_remove(echo->speakers, finish, echo);
    g_hash_table_unref(echo->speakers);
    g_free(echo);
}
