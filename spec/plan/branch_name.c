#include "spec/plan/branch_name.h"

#include "spec/plan/values.h"
#include "spec/text/digest.h"
#include "spec/text/regex.h"

#include <string.h>

/* What git-check-ref-format forbids in a branch. */
static const char forbidden[] =
    "^$|^@$|^HEAD$|^[-/]|[/.]$|//|\\.\\.|@\\{|(?:^|/)\\.|\\.lock(?:/|$)|[\\x00-\\x20\\x7f~^:?*\\[\\\\]";

void load_branch(struct loader *loader, const struct tree *value, struct node *node) {
    GHashTable *taken = loader->plan->branches;
    if ((value || node->commit) && loader->plan->land != LAND_BRANCHES) {
        complain(loader, node,
                 "node '%s' has `%s`, but no branch is made" HINT "give the plan `land: branches`", node->id,
                 value ? "branch" : "commit");
        return;
    }
    const char *name = node->branch = value && node->kind != NODE_MATRIX ? text_of(loader, value) : NULL,
               *rival = name ? g_hash_table_lookup(taken, name) : NULL;
    /* The plan's defaults reach nodes that will change nothing, too. */
    bool may_change =
        !node->trials && node->writes.count + node->outputs.count && (node->prompt || node->isolated);
    if (name && regex_constant_matches(forbidden, name))
        complain(loader, value,
                 "git does not take '%s' as the name of a branch" HINT
                 "use letters, digits, '-', '_' and '/'",
                 name);
    else if (rival && may_change && !g_str_equal(rival, node->id))
        complain(loader, value,
                 "'%s' and '%s' would both make the branch %s" HINT
                 "put a value of the matrix, or of the node, in its name",
                 rival, node->id, name);
    else if (name && may_change)
        g_hash_table_insert(taken, (void *)name, (void *)node->id);
}

char *branch_name_of(const struct node *node, const char *run) {
    enum { LONGEST = 100 };
    if (node->branch)
        return g_strdup(node->branch);
    g_autoptr(GString) name = g_string_new(NULL);
    bool is_ambiguous = strlen(node->id) > LONGEST;
    for (const char *at = node->id; *at && name->len < LONGEST; at++) {
        bool is_plain = g_ascii_isalnum(*at) || *at == '_' || *at == '-';
        is_ambiguous |= !is_plain && *at != '[' && *at != ']';
        if (*at != ']')
            g_string_append_c(name, is_plain ? *at : '-');
    }
    if (is_ambiguous)
        g_string_append_printf(name, "-%.6s", digest_of(node->id, strlen(node->id)).hex);
    return g_strconcat("fleetrun/", run, "/", name->str, NULL);
}
