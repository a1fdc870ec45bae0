#include "attribution/blame/calls.h"

#include <string.h>

enum { REMEMBERED_CALLS = 512, LOOP_CALLS = 3 };

/* What has come of one call, each time that it was made. */
struct history {
    guint64 call, result;
    struct candidate *edit;         /* the last before the latest time */
    struct candidate *first_repeat; /* since the result or the files last changed */
    int times;                      /* likewise */
    struct candidate *breaker;      /* the last edit before its present run of failures */
};

static bool only_looks(const struct step *call) {
    /* How such tools' names begin. The last are shells: a command that neither edits nor exercises looks. */
    static const char *const verbs[] = {"read",      "get",   "list",   "ls",        "find", "search",
                                        "grep",      "glob",  "view",   "look",      "show", "fetch",
                                        "web",       "think", "todo",   "calculate", "bash", "shell",
                                        "run_shell", "exec",  "command"};
    if (call->edits || call->exercises)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (g_ascii_tolower(call->name[0]) == verbs[i][0] &&
            !g_ascii_strncasecmp(call->name, verbs[i], strlen(verbs[i])))
            return true;
    return false;
}

/* Whether this call makes a loop of those before it. */
static bool closes_loop(struct history *history, struct candidate *row, const struct step *result,
                        struct candidate *edit) {
    if (history->result != result->hash || history->edit != edit)
        history->times = 0;
    history->result = result->hash;
    history->edit = edit;
    if (++history->times == 2)
        history->first_repeat = row;
    return history->times == LOOP_CALLS;
}

void calls_describe(const struct trace *trace, struct candidates *candidates) {
    struct history histories[REMEMBERED_CALLS] = {0};
    struct candidate *edit = NULL;
    bool tested = false, looped = false;
    for (int i = 0; i < candidates->count; i++) {
        struct candidate *row = &candidates->rows[i];
        const struct step *call = trace_step(trace, row->step);
        if (call->kind != STEP_CALL)
            continue;
        const struct step *result = call->pair >= 0 ? trace_step(trace, call->pair) : NULL;
        bool looks = only_looks(call), refused = result && result->failed;
        row->values[FEATURE_LOOKS] = feature_of(looks);
        row->values[FEATURE_CHANGES] = feature_of(!looks && !refused && (call->edits || !call->exercises));
        tested |= call->exercises;
        if (call->edits && !refused) {
            edit = row;
            tested = false;
        }
        if (!result)
            continue;
        struct history *history = &histories[call->hash % REMEMBERED_CALLS];
        if (history->call != call->hash)
            *history = (struct history){.call = call->hash};
        if (closes_loop(history, row, result, edit) && !looped) {
            history->first_repeat->values[FEATURE_LOOPS] = FEATURE_UNIT;
            looped = true;
        }
        history->breaker = refused && call->exercises ? history->breaker ?: edit : NULL;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(histories); i++)
        if (histories[i].breaker)
            histories[i].breaker->values[FEATURE_BREAKS] = FEATURE_UNIT;
    if (edit && !tested)
        edit->values[FEATURE_UNTESTED] = FEATURE_UNIT;
}
