#include "runner/job/checks/verbosity.h"

#include "spec/text/path.h"

#include <string.h>
#include <unistd.h>

/* What `go env -w` has stored, which the variable would hide. */
static char *stored_go_flags(const struct invocation *invocation) {
    const char *settings = invocation_get(invocation, "XDG_CONFIG_HOME");
    g_autofree char *usual = g_build_filename(settings ?: invocation_get(invocation, "HOME") ?: "/",
                                              settings ? "" : ".config", "go/env", NULL),
                    *text = NULL;
    g_file_get_contents(invocation_get(invocation, "GOENV") ?: usual, &text, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
    return g_strdup(g_environ_getenv(lines, "GOFLAGS") ?: "");
}

static bool may_run_go(const struct invocation *invocation) {
    static const char *const marks[] = {"go.mod", "go.work", NULL};
    g_autofree char *folder = path_nearest(invocation->dir, marks);
    for (const char *const *mark = marks; *mark; mark++) {
        g_autofree char *path = g_build_filename(folder, *mark, NULL);
        if (access(path, F_OK) == 0)
            return true;
    }
    for (guint i = 0; i < invocation->argv->len; i++)
        if (strstr(invocation->argv->pdata[i] ?: "", "go test") ||
            !g_strcmp0(invocation->argv->pdata[i], "go"))
            return true;
    return false;
}

static void add_option(struct invocation *invocation, const char *name, const char *others,
                       const char *option) {
    g_autofree char *value = g_strconcat(option, " ", others, NULL);
    invocation_set(invocation, name, g_strchomp(value));
}

void verbosity_ask(struct invocation *invocation, bool with_names) {
    /* go test says "ok" of a package just the same if its tests were skipped, or never began. */
    if (may_run_go(invocation)) {
        const char *flags = invocation_get(invocation, "GOFLAGS");
        g_autofree char *stored = flags && *flags ? NULL : stored_go_flags(invocation);
        add_option(invocation, "GOFLAGS", stored ?: flags, "-test.v");
    }
    if (with_names)
        add_option(invocation, "PYTEST_ADDOPTS", invocation_get(invocation, "PYTEST_ADDOPTS"), "-rpsfE");
}

GString *verbosity_undo(struct subject output) {
    enum { MAX_SIZE = 16 << 20 };
    return output.size <= MAX_SIZE ? regex_remove_all(regex_constant("^PASSED \\S+::.*\\n"), output) : NULL;
}

char **verbosity_find_skippers(struct subject output) {
    GPtrArray *files = g_ptr_array_new_null_terminated(1, NULL, true);
    for (size_t at; output.size && regex_search(regex_constant("^SKIPPED \\[\\d+\\] \\K[^:\\n]+:"), output,
                                                &at) == REGEX_MATCH;) {
        const char *start = output.bytes + at, *end = memchr(start, ':', output.size - at);
        g_ptr_array_add(files, g_strndup(start, (size_t)(end - start)));
        output = (struct subject){end, output.size - (size_t)(end - output.bytes), false};
    }
    return (char **)g_ptr_array_free(files, false);
}
