/* The rules and variables that are named for tests. */
#include "spec/plan/test_paths.h"
#include "spec/text/regex.h"
#include "verify/originals/outline.h"

#include <string.h>

static const char for_tests[] =
    "\\A(?:(?:[\\w-]*[-_])?tests?(?:[-_][\\w-]*)?|check|unittests?|\\.IGNORE) *:|\\A(?:SHELL *:?= "
    "*\\S*(?:true|echo|:)|MAKEFLAGS *[:+]?= *(?:-?[int]|--ignore-errors|--dry-run)) *\\z|"
    "\\A(?:(?:export|override) +)?(?:\\w*_)?(?:PY|GO|C)?TEST(?:S|FLAGS|ARGS)?(?:_\\w*)? *[:?+!]*=";

static const char *line_end(const char *at) {
    while (*at && *at != '\n')
        at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

/* What a test program is built from, other than tests: a fix may well add to that. */
static bool is_input(const char *word) {
    return regex_constant_matches("\\A(?:-[lIL][\\w./+-]+|-pthread|[\\w./-]+\\.(?:[choa]|cc|[ch]pp|cxx))\\z",
                                  word) &&
           (*word == '-' || (!path_is_test(word) && !strstr(word, "test")));
}

/* Its words, each after a space: either the inputs, or all the others. */
static char *words_of(const struct piece *piece, bool inputs) {
    g_autofree char *text = g_strndup(piece->start, (size_t)(piece->end - piece->start));
    g_auto(GStrv) lines = g_strsplit_set(text, "\n", -1);
    GString *out = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit_set(**line == '#' ? "" : *line, " \t", -1);
        size_t length = out->len;
        for (char **word = words; *word; word++)
            if (**word && !g_str_equal(*word, "\\") && is_input(*word) == inputs)
                g_string_append_printf(out, " %s", *word);
        if (!inputs && out->len > length && !g_str_has_suffix(*line, "\\"))
            g_string_append_c(out, '\n');
    }
    return g_string_free(out, false);
}

static bool scan_rules(struct piece *root, G_GNUC_UNUSED void *data) {
    struct piece *rule = NULL, *last = NULL;
    bool in_define = false;
    for (const char *at = root->start, *end; *at; at = end + (*end != '\0')) {
        end = line_end(at);
        g_autofree char *line = g_strndup(at, (size_t)(end - at));
        if (*at == '#' || !line[strspn(line, " \t")])
            continue;
        if (in_define || (*at == '\t' && last && last == rule)) {
            in_define &= !g_str_has_prefix(line, "endef");
            last->body_end = last->end = end;
        } else if (*at == '\t' && rule) { /* a recipe goes on after a conditional */
            last = rule = piece_add(root, rule->kind, g_strdup("\t"), at, end);
        } else {
            size_t name = strcspn(line, ":=");
            enum piece_kind kind = regex_constant_matches(for_tests, line) ? PIECE_TEST : PIECE_OTHER;
            last = piece_add(root, kind, g_strchomp(g_strndup(line, name)), at, end);
            in_define = g_str_has_prefix(line, "define ");
            if (!regex_constant_matches("\\A *(?:ifn?eq|ifn?def|else|endif)\\b", line))
                rule = line[name] == ':' ? last : NULL;
        }
    }
    for (guint i = 0; i < root->children->len; i++) {
        struct piece *piece = root->children->pdata[i];
        piece->meaning = piece->kind == PIECE_TEST ? words_of(piece, false) : NULL;
    }
    return true;
}

/* The old rule would not build without an input that the new one has gained. */
static bool gained_no_input(struct piece *old, const struct piece *new, G_GNUC_UNUSED void *data) {
    g_autofree char *old_inputs = words_of(old, true), *new_inputs = new ? words_of(new, true) : NULL;
    g_auto(GStrv) had = g_strsplit_set(old_inputs, " ", -1), has = g_strsplit_set(new_inputs ?: "", " ", -1);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **input = had; *input; input++)
        g_hash_table_add(known, *input);
    for (char **input = has; *had && *input; input++)
        if (!g_hash_table_contains(known, *input))
            return false;
    return true;
}

enum restoration restore_makefile(const char *before, const char *after, GString *out) {
    static const struct outline_syntax make = {scan_rules, gained_no_input, false};
    return outline_restore(&make, NULL, before, after, out);
}
