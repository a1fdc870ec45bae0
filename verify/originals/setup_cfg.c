#include "spec/text/regex.h"
#include "verify/originals/outline.h"

#include <string.h>

/* Less comments, blank lines, the depth of each indent and the spaces around a key's sign. */
static char *meaning_of(const struct piece *section) {
    static const char filler[] =
        "^[ \\t]*+(?:[#;].*)?\\n|(?<![ \\t])[ \\t]++$|(?<=^[ \\t])[ \\t]+|^[\\w-]++\\K[ \\t]+(?=[=:])";
    g_autofree char *text = g_strdup_printf("%.*s\n", (int)(section->end - section->start), section->start);
    g_autoptr(GString) lines =
        regex_remove_all(regex_constant(filler), (struct subject){text, strlen(text), false});
    return g_string_free(regex_remove_all(regex_constant("^[\\w-]++[=:]\\K[ \\t]+"), subject_of(lines)),
                         false);
}

static bool scan_sections(struct piece *root, G_GNUC_UNUSED void *data) {
    static const char for_tests[] = "\\A\\[(?:tool:pytest|pytest|nosetests|(?:coverage|tox):.*|testenv.*)\\z";
    for (const char *at = root->start, *end; *at; at = end) {
        end = strstr(at, "\n[");
        end = end ? end + 1 : root->end;
        struct piece *section = piece_add(root, PIECE_OTHER, g_strndup(at, strcspn(at, "]\n")), at, end);
        if (regex_constant_matches(for_tests, section->key)) {
            section->kind = PIECE_TEST;
            section->meaning = meaning_of(section);
            /* The last line end stays in place, as the last section may have none. */
            section->body_end = section->end -= end[-1] == '\n';
        }
    }
    return true;
}

enum restoration restore_setup_cfg(const char *before, const char *after, GString *out) {
    static const struct outline_syntax ini = {scan_sections, NULL, false};
    return outline_restore(&ini, NULL, before, after, out);
}
