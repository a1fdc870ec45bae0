#include "verify/originals/originals.h"

#include "spec/plan/test_paths.h"
#include "spec/text/memo.h"
#include "spec/text/regex.h"
#include "verify/originals/format.h"

#include <string.h>

#define NAMED(pattern) "(?:\\A|/)(?:" pattern ")\\z"

static const struct format {
    const char *name;
    restorer *restore;
    const char *part;
    const char *sign; /* no test part comes before the first match of this */
    bool is_source;   /* its test parts are tests, and not their settings */
} formats[] = {
    {NAMED("package\\.json"), restore_package_json, "the test scripts and settings",
     "\"(?:scripts|jest|mocha|ava|c8|nyc|vitest|tap|jasmine|playwright)", false},
    {NAMED("pyproject\\.toml"), restore_pyproject, "the test settings", "test|coverage|[tn]ox", false},
    {NAMED("Cargo\\.toml"), restore_cargo_manifest, "Cargo's test settings",
     "test|harness|default-members|profile", false},
    {NAMED("\\.cargo/config(?:\\.toml)?"), restore_cargo_config, "Cargo's test settings",
     "(?i)test|runner|alias|rustdoc", false},
    {NAMED("pom\\.xml"), restore_pom, "Maven's test settings", "(?i)test|surefire|failsafe|<properties|skip",
     false},
    {NAMED("setup\\.cfg"), restore_setup_cfg, "the test settings", "test|coverage|tox", false},
    {NAMED("[Mm]akefile|GNUmakefile|[^/]+\\.mk"), restore_makefile, "the rules for tests",
     "(?i)test|check|IGNORE|SHELL", false},
    {NAMED("CMakeLists\\.txt"), restore_cmake, "CMake's test settings", "(?i)test", false},
    {NAMED("build\\.gradle(?:\\.kts)?"), restore_gradle, "Gradle's test settings", "(?i)test", false},
    {NAMED("vite\\.config\\.[cm]?[jt]s"), restore_vite, "Vitest's settings", "\\btest\\b", false},
    {"\\.rs\\z", restore_rust, "the tests", "test|```|~~~", true},
    {"\\.py\\z", restore_python_examples, "the doctests", ">>>", true},
    {"\\.(?:rst|md|txt)\\z", restore_prose_examples, PART_EXAMPLES, ">>>", true},
};

static const void *match_formats(const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (regex_constant_matches(formats[i].name, path))
            return path_is_test(path) || strstr(path, "node_modules/") ? NULL : &formats[i];
    return NULL;
}

static const struct format *format_of(const char *path) {
    static struct memo known;
    return memo_get(&known, path, match_formats);
}

bool originals_may_share(const char *path) {
    return format_of(path) != NULL;
}

/* With its lines ended in LF, which means the same in every format. A NUL, which would hide the rest, becomes
 * a space. */
static char *text_of(GBytes *file) {
    size_t size = 0;
    const char *bytes = file ? g_bytes_get_data(file, &size) : NULL;
    GString *text = g_string_sized_new(size);
    for (size_t i = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < size; i++)
        if (bytes[i] != '\r' || i + 1 == size || bytes[i + 1] != '\n')
            g_string_append_c(text, bytes[i] ?: ' ');
    return g_string_free(text, false);
}

static const char *from_first_sign(const struct format *format, const char *text) {
    size_t start;
    struct subject subject = {text, strlen(text), false};
    return regex_search(regex_constant(format->sign), subject, &start) == REGEX_MATCH ? text + start : "";
}

struct original original_of(const char *path, GBytes *before, GBytes *after) {
    const struct format *format = format_of(path);
    struct original untouched = {.kind = ORIGINAL_UNTOUCHED};
    if (!format)
        return untouched;
    g_autofree char *old = text_of(before), *new = text_of(after);
    if (g_str_equal(old, new))
        return untouched;
    g_autoptr(GString) out = g_string_new(NULL);
    enum restoration outcome = format->restore(old, new, out);
    if (outcome == RESTORATION_NEEDLESS ||
        (outcome == RESTORATION_UNPARSED &&
         g_str_equal(from_first_sign(format, old), from_first_sign(format, new))))
        return untouched;
    struct original original = {outcome == RESTORATION_DONE ? ORIGINAL_RESTORED : ORIGINAL_LOST, NULL,
                                format->part};
    /* Source that is gone may have moved, and would then clash with itself. */
    if (!after)
        original = (struct original){format->is_source ? ORIGINAL_LOST : ORIGINAL_RESTORED,
                                     format->is_source ? NULL : g_bytes_ref(before), format->part};
    else if (outcome != RESTORATION_UNPARSED)
        original.content = g_string_free_to_bytes(g_steal_pointer(&out));
    return original;
}
