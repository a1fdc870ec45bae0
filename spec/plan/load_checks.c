#include "spec/plan/load_checks.h"

#include "spec/plan/load_command.h"
#include "spec/plan/load_source.h"
#include "spec/plan/load_writes.h"
#include "spec/plan/values.h"

#include <string.h>

static void read_run(struct loader *loader, const struct tree *value, void *field) {
    read_words(loader, value,
               "quote it to pass it as text, or move it into a script; a check never has `shell: true`",
               field);
}

static void read_exit(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 0, 255, field);
}

static void read_lasting(struct loader *loader, const struct tree *value, void *field) {
    bool is_lasting = true;
    read_flag(loader, value, &is_lasting);
    *(bool *)field = !is_lasting;
}

/* A review is read with its node, from which the reviewer takes much. */
static void keep_tree(G_GNUC_UNUSED struct loader *loader, const struct tree *value, void *field) {
    *(const struct tree **)field = value;
}

/* A matrix's cells, and nodes that name one file, share one compiled schema. */
void read_schema(struct loader *loader, const struct tree *value, void *field) {
    const char *path = value->kind == TREE_SCALAR ? text_of(loader, value) : NULL;
    g_autofree char *folder =
        loader->scope.node ? g_strdup(loader->scope.unit->dir) : g_path_get_dirname(value->at.source->path);
    const struct source *source = path ? load_source(loader, value->at, folder, path, NULL) : NULL;
    if (value->kind == TREE_SCALAR && !source)
        return;
    GHashTable *compiled = loader->plan->schemas;
    const void *origin = source ?: (const void *)value;
    if (!g_hash_table_contains(compiled, origin)) {
        const struct tree *tree = source ? tree_parse(loader->arena, source, loader->diagnostics) : value;
        g_autoptr(json_t) document = tree ? tree_to_json(tree, false) : NULL;
        g_autoptr(GError) error = NULL;
        struct schema *schema = document ? schema_compile(document, &error) : NULL;
        g_hash_table_insert(compiled, (void *)origin,
                            arena_adopt(loader->arena, schema, (GDestroyNotify)schema_free));
        if (error)
            complain(loader, value, "bad schema: %s", error->message);
    }
    *(const struct schema **)field = g_hash_table_lookup(compiled, origin);
}

#define FIELD(name) offsetof(struct check, name)
static const struct key keys[] = {
    {"run", read_run, FIELD(run), 0},
    {"exit", read_exit, FIELD(exit), 0},
    {"file", read_template, FIELD(file), 0},
    {"matches", read_regex, FIELD(matches), 0},
    {"not_matches", read_regex, FIELD(not_matches), 0},
    {"name", read_template, FIELD(name), 0},
    {"timeout", read_duration, FIELD(timeout), 0},
    {"schema", read_schema, FIELD(schema), 0},
    {"changed", read_globs, FIELD(globs), 0},
    {"unchanged", read_globs, FIELD(globs), 0},
    {"review", keep_tree, FIELD(review), 0},
    {"approval", read_template, FIELD(approval), 0},
    {"results", read_template, FIELD(results), 0},
    {"lasting", read_lasting, FIELD(is_transient), 0},
};
static const struct form form = FORM("a check", keys);

static char *describe(const struct check *check) {
    GString *name = g_string_new(check->review ? "review" : check->approval ? "approval" : NULL);
    g_autofree char *globs = globs_describe(check->globs);
    if (check->globs.items)
        g_string_printf(name, "%s %s", check->kind == CHECK_CHANGED ? "changed" : "unchanged", globs);
    else if (check->kind == CHECK_FILE)
        g_string_printf(name, "file %s", check->file);
    else if (check->kind == CHECK_OUTPUT && !check->matches && !check->not_matches)
        g_string_assign(name, "schema");
    else if (check->kind == CHECK_OUTPUT)
        g_string_printf(name, "%s %s", check->matches ? "matches" : "not_matches",
                        check->matches ?: check->not_matches);
    for (int i = 0; i < check->run.words.count; i++) {
        const char *word = check->run.words.items[i];
        g_autofree char *quoted =
            strpbrk(word, " ;&|<>*") && !strstr(word, TEMPLATE_OPEN) ? g_shell_quote(word) : NULL;
        g_string_append_printf(name, "%s%s", i ? " " : "", quoted ?: word);
    }
    return g_string_free(name, false);
}

/* Gives the check its kind, and refuses keys that would be passed over in a check of that kind. */
static void classify(struct loader *loader, const struct tree *map, struct check *check) {
    static const char *const kinds[] = {[CHECK_RUN] = "run",         [CHECK_FILE] = "file",
                                        [CHECK_CHANGED] = "changed", [CHECK_UNCHANGED] = "unchanged",
                                        [CHECK_REVIEW] = "review",   [CHECK_APPROVAL] = "approval"};
    const char *found = NULL;
    check->kind = CHECK_OUTPUT;
    for (enum check_kind kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
        if (!kinds[kind] || !tree_get(map, kinds[kind]))
            continue;
        if (found)
            complain(loader, map,
                     "a check has both `%s` and `%s`" HINT "make them two checks, each after its own dash",
                     found, kinds[kind]);
        found = kinds[kind];
        check->kind = kind;
    }
    bool has_pattern = check->matches || check->not_matches || tree_get(map, "schema");
    const char *of_run = tree_get(map, "exit") ? "exit" : "results";
    if (check->kind != CHECK_RUN && tree_get(map, of_run))
        complain(loader, tree_get(map, of_run),
                 "`%s` belongs to a `run` check" HINT "add `run`, or remove `%s`", of_run, of_run);
    else if (!check_looks_at_files(check) && tree_get(map, "lasting"))
        complain(loader, tree_get(map, "lasting"),
                 "`lasting` belongs to a `run` or `file` check" HINT "remove it; no other is run again");
    else if ((check->globs.items || check->review || check->approval) && has_pattern)
        complain(loader, map, "`%s` takes no pattern" HINT "make them two checks, each after its own dash",
                 found);
    else if ((check->globs.items && !check->globs.count) ||
             (!found && !has_pattern && !diagnostics_any(loader->diagnostics)))
        complain(loader, map,
                 "this check tests nothing" HINT
                 "give it run, file, matches, not_matches, schema, changed, unchanged, review or approval");
}

static void read_check(struct loader *loader, const struct tree *value, struct check *check) {
    if (value->kind == TREE_SCALAR) {
        complain(loader, value, "a check must be a map" HINT "write `- run: %s`", value->text);
        return;
    }
    if (tree_get(value, "shell")) {
        complain(loader, tree_get(value, "shell"),
                 "a check never runs through a shell" HINT "move the commands into a script, and run that");
        return;
    }
    check->timeout = DEFAULT_TIMEOUT;
    if (!form_read(loader, &form, value, check))
        return;
    classify(loader, value, check);
    if (!check->name && !diagnostics_any(loader->diagnostics))
        check->name = arena_take(loader->arena, describe(check));
}

void read_checks(struct loader *loader, const struct tree *value, void *field) {
    struct checks *checks = field;
    if (tree_is_null(value))
        complain(loader, value, "`verify` lists no checks" HINT "add one, or write `verify: []` for none");
    checks->count = (int)list_size(value);
    checks->items = ARENA_NEW(loader->arena, struct check, list_size(value));
    for (unsigned i = 0; i < list_size(value); i++)
        read_check(loader, list_item(value, i), &checks->items[i]);
}

void add_check(struct loader *loader, struct checks *checks, struct check check) {
    struct check *items = ARENA_NEW(loader->arena, struct check, (size_t)checks->count + 1);
    for (int i = 0; i < checks->count; i++)
        items[i] = checks->items[i];
    items[checks->count] = check;
    *checks = (struct checks){items, checks->count + 1};
}

void add_role_checks(struct loader *loader, struct node *node) {
    bool reviews = node->role->reviews;
    for (const struct role *role = node->role; role; role = role->base)
        if (role->output && !(role->base && role->base->output == role->output))
            add_check(loader, &node->verify,
                      (struct check){.kind = CHECK_OUTPUT,
                                     .name = "the role's output",
                                     .schema = role->output,
                                     .of_role = true});
    if (reviews)
        add_check(loader, &node->verify, (struct check){.kind = CHECK_VERDICT, .name = "verdict"});
}
