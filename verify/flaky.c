#include "verify/flaky.h"

#include "verify/conflict.h"

static bool has_landed_since(const struct run_state *state, gint64 seq) {
    for (guint i = 0; i < state->landable->len; i++) {
        const struct change *change = state->landable->pdata[i];
        if (change->status == CHANGE_LANDED && change->landed_seq > seq)
            return true;
    }
    return false;
}

bool flaky_by_history(const struct run_state *state, const struct attempt_state *attempt, int number,
                      bool passed) {
    const struct change *own = attempt->change;
    /* After a conflict the tree is another, even if only the user has changed it. */
    for (const struct attempt_state *earlier = attempt->previous; own && earlier && !conflict_of(earlier);
         earlier = earlier->previous) {
        const struct check_result *check = state_check(earlier, number);
        if (check && !check->clause != passed && g_strcmp0(check->clause, CLAUSE_BROKEN) != 0 &&
            earlier->change && edits_equal(own->edits, earlier->change->edits) &&
            json_same(own->builds_on, earlier->change->builds_on) && !has_landed_since(state, check->seq))
            return true;
    }
    return false;
}
