/* Any file is read, attributed and presented, and each trace keeps the promises of trace.h. */
#include "tests/fuzz/fuzz.h"

#include "runner/traces/present.h"

static void check_trace(const struct trace *trace) {
    for (int i = 0; trace && i < trace_length(trace); i++) {
        const struct step *step = trace_step(trace, i);
        g_assert(g_utf8_validate(step->text, -1, NULL));
        g_assert(!i || trace_step(trace, i - 1)->at <= step->at);
        g_assert(step->pair < 0 || trace_step(trace, step->pair)->pair == i);
    }
}

static void visit(void *summary, struct trace_source *source) {
    for (size_t i = 0; i < source->count; i++)
        check_trace(source->subjects[i].trace);
    g_autoptr(GString) out = g_string_new(NULL);
    present_json(out, source);
    g_autoptr(json_t) line = json_loadb(out->str, out->len, 0, NULL);
    g_assert(json_text(line, "file"));
    present_text(g_string_truncate(out, 0), source);
    present_csv(out, source);
    g_assert(g_utf8_validate_len(out->str, out->len, NULL) && !strchr(out->str, '\033'));
    summary_add(summary, source);
}

static void complain(G_GNUC_UNUSED void *summary, const char *message) {
    g_assert(g_str_has_prefix(message, "fuzz:"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct summary summary = {0};
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    traces_read_bytes("fuzz", bytes, &(struct trace_visitor){visit, complain, &summary, NULL});
    g_assert(summary.subjects == summary.classified + summary.unclassified + summary.infrastructure +
                                     summary.passed + summary.unfinished);
    return 0;
}
