#include "verify/writes.h"

#include "spec/plan/expansion.h"
#include "spec/text/glob.h"
#include "spec/text/text.h"

#include <string.h>

void writes_describe(const struct node *node, GString *prompt) {
    bool limited = node->writes.count != 1 || !g_str_equal(node->writes.items[0], "**");
    struct globs of_role = node->role && node->limits_writes ? node->role->writes : (struct globs){0};
    bool role_excludes = globs_exclusions(of_role).count;
    if (!limited && !node->protect.count && !role_excludes)
        return;
    g_autofree char *allowed = globs_describe(node->writes), *kept = globs_describe(node->protect);
    g_autofree char *outputs = globs_describe(node->outputs);
    g_string_append(
        prompt,
        "\n# Files\n\nYour work is refused if it breaks these rules. Paths are from the project's root.\n");
    if (node->outputs.count)
        g_string_append_printf(prompt, "- Produce %s.\n", outputs);
    if (limited && node->writes.count)
        g_string_append_printf(prompt, "- Add, change or delete only %s.\n", allowed);
    else if (limited)
        g_string_append_printf(prompt, "- Change no %sfile.\n", node->outputs.count ? "other " : "");
    g_autofree char *role_allows = role_excludes ? globs_describe(of_role) : NULL;
    if (role_allows)
        g_string_append_printf(prompt, "- Keep within %s.\n", role_allows);
    if (node->protect.count)
        g_string_append_printf(prompt, "- Leave %s as it is.\n", kept);
}

struct node *writes_through_links(const struct links *tree, struct arena *arena, const struct node *node) {
    struct node *copy = arena_copy(arena, node, sizeof *node);
    copy->writes = links_follow(tree, arena, node->writes, LINKS_NAMED);
    copy->ceiling = links_follow(tree, arena, node->ceiling, LINKS_NAMED);
    copy->outputs = links_follow(tree, arena, node->outputs, LINKS_NAMED);
    copy->protect = links_follow(tree, arena, node->protect, LINKS_ALL);
    if (node->role) {
        struct role *role = arena_copy(arena, node->role, sizeof *role);
        role->writes = links_follow(tree, arena, role->writes, LINKS_NAMED);
        copy->role = role;
    }
    return copy;
}

static bool trips(const struct guard *guard, const struct edit *edit) {
    if (guard->kind != GUARD_ALWAYS && !edit->before.mode)
        return false;
    return guard->kind != GUARD_SCRIPTS || edit->traits & EDIT_CHANGES_SCRIPTS;
}

/* The guard that refuses the node this edit, or NULL. */
static const struct guard *find_guard(const struct plan *plan, const struct node *node,
                                      const struct edit *edit) {
    g_autofree bool *follows = NULL;
    for (const struct guard *guard = g_hash_table_lookup(plan->guards, edit->path); guard;
         guard = guard->next) {
        if (!trips(guard, edit) || (guard->gate && !node->prompt))
            continue;
        if (!guard->gate)
            return guard;
        follows = follows ?: plan_dependents(plan, plan_find(plan, node->id));
        if (follows[plan_index(plan, plan_find(plan, guard->gate))])
            return guard;
    }
    return NULL;
}

G_GNUC_PRINTF(3, 4)
static struct refusal refuse(const char *clause, const struct edit *edit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = g_strdelimit(g_utf8_make_valid(edit->path, -1), "\r\n", '?');
    return (struct refusal){clause, g_strdup_printf("%s %s%s", edit_verb(edit), path, rest)};
}

#define NAME_IT HINT "to allow it, name that very file in the node's `writes`"

struct refusal writes_judge(const struct plan *plan, const struct node *node, const struct edit *edit) {
    if (edit->traits & EDIT_ADDS_SECRET)
        return refuse("secret", edit,
                      ", putting a secret into it" HINT "have the file read it from the environment");
    if (!node->isolated || edit->traits & EDIT_IGNORED)
        return (struct refusal){0};
    bool is_output = globs_match(node->outputs, edit->path);
    struct globs own = node->ceiling.items ? node->ceiling : node->writes;
    bool named = globs_name(own, edit->path) || globs_name(node->outputs, edit->path);
    const struct guard *guard = named ? NULL : find_guard(plan, node, edit);
    g_autofree char *by_gate =
        guard && guard->gate ? g_strdup_printf("the command '%s' runs it on this work", guard->gate) : NULL;
    const char *protected = globs_match(node->protect, edit->path);
    if (protected)
        return refuse("protect", edit,
                      ", which `protect` covers (%s)" HINT "to allow it, narrow the node's `protect`",
                      protected);
    if (plan_is_bound_by(plan, edit->path))
        return refuse("protect", edit, ", which is the server's fleet" HINT "only its owner may change it");
    if (guard)
        return refuse(
            "protect", edit,
            "%s protected: %s" HINT "the work must pass with that file as it is; only if changing it is "
            "the task, name that very file in the node's `writes`",
            guard->kind == GUARD_SCRIPTS ? ", whose scripts are" : ", which is", by_gate ?: guard->reason);
    bool beyond_role = node->role && node->role->writes.items && !globs_match(node->role->writes, edit->path);
    /* A task's own globs may lead out of its ceiling, through a symlink. */
    struct globs limit = globs_match(node->writes, edit->path) ? own : node->writes;
    if (beyond_role || (!is_output && !globs_match(limit, edit->path))) {
        g_autofree char *allowed = globs_describe(beyond_role ? node->role->writes : limit);
        const char *owner = beyond_role ? "role" : "node";
        return refuse("writes", edit,
                      ", which is outside the %s's `writes` (%s)" HINT
                      "to allow it, add it to the %s's `writes`; if it is a by-product, have git ignore it",
                      owner, allowed, owner);
    }
    if (node->prompt && !named && edit->traits & EDIT_DISCARDS_WORK)
        return refuse("uncommitted", edit, ", throwing away work that was never committed" NAME_IT);
    if (node->prompt && !is_output && edit->traits & EDIT_LEAVES_PROJECT)
        return refuse("symlink", edit,
                      " as a symlink that is absolute or leaves the project" HINT
                      "if it is a by-product, as in a .venv, have git ignore it; to allow it, list it in the "
                      "node's `outputs`");
    return (struct refusal){0};
}
