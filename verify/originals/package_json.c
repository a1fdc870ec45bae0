#include "verify/originals/graft.h"

#include "spec/text/regex.h"

#include <string.h>

static const char *const runner_keys[] = {"jest",   "mocha", "ava",     "c8",         "nyc",
                                          "vitest", "tap",   "jasmine", "jest-junit", "playwright"};
static const char test_script[] = "\\A(?:pre|post)?test|[:_-]tests?\\z";
static const char runs_tests[] = "(?<![\\w./-])(?:jest|vitest|_?mocha|ava|tape?|jasmine|karma|uvu|--test|"
                                 "(?:npm|yarn|pnpm|bun|playwright)(?: run)? test)(?![\\w./-])";
static const char runs_scripts[] = "\\b(?:npm|yarn|pnpm|bun|run-[sp]|npm-run-all|concurrently|--run)\\b";

static json_t *read_package(const char *text) {
    return *text ? json_loads(text, JSON_ALLOW_NUL, NULL) : json_object();
}

static void add_script(GPtrArray *names, GHashTable *seen, const char *prefix, const char *name) {
    char *full = g_strconcat(prefix, name, NULL);
    if (g_hash_table_contains(seen, full)) {
        g_free(full);
        return;
    }
    g_hash_table_add(seen, full);
    g_ptr_array_add(names, full);
}

/* The scripts that test, those that they called, and the hooks that npm runs around each. */
static GPtrArray *test_scripts(json_t *before, json_t *after) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const char *name;
    json_t *command;
    json_object_foreach(before, name, command) {
        if (regex_constant_matches(test_script, name) ||
            regex_constant_matches(runs_tests, json_string_value(command) ?: ""))
            add_script(names, seen, "", name);
    }
    json_object_foreach(after, name, command) {
        if (regex_constant_matches(test_script, name))
            add_script(names, seen, "", name);
    }
    for (guint i = 0; i < names->len; i++) {
        const char *line = json_string_value(json_object_get(before, names->pdata[i]));
        if (!line)
            continue;
        add_script(names, seen, "pre", names->pdata[i]);
        add_script(names, seen, "post", names->pdata[i]);
        g_auto(GStrv) words = g_strsplit_set(line, " \t;&|()'\"", -1);
        for (char **word = regex_constant_matches(runs_scripts, line) ? words : NULL; word && *word; word++) {
            const char *called = *word + (g_str_has_prefix(*word, "npm:") ? strlen("npm:") : 0);
            if (json_object_get(before, called))
                add_script(names, seen, "", called);
        }
    }
    return names;
}

enum restoration restore_package_json(const char *before, const char *after, GString *out) {
    json_auto_t *old = read_package(before), *new = read_package(after);
    if (!json_is_object(old) || !json_is_object(new))
        return RESTORATION_UNPARSED;
    bool changed = false;
    for (size_t i = 0; i < G_N_ELEMENTS(runner_keys); i++)
        changed |= graft_key(old, new, runner_keys[i]);
    if (!json_is_object(json_object_get(new, "scripts")))
        json_object_set_new(new, "scripts", json_object());
    json_t *old_scripts = json_object_get(old, "scripts"), *new_scripts = json_object_get(new, "scripts");
    g_autoptr(GPtrArray) names = test_scripts(old_scripts, new_scripts);
    for (guint i = 0; i < names->len; i++)
        changed |= graft_key(old_scripts, new_scripts, names->pdata[i]);
    if (!changed)
        return RESTORATION_NEEDLESS;
    g_autofree char *text = json_dumps(new, JSON_INDENT(2));
    g_string_append_printf(out, "%s\n", text);
    return RESTORATION_DONE;
}
