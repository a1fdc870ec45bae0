#include "verify/review.h"

#include "spec/text/text.h"
#include "verify/check.h"

#include <string.h>

/* Models put more into a finding than they are asked to, and none of it should be lost. */
static json_t *read_finding(const json_t *finding) {
    g_autoptr(GString) text = g_string_new(json_text(finding, "text"));
    if (!text->len)
        json_append_plain(text, finding);
    return json_pack("{ss* ss}", "task", json_text(finding, "task"), "text", text->str);
}

json_t *review_parse(const char *answer) {
    g_autoptr(json_t) parsed = json_parse_printed(answer, NULL);
    const json_t *approve = json_object_get(parsed, "approve"), *listed = json_object_get(parsed, "findings");
    if (!json_is_boolean(approve) || (listed && !json_is_array(listed) && !json_is_null(listed)))
        return NULL;
    json_t *findings = json_array();
    for (size_t i = 0; i < json_array_size(listed); i++)
        json_array_append_new(findings, read_finding(json_array_get(listed, i)));
    return json_pack("{sb so}", "approve", json_is_true(approve), "findings", findings);
}

char *review_list(const json_t *findings) {
    GString *list = g_string_new(json_array_size(findings) ? NULL : "(it gave no reason)");
    for (size_t i = 0; i < json_array_size(findings); i++)
        g_string_append_printf(list, "%s- %s", i ? "\n" : "",
                               json_text(json_array_get(findings, i), "text") ?: "");
    return g_string_free(list, false);
}

bool review_is_rejection(const struct attempt_state *attempt) {
    bool rejects = false;
    for (const struct check_result *check = attempt ? attempt->checks : NULL; check; check = check->next)
        rejects |= g_strcmp0(check->clause, CLAUSE_REJECTED) == 0;
    return rejects && attempt->problem.code == ERROR_VERIFY_FAILED;
}

int review_due(const struct node *node, const struct attempt_state *attempt) {
    for (int i = 0; attempt->index && !attempt->problem.code && i < node->verify.count; i++) {
        const struct check_result *result = attempt->checks;
        while (result && result->number != i + 1)
            result = result->next;
        if (node->verify.items[i].kind == CHECK_REVIEW && !result)
            return i;
    }
    return -1;
}

bool review_may_send_back(const struct node *node, const struct node_state *state) {
    return node->prompt && !node->role->reviews && !node->expansion && !node->owner && !node->left_out &&
           state->status == STATUS_PASSED && state->attempt;
}

/* A reviewer may leave out a task's prefix, or name a whole matrix or planner. */
static bool is_named(const char *id, const char *name, bool exactly) {
    size_t length = strlen(name), total = strlen(id);
    if (exactly || !length || length >= total)
        return g_str_equal(id, name);
    return (g_str_has_suffix(id, name) && id[total - length - 1] == '/') ||
           (g_str_has_prefix(id, name) && strchr("[/", id[length]));
}

static void give(json_t *shares, const char *id, json_t *finding) {
    if (!json_object_get(shares, id))
        json_object_set_new(shares, id, json_array());
    json_array_append(json_object_get(shares, id), finding);
}

json_t *review_share_out(const json_t *findings, const GPtrArray *candidates) {
    enum { EXACTLY, LOOSELY, TO_ALL };
    json_t *shares = json_object();
    for (size_t i = 0; i < MAX(json_array_size(findings), 1); i++) {
        json_t *finding = json_array_get(findings, i);
        bool given = false;
        for (int how = EXACTLY; how <= TO_ALL && !given; how++) {
            for (guint j = 0; j < candidates->len; j++) {
                const char *id = ((const struct node *)candidates->pdata[j])->id;
                if (how != TO_ALL && !is_named(id, json_text(finding, "task") ?: "", how == EXACTLY))
                    continue;
                give(shares, id, finding);
                given = true;
            }
        }
    }
    return shares;
}
