/* The questions that are put to a run's state. */
#include "spec/event/state.h"

struct node_state *state_node(const struct run_state *state, const char *id) {
    return id ? g_hash_table_lookup(state->by_id, id) : NULL;
}

static int compare_seq(const void *seq, const void *change) {
    gint64 wanted = *(const gint64 *)seq, found = (*(struct change *const *)change)->seq;
    return (wanted > found) - (wanted < found);
}

struct change *state_change(const struct run_state *state, gint64 seq) {
    void **found = state->changes->len
                       ? bsearch(&seq, state->changes->pdata, state->changes->len, sizeof *found, compare_seq)
                       : NULL;
    return found ? *found : NULL;
}

GPtrArray *state_changes(const struct run_state *state, const json_t *seqs) {
    GPtrArray *changes = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(seqs); i++) {
        struct change *change = state_change(state, json_integer_value(json_array_get(seqs, i)));
        if (change)
            g_ptr_array_add(changes, change);
    }
    return changes;
}

bool state_awaits_answer(const struct node_state *node) {
    return node->approval.subject && !node->approval.answer;
}

char *state_output(const struct run_state *state, const struct attempt_state *attempt) {
    if (!attempt || !attempt->work_seq)
        return g_strdup("");
    return g_strdup(attempt->output) ?: state->fetch(state->source, attempt->work_seq) ?: g_strdup("");
}

bool state_outputs_were_read(const struct run_state *state, GError **error) {
    if (state->fetch_failure)
        g_propagate_error(error, g_error_copy(state->fetch_failure));
    return !state->fetch_failure;
}

char *state_node_output(const struct run_state *state, const struct node_state *node) {
    if (!node->is_tally)
        return state_output(state, node->attempt);
    GString *lines = g_string_new(NULL);
    for (guint i = 0; node->children && i < node->children->len; i++) {
        const struct node_state *trial = node->children->pdata[i];
        g_autofree char *output = trial->status == STATUS_PASSED ? state_output(state, trial->attempt) : NULL;
        if (output)
            g_string_append(g_string_append(lines, lines->len ? "\n" : ""), output);
    }
    return g_string_free(lines, false);
}

bool state_has_verdict(const struct node_state *node) {
    const struct attempt_state *last = node->attempt;
    bool turned_away = node->problem.cause || (node->problem.code == ERROR_BUDGET_EXCEEDED &&
                                               (!last || last->problem.code != ERROR_BUDGET_EXCEEDED));
    /* The run's own time limit fails a node whose attempt it cut short, or whose review it did. */
    bool cut_short = last && (last->problem.code == ERROR_ABORTED ||
                              (node->problem.code == ERROR_TIMEOUT && !last->problem.code));
    return node->status == STATUS_FAILED && !turned_away && !cut_short && node->reason != FAILED_SENT_BACK &&
           node->reason != FAILED_UNDELIVERED;
}

struct attempt_state *state_last_whole_attempt(const struct node_state *node) {
    struct attempt_state *last = node->attempt;
    return last && (last->problem.code == ERROR_ABORTED || last->problem.cause || !last->number)
               ? last->previous
               : last;
}

bool state_unfinished_work(const struct node_state *node) {
    return node->attempt && node->attempt->worked && node->attempt->problem.code == ERROR_ABORTED;
}

gint64 state_time(const struct run_state *state, gint64 seq) {
    return seq > 0 && seq <= state->times->len ? g_array_index(state->times, gint64, seq - 1) : 0;
}

void usage_add(struct usage *sum, struct usage part) {
    sum->input_tokens = MIN(sum->input_tokens + part.input_tokens, MAX_TOKENS);
    sum->output_tokens = MIN(sum->output_tokens + part.output_tokens, MAX_TOKENS);
    sum->cost += part.cost;
    sum->unpriced |= part.unpriced;
}

const struct check_result *state_check(const struct attempt_state *attempt, gint64 number) {
    const struct check_result *check = attempt->checks;
    while (check && check->number != number)
        check = check->next;
    return check;
}

const struct change *state_accepted_change(const struct node_state *node) {
    /* Trials never land. */
    return node && !node->owner && node->status == STATUS_PASSED && node->attempt ? node->attempt->change
                                                                                  : NULL;
}

bool state_change_waits(const struct run_state *state, const struct change *change) {
    return change && change->edits.count && change->status == CHANGE_PENDING &&
           state_accepted_change(state_node(state, change->node)) == change;
}
