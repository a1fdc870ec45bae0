#include "runner/core/start.h"

void start_record(struct output *output, const struct node_state *state, const struct job *job,
                  struct start start) {
    enum attempt_kind kind = start.kind;
    const struct attempt_state *last = state_last_whole_attempt(state), *recorded = job->recorded;
    const struct assignment *assignment = job->assignment;
    const struct lookup_result *lookup = start.lookup;
    g_autoptr(json_t) reserved = budget_encode(start.budget);
    struct event event = {
        .type = EVENT_ATTEMPT_STARTED,
        .node = job->node->id,
        .attempt = kind == ATTEMPT_BASELINE ? 0 : state->n_started + 1,
        .attempt_started = {
            .number = kind == ATTEMPT_BASELINE || kind == ATTEMPT_CACHE ? 0 : (last ? last->number : 0) + 1,
            .kind = kind,
            .agent = assignment ? assignment->agent->name
                     : recorded ? recorded->agent
                                : NULL,
            .model = assignment ? assignment->model
                     : recorded ? recorded->model
                                : NULL,
            .effort = assignment ? assignment->effort
                      : recorded ? recorded->effort
                                 : NULL,
            .note = assignment ? assignment->note : NULL,
            .reserved = reserved,
            .inputs = lookup && *lookup->inputs.hex ? lookup->inputs.hex : NULL,
            .cache_key = lookup && *lookup->key.hex ? lookup->key.hex : NULL}};
    output_record(output, &event);
}
