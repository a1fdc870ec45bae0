#include "verify/conflict.h"

#include "verify/repair.h"

char *conflict_describe(struct conflict conflict) {
    g_autofree char *path = g_strdelimit(g_utf8_make_valid(conflict.path, -1), "\r\n", '?');
    return conflict.with
               ? g_strdup_printf("its edit of %s conflicts with that of '%s'", path, conflict.with->node)
               : g_strdup_printf(
                     "%s was changed in the project after this node's workspace was made, and the two "
                     "edits conflict",
                     path);
}

struct event conflict_event(struct conflict conflict, const char *message) {
    return (struct event){.type = EVENT_CHECK_FINISHED,
                          .check_finished = {.name = CHECK_KIND_MERGE,
                                             .kind = CHECK_KIND_MERGE,
                                             .status = STATUS_FAILED,
                                             .clause = CLAUSE_CONFLICT,
                                             .message = message,
                                             .against = conflict.with ? conflict.with->seq : 0,
                                             .code = ERROR_CONFLICT}};
}

const struct change *conflict_find_landed(const GPtrArray *landed, const struct change *change, gint64 since,
                                          const char *path) {
    for (guint i = landed->len; i-- > 0;) {
        const struct change *other = landed->pdata[i];
        if (other->landed_seq > since && edits_find(other->merged, path) && !change_builds_on(change, other))
            return other;
    }
    return NULL;
}

const struct check_result *conflict_of(const struct attempt_state *attempt) {
    const struct check_result *check = attempt->checks;
    while (check && !check->is_conflict)
        check = check->next;
    return check;
}

const struct attempt_state *conflict_subject(const struct node_state *node) {
    const struct attempt_state *attempt =
        node->attempt && node->attempt->round == node->round ? node->attempt : NULL;
    while (attempt && !conflict_of(attempt))
        attempt = repair_subject(attempt);
    return attempt;
}

static bool was_approved(const struct attempt_state *attempt) {
    for (const struct check_result *check = attempt->checks; check; check = check->next)
        if (!check->clause && g_str_equal(check->kind, CHECK_KIND_APPROVAL))
            return true;
    return false;
}

/* One attempt is free. A person may take days to approve, so each approval earns another. */
bool conflict_earns_attempt(const struct node *node, const struct attempt_state *attempt) {
    bool has_had_one = false;
    for (const struct attempt_state *each = repair_subject(attempt); each; each = repair_subject(each))
        has_had_one |= conflict_of(each) != NULL;
    return node->prompt && !node->trial &&
           (!has_had_one || was_approved(attempt) || repair_may_follow(&node->repair, attempt));
}
