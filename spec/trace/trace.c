#include "spec/trace/trace.h"

#include "spec/text/hash.h"
#include "spec/text/text.h"
#include "spec/trace/call.h"

#include <string.h>

struct trace *trace_new(struct arena *arena, size_t kept) {
    struct trace *trace = ARENA_NEW(arena, struct trace, 1);
    *trace = (struct trace){
        .arena = arena,
        .task = "",
        .steps =
            arena_adopt(arena, g_array_new(false, false, sizeof(struct step)), (GDestroyNotify)g_array_unref),
        .kept = kept,
        .open_calls = arena_adopt(arena, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                  (GDestroyNotify)g_hash_table_unref)};
    return trace;
}

static struct step *append(struct trace *trace, struct step step) {
    trace->cut |= trace->steps->len == TRACE_STEP_LIMIT;
    if (trace->cut)
        return NULL;
    const char *text = step.text ?: "";
    step.size = strlen(text);
    step.hash = hash_bytes(0, text, step.size);
    step.text = trace->kept && step.size > 2 * trace->kept
                    ? arena_take(trace->arena, text_excerpt(text, step.size, trace->kept, trace->kept))
                    : arena_copy(trace->arena, text, step.size + 1);
    step.agent = arena_string(trace->arena, step.agent);
    step.to = arena_string(trace->arena, step.to);
    step.pair = -1;
    g_array_append_val(trace->steps, step);
    return &g_array_index(trace->steps, struct step, trace->steps->len - 1);
}

void trace_add(struct trace *trace, struct step step) {
    append(trace, step);
}

static void add_call(struct trace *trace, const struct event *event, const char *agent) {
    g_autoptr(GString) input = g_string_new(NULL);
    if (event->tool_call.input)
        json_append_plain(input, event->tool_call.input);
    struct step *call =
        append(trace, (struct step){.at = event->seq, .kind = STEP_CALL, .agent = agent, .text = input->str});
    if (!call)
        return;
    call->name = arena_string(trace->arena, event->tool_call.name ?: event->tool_call.tool ?: "");
    call->hash = hash_text(call->hash, call->name);
    call->label = arena_take(trace->arena, call_label(event));
    call->edits = call_edits(event);
    call->exercises = call_exercises(event);
    call->opaque = call_is_opaque(event);
    g_hash_table_insert(trace->open_calls, g_strdup(event->tool_call.id ?: ""),
                        GUINT_TO_POINTER(trace->steps->len));
}

static void add_result(struct trace *trace, const struct event *event) {
    struct step *result = append(trace, (struct step){.at = event->seq,
                                                      .kind = STEP_RESULT,
                                                      .text = event->tool_result.output,
                                                      .failed = event->tool_result.error});
    if (!result)
        return;
    if (event->tool_result.shortened.digest) /* the journal holds only its ends */
        result->hash = hash_text(0, event->tool_result.shortened.digest);
    result->pair = GPOINTER_TO_INT(g_hash_table_lookup(trace->open_calls, event->tool_result.id ?: "")) - 1;
    if (result->pair >= 0)
        g_array_index(trace->steps, struct step, result->pair).pair = trace_length(trace) - 1;
    g_hash_table_remove(trace->open_calls, event->tool_result.id ?: "");
}

void trace_add_event(struct trace *trace, const struct event *event, const char *agent) {
    struct step said = {.at = event->seq, .kind = STEP_MESSAGE, .agent = agent};
    switch (event->type) {
    case EVENT_TOOL_CALL:
        add_call(trace, event, agent);
        return;
    case EVENT_TOOL_RESULT:
        add_result(trace, event);
        return;
    case EVENT_ANSWER:
        said.kind = STEP_ANSWER;
        said.text = event->answer.text;
        break;
    case EVENT_COMPACTION:
        said.kind = STEP_COMPACTION;
        said.text = event->compaction.text;
        break;
    case EVENT_MESSAGE:
        said.text = event->message.text;
        break;
    default:
        return;
    }
    append(trace, said);
}

const struct step *trace_step_at(const struct trace *trace, gint64 at) {
    int low = 0;
    for (int high = trace_length(trace); low < high;) {
        int middle = low + (high - low) / 2;
        if (trace_step(trace, middle)->at < at)
            low = middle + 1;
        else
            high = middle;
    }
    return low < trace_length(trace) && trace_step(trace, low)->at == at ? trace_step(trace, low) : NULL;
}
