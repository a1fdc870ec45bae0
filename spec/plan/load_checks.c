/* Reads a node's `verify` list. */
#include "spec/plan/loader.h"

static void read_run(struct loader *loader, const struct tree *value, void *field) {
    read_words(loader, value,
               "quote it to pass it as text, or move it into a script; a check never has `shell: true`",
               field);
}

static void read_exit(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 0, 255, field);
}

static void refuse_shell(struct loader *loader, const struct tree *value, G_GNUC_UNUSED void *field) {
    complain(loader, value,
             "a check never runs through a shell" HINT "move the commands into a script, and run that");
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
    {"shell", refuse_shell, 0, 0},
    {.name = "schema"},
    {.name = "changed"},
    {.name = "unchanged"},
    {.name = "review"},
};
static const struct form form = FORM("a check", keys);

static char *describe(const struct check *check) {
    GString *name = g_string_new(NULL);
    if (check->kind == CHECK_FILE)
        g_string_printf(name, "file %s", check->file);
    else if (check->kind == CHECK_OUTPUT)
        g_string_printf(name, "%s %s", check->matches ? "matches" : "not_matches",
                        check->matches ?: check->not_matches);
    for (int i = 0; i < check->run.words.count; i++)
        g_string_append_printf(name, "%s%s", i ? " " : "", check->run.words.items[i]);
    return g_string_free(name, false);
}

static void read_check(struct loader *loader, const struct tree *value, struct check *check) {
    if (value->kind == TREE_SCALAR) {
        complain(loader, value, "a check must be a map" HINT "write `- run: %s`", value->text);
        return;
    }
    check->timeout = DEFAULT_TIMEOUT;
    if (!form_read(loader, &form, value, check))
        return;
    bool runs = tree_get(value, "run"), reads = tree_get(value, "file");
    if (runs && reads)
        complain(loader, value,
                 "a check has both `run` and `file`" HINT "make them two checks, each after its own dash");
    else if (!runs && tree_get(value, "exit"))
        complain(loader, tree_get(value, "exit"),
                 "`exit` belongs to a `run` check" HINT "add `run`, or remove `exit`");
    else if (value->count == (unsigned)!!tree_get(value, "name") + !!tree_get(value, "timeout") ||
             (!runs && !reads && !check->matches && !check->not_matches &&
              !diagnostics_any(loader->diagnostics)))
        complain(loader, value, "this check tests nothing" HINT "give it run, file, matches or not_matches");
    check->kind = reads ? CHECK_FILE : CHECK_OUTPUT;
    if (runs)
        check->kind = CHECK_RUN;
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
