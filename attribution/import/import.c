#include "attribution/import/parts.h"

#include "spec/text/failure.h"

/* The narrower shapes come first. */
static const struct importer *const importers[] = {&who_and_when_importer, &anthropic_importer,
                                                   &openai_importer};

const struct importer *importer_for(const json_t *document) {
    for (size_t i = 0; i < G_N_ELEMENTS(importers); i++)
        if (importers[i]->find_messages(document))
            return importers[i];
    return NULL;
}

static void mark_answer(struct trace *trace) {
    int last = trace_length(trace) - 1;
    while (last >= 0 && trace_step(trace, last)->kind == STEP_INSTRUCTION)
        last--;
    if (last >= 0 && trace_step(trace, last)->kind == STEP_MESSAGE && !trace_step(trace, last)->thought)
        g_array_index(trace->steps, struct step, last).kind = STEP_ANSWER;
}

struct trace *import_trace(const struct importer *importer, const json_t *document, struct arena *arena,
                           GError **error) {
    struct trace *trace = trace_new(arena, 0);
    const json_t *messages = importer->find_messages(document);
    if (importer->read_head)
        importer->read_head(trace, document);
    for (size_t at = 0; at < json_array_size(messages); at++) {
        const json_t *message = json_array_get(messages, at);
        const char *flaw =
            json_is_object(message) ? importer->read_message(trace, message, (gint64)at) : "is not an object";
        if (flaw) {
            fail(error, "message %zu %s", at, flaw);
            return NULL;
        }
    }
    if (importer->ends_in_answer)
        mark_answer(trace);
    return trace;
}
