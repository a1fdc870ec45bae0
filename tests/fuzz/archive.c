/* Any bytes, as an archive or as the events in one, are refused with a message or give every report. */
#include "tests/fuzz/fuzz.h"

#include "runner/report/console.h"
#include "runner/report/report.h"
#include "runner/store/files.h"
#include "runner/store/unpack.h"

#include <string.h>
#include <sys/mman.h>

static void report_all(struct run_state *state) {
    static FILE *nowhere;
    nowhere = nowhere ?: fopen("/dev/null", "we");
    if (state->seq) {
        report_json(state, nowhere);
        report_junit(state, nowhere);
        console_show(nowhere, state, NULL);
        for (guint i = 0; i < state->nodes->len; i++)
            console_show(nowhere, state, state->nodes->pdata[i]);
    }
    state_free(state);
}

/* Sums keep a fuzzer out of a whole archive, but whoever makes one can get them right. */
static struct run_state *apply_lines(const char *bytes, size_t size) {
    struct run_state *state = state_new();
    for (const char *end; (end = memchr(bytes, '\n', size));
         size -= (size_t)(end + 1 - bytes), bytes = end + 1) {
        struct event event;
        g_autoptr(json_t) object = event_parse(bytes, (size_t)(end - bytes), &event);
        event.seq = state->seq + 1;
        if (object)
            state_apply(state, &event);
    }
    return state;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_auto(Descriptor) file = memfd_create("archive", MFD_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    g_autoptr(GError) error = NULL;
    files_write_all(file, data, size, path, NULL);
    struct run_state *state = unpack_state(path, &error);
    g_assert(!state != !error);
    report_all(state ?: apply_lines((const char *)data, size));
    return 0;
}
