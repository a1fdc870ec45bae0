/* parse.c: how fast an agent's output becomes events, with no process, journal or log around it.
 * Usage: parse KIND FILE. Prints the seconds taken and the number of events. */
#include "runner/agents/stream.h"
#include "runner/store/files.h"

#include <stdio.h>

enum { PIPE_READ = 64 << 10 };

static void count_event(void *count, G_GNUC_UNUSED struct event *event) {
    ++*(long *)count;
}

int main(int argc, char **argv) {
    struct agent agent = {.name = "bench", .output = OUTPUT_EVENTS};
    while (argc == 3 && agent.uses < AGENT_KINDS && !g_str_equal(agent_kinds[agent.uses].name, argv[1]))
        agent.uses++;
    g_autoptr(GBytes) file = argc == 3 && agent.uses < AGENT_KINDS ? files_map(argv[2]) : NULL;
    if (!file) {
        (void)fputs("usage: parse KIND FILE\n", stderr);
        return 2;
    }
    struct subject text = files_subject(file);
    long events = 0;
    gint64 start = g_get_monotonic_time();
    struct agent_stream *stream =
        stream_new(&(struct assignment){.agent = &agent}, &role_unrestricted, count_event, &events);
    for (size_t at = 0; at < text.size; at += PIPE_READ)
        stream_feed(stream, CHANNEL_OUT, text.bytes + at, MIN(text.size - at, PIPE_READ));
    stream_finish(stream);
    stream_free(stream);
    printf("%f %ld\n", (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC, events);
    return 0;
}
