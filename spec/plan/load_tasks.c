#include "spec/plan/load_tasks.h"

#include "spec/plan/assign.h"
#include "spec/plan/declare.h"
#include "spec/plan/expansion.h"
#include "spec/plan/load_role.h"

#include <string.h>

enum { MAX_TASK_ID_SIZE = 64 };

struct reading {
    struct loader *loader;
    const struct node *planner;
    const struct expansion *expansion;
    const json_t *entry;
    const char *id;
};

G_GNUC_PRINTF(2, 3) static bool object(const struct reading *reading, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return diagnose(reading->loader->diagnostics, (struct place){0}, "task '%s': %s", reading->id, message);
}

static gint64 tighter(gint64 a, gint64 b) {
    return a && b ? MIN(a, b) : a ?: b;
}

static const struct role *read_task_role(const struct reading *reading) {
    struct loader *loader = reading->loader;
    const struct role *ceiling = reading->expansion->role, *role = NULL;
    const char *name = json_text(reading->entry, "role");
    if (ceiling && (!name || g_strcmp0(name, ceiling->name) == 0))
        return ceiling;
    g_autofree char *literal = template_escape(name ?: "worker");
    read_role(loader, tree_of_text(loader->arena, literal, (struct place){0}), &role);
    if (role && !expansion_allows(reading->expansion, role))
        object(reading,
               role_leads(role) ? "no task at this depth may take the role '%s'"
                                : "the role '%s' is wider than the plan allows",
               role->name);
    if (!role || !ceiling)
        return role;
    struct role *held = arena_copy(loader->arena, role, sizeof *role);
    held->tools &= ceiling->tools;
    held->max_tool_calls = tighter(role->max_tool_calls, ceiling->max_tool_calls);
    held->max_tokens = tighter(role->max_tokens, ceiling->max_tokens);
    held->max_repeats = tighter(role->max_repeats, ceiling->max_repeats);
    held->writes = ceiling->writes.items ? ceiling->writes : role->writes;
    return held;
}

/* One text, or a list of them. NULL if the key is absent. */
static GPtrArray *texts_of(const struct reading *reading, const char *key) {
    const json_t *value = json_object_get(reading->entry, key);
    if (!value || json_is_null(value))
        return NULL;
    GPtrArray *texts = g_ptr_array_new();
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        const char *text = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        if (text)
            g_ptr_array_add(texts, (void *)text);
        else
            object(reading, "`%s` must be a list of strings", key);
    }
    return texts;
}

static void add_glob(const struct reading *reading, const char *pattern, bool excludes, GPtrArray *globs) {
    struct globs ceiling = reading->expansion->writes;
    g_autofree char *rooted = g_canonicalize_filename(pattern, "/"), *allowed = globs_describe(ceiling);
    g_autofree char *slashed = g_strconcat("/", pattern, "/", NULL);
    const char *glob = rooted[1] ? rooted + 1 : "**";
    /* Under a ceiling with the folder [id], that name can only mean itself. */
    g_autofree char *as_written = excludes || globs_cover(ceiling, glob) ? NULL : glob_as_written(glob);
    if (!*pattern || strchr("/!~", *pattern) || strstr(slashed, "/../") ||
        (as_written && !globs_cover(ceiling, as_written)))
        object(reading, "'%s' reaches beyond what tasks may write (%s)", pattern, allowed);
    g_ptr_array_add(globs, (void *)glob_item_text(reading->loader->arena,
                                                  (struct glob_item){as_written ?: glob, excludes, false}));
}

static struct globs read_task_writes(const struct reading *reading) {
    g_autoptr(GPtrArray) written = texts_of(reading, "writes");
    g_autoptr(GPtrArray) globs = g_ptr_array_sized_new(1);
    for (guint i = 0; written && i < written->len; i++) {
        const char *text = written->pdata[i];
        bool excludes = *text == *GLOB_EXCLUDES;
        g_autoptr(GPtrArray) patterns = glob_expand_braces(text + excludes);
        if (!patterns)
            object(reading, "its braces stand for more than %d globs", GLOB_ALTERNATIVE_LIMIT);
        for (guint j = 0; patterns && j < patterns->len; j++)
            add_glob(reading, patterns->pdata[j], excludes, globs);
    }
    return written ? globs_assemble(reading->loader->arena, globs, reading->expansion->writes)
                   : reading->expansion->writes;
}

static char *compose_prompt(const struct reading *reading) {
    const char *goal = json_text(reading->entry, "goal") ?: "";
    g_autoptr(GPtrArray) acceptance = texts_of(reading, "acceptance");
    g_autoptr(GString) prompt = g_string_new(goal);
    if (!goal[strspn(goal, " \t\r\n")])
        object(reading, "it has no `goal`");
    for (guint i = 0; acceptance && i < acceptance->len; i++)
        g_string_append_printf(prompt, "%s\n- %s",
                               i ? "" : "\n\nIt is accepted when:", (const char *)acceptance->pdata[i]);
    return template_escape(prompt->str);
}

static void check_keys(const struct reading *reading) {
    static const char *const known[] = {"id", "goal", "needs", "writes", "acceptance", "role", "agent", NULL};
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)reading->entry, key, value) {
        if (text_index(known, key) < 0)
            object(reading, "a task cannot have `%s`; it has id, goal, needs, writes, acceptance and role",
                   key);
        else if (text_index(known + 5, key) >= 0 && !json_is_string(value) && !json_is_null(value))
            object(reading, "`%s` must be a string", key);
    }
}

/* Its own choice if the plan leaves one; else the planner's agent, unless the fleet routes its role. */
static const char *choose_agent(const struct reading *reading, const struct role *role) {
    const struct fleet *fleet = &reading->loader->plan->fleet;
    const char *name = json_text(reading->entry, "agent");
    const struct agent *agent = fleet_agent(fleet, name);
    if (name && !(reading->expansion->chooses_agents && agent && agent->declared))
        object(reading, "it cannot choose the agent '%s'", name);
    if (name || !reading->expansion->chooses_agents)
        return agent ? agent->name : NULL;
    const struct route *route = route_of_role(fleet, role);
    const struct node *planner = reading->planner;
    bool is_named = planner->n_assignments == 1 || (planner->n_assignments && planner->assignments[1].spare);
    return is_named && !(route && route->agent) ? planner->assignments[0].agent->name : NULL;
}

static void read_needs(const struct reading *reading, GHashTable *indices, struct task *task) {
    g_autoptr(GPtrArray) names = texts_of(reading, "needs");
    task->needs = ARENA_NEW(reading->loader->arena, int, names ? names->len : 0);
    for (guint i = 0; names && i < names->len; i++) {
        int index = GPOINTER_TO_INT(g_hash_table_lookup(indices, names->pdata[i]));
        if (index)
            task->needs[task->n_needs++] = index;
        else
            object(reading, "it needs '%s', which is none of the tasks", (const char *)names->pdata[i]);
    }
}

/* Returns its keys as a node. */
static json_t *read_task(const struct reading *reading, GHashTable *indices, struct task *task) {
    check_keys(reading);
    *task = (struct task){
        .planner = reading->planner, .role = read_task_role(reading), .writes = read_task_writes(reading)};
    read_needs(reading, indices, task);
    task->leads = role_leads(task->role);
    task->works = task->role && task->role->tools & TOOL_EDIT && !task->leads;
    const char *agent = choose_agent(reading, task->role);
    g_autofree char *prompt = compose_prompt(reading), *literal = agent ? template_escape(agent) : NULL;
    json_t *keys = json_pack("{ss ss*}", "prompt", prompt, "agent", literal);
    /* The checks of the work are not for one that only reads. */
    if (!task->works)
        json_object_update_new(keys, json_pack("{s[] s[] ss}", "verify", "outputs", "baseline", "none"));
    return keys;
}

static bool is_sound_id(const char *id) {
    size_t length = id ? strspn(id, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-.") : 0;
    return length && length <= MAX_TASK_ID_SIZE && !id[length];
}

/* From each id to the index that its node will have, which is never 0: the planner comes before it. */
static GHashTable *index_tasks(struct loader *loader, const struct part *part, const json_t *list) {
    GHashTable *indices = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *id = json_text(json_array_get(list, i), "id");
        if (!is_sound_id(id))
            diagnose(
                loader->diagnostics, (struct place){0},
                "task %zu: its `id` must be a string of 1 to %d letters, digits, dots, dashes or underscores",
                i + 1, MAX_TASK_ID_SIZE);
        else if (!g_hash_table_insert(indices, (void *)id,
                                      GINT_TO_POINTER(layout_size(loader->plan) + (int)i)) ||
                 layout_find(loader->plan, &part->unit, id))
            diagnose(loader->diagnostics, (struct place){0}, "task '%s': its `id` is taken", id);
    }
    return indices;
}

void declare_tasks(struct loader *loader, const struct node *planner, const struct part *part,
                   const json_t *list) {
    g_autoptr(GHashTable) indices = index_tasks(loader, part, list);
    bool any_works = false, has_ids = !diagnostics_any(loader->diagnostics);
    for (size_t i = 0; has_ids && i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        struct reading reading = {loader, planner, planner->expansion, entry,
                                  arena_string(loader->arena, json_text(entry, "id"))};
        struct task *task = ARENA_NEW(loader->arena, struct task, 1);
        g_autoptr(json_t) keys = read_task(&reading, indices, task);
        struct group *group = declare_name(
            loader, part, tree_of_text(loader->arena, reading.id, (struct place){0}), reading.id);
        group->map = tree_of_json(loader->arena, keys, (struct place){0});
        group->axes = planner->group->axes;
        group->n_axes = planner->group->n_axes;
        group->sources = planner->kind == NODE_MATRIX ? planner->group->sources : NULL;
        group->task = task;
        g_ptr_array_add(loader->plan->layout->groups, group);
        any_works |= task->works || task->leads;
    }
    if (!any_works && planner->expansion->verify.count && !diagnostics_any(loader->diagnostics))
        diagnose(loader->diagnostics, (struct place){0},
                 "no task has a role that may edit, so the plan's checks would never run");
}
