#include "runner/tree/traits.h"

#include "runner/store/files.h"
#include "runner/tree/lines.h"
#include "spec/plan/test_paths.h"
#include "spec/text/text.h"
#include "verify/originals/originals.h"

#include <string.h>
#include <sys/stat.h>

/* By its words alone: after a name, which may itself be a link, ".." could lead anywhere. */
static bool link_leaves_project(const char *path, struct subject target) {
    int depth = 0;
    for (const char *p = path; *p; p++)
        depth += *p == '/';
    g_autofree char *text = g_strndup(target.bytes, target.size);
    g_auto(GStrv) names = g_strsplit(text, "/", -1);
    for (char **name = names; *name; name++) {
        if (g_str_equal(*name, "..") && --depth < 0)
            return true;
        if (**name && !g_str_equal(*name, ".") && !g_str_equal(*name, ".."))
            depth = 0;
    }
    return *text == '/';
}

/* A new script runs only if it is called, or is a hook of another. */
static bool scripts_differ(struct subject before, struct subject after) {
    g_autoptr(json_t) old = json_loadb(before.bytes, before.size, 0, NULL);
    g_autoptr(json_t) new = json_loadb(after.bytes, after.size, 0, NULL);
    json_t *old_scripts = json_object_get(old, "scripts"), *new_scripts = json_object_get(new, "scripts"),
           *script;
    const char *name;
    json_object_foreach(old_scripts, name, script) {
        if (!json_equal(script, json_object_get(new_scripts, name)))
            return true;
    }
    json_object_foreach(new_scripts, name, script) {
        const char *hooked = name + (g_str_has_prefix(name, "pre")    ? 3
                                     : g_str_has_prefix(name, "post") ? 4
                                                                      : 0);
        if (!json_object_get(old_scripts, name) &&
            (json_object_get(old_scripts, hooked) ||
             text_index((const char *[]){"test", "install", NULL}, hooked) >= 0 ||
             g_str_equal(name, "prepare")))
            return true;
    }
    return !new;
}

static bool alters_tests(const char *path, GBytes *before, GBytes *after) {
    static const char assertion[] =
        "^(?!\\s*(?:import|from|use|#include|#|//)\\s)"
        ".*?(?i:assert|expect|should|raises|throws|\\bt\\.(?:error|fatal|is|equal))";
    enum test_role role = test_role_of(path);
    if (role)
        return role == TEST_ROLE_SETTINGS || (before && lines_lose_match(before, after, assertion));
    /* In source and prose, to add a test changes the tests too. */
    if (!originals_may_share(path) || regex_constant_matches("\\.(?:py|rs|md|rst|txt)\\z", path))
        return false;
    struct original original = original_of(path, before, after);
    g_bytes_unref(original.content);
    return original.kind != ORIGINAL_UNTOUCHED;
}

unsigned traits_of(const struct edit *edit, GBytes *old, GBytes *new, const struct mask *mask) {
    struct subject before = files_subject(old), after = files_subject(new);
    unsigned traits = alters_tests(edit->path, old, new) ? EDIT_ALTERS_TESTS : 0;
    if (mask_adds(mask, before, after) ||
        (!edit->before.mode && mask_finds(mask, (struct subject){edit->path, strlen(edit->path), false})))
        traits |= EDIT_ADDS_SECRET;
    if (S_ISLNK(edit->after.mode) && link_leaves_project(edit->path, after))
        traits |= EDIT_LEAVES_PROJECT;
    if (g_str_has_suffix(edit->path, "package.json") && scripts_differ(before, after))
        traits |= EDIT_CHANGES_SCRIPTS;
    return traits;
}
