/* The tool that finds lines, or files, below a folder. */
#include "runner/agents/model/tools.h"

#include "runner/store/files.h"
#include "spec/text/text.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_LINE_SIZE = 300, BINARY_PROBE = 8 << 10 };

struct search {
    const struct regex *regex; /* NULL to list files */
    GPtrArray *globs;
    GString *output;
};

static bool is_full(const struct search *search) {
    return search->output->len >= TOOL_OUTPUT_LIMIT;
}

static bool is_wanted(const struct search *search, const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    for (guint i = 0; i < search->globs->len; i++)
        if (glob_matches(search->globs->pdata[i], path) || glob_matches(search->globs->pdata[i], name))
            return true;
    return false;
}

static void search_lines(const struct search *search, const char *path) {
    g_autoptr(GBytes) content = files_read(path);
    struct subject text = content ? files_subject(content) : (struct subject){0};
    if (!text.size || memchr(text.bytes, '\0', MIN(text.size, BINARY_PROBE)) ||
        regex_search(search->regex, text, NULL) == REGEX_NO_MATCH)
        return;
    for (size_t at = 0, number = 1; at < text.size && !is_full(search); number++) {
        const char *start = text.bytes + at, *end = memchr(start, '\n', text.size - at);
        struct subject line = {start, end ? (size_t)(end - start) : text.size - at, false};
        at += line.size + 1;
        if (regex_search(search->regex, line, NULL) != REGEX_MATCH)
            continue;
        g_autofree char *shown = text_excerpt(line.bytes, line.size, MAX_LINE_SIZE, 0);
        g_string_append_printf(search->output, "%s:%zu:%s\n", path, number, g_strdelimit(shown, "\n", ' '));
    }
}

static void search_file(const struct search *search, const char *path) {
    if (!is_wanted(search, path))
        return;
    if (search->regex)
        search_lines(search, path);
    else
        g_string_append_printf(search->output, "%s\n", path);
}

static int is_worth_searching(const struct dirent *entry) {
    static const char *const skipped[] = {".", "..", ".git", ".fleetrun", "node_modules", NULL};
    return text_index(skipped, entry->d_name) < 0;
}

/* In order, so that the same search gives the same result. Symlinks are left out, since they may loop. */
static void search_folder(const struct search *search, const char *folder) {
    g_autofree struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_worth_searching, alphasort);
    for (int i = 0; i < count; i++) {
        g_autofree struct dirent *entry = entries[i];
        g_autofree char *path = g_build_filename(g_str_equal(folder, ".") ? "" : folder, entry->d_name, NULL);
        struct stat status;
        if (is_full(search) || lstat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            search_folder(search, path);
        else if (S_ISREG(status.st_mode))
            search_file(search, path);
    }
}

/* Models often pass "" for what they mean to leave out. */
static const char *given(const json_t *input, const char *key) {
    const char *text = json_text(input, key);
    return text && *text ? text : NULL;
}

static bool run_search(const json_t *input, GString *output, GError **error) {
    const char *pattern = given(input, "pattern"), *path = given(input, "path") ?: ".";
    g_autoptr(Regex) regex = pattern ? regex_new(pattern, error) : NULL;
    if (pattern && !regex)
        return false;
    g_autoptr(GPtrArray) globs = glob_expand_braces(given(input, "glob") ?: "*");
    if (!globs)
        return fail(error, "`glob` has too many alternatives");
    struct search search = {regex, globs, output};
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        search_folder(&search, path);
    else if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        search_file(&search, path);
    else
        return fail(error, "there is no file or folder %s", path);
    if (is_full(&search))
        g_string_append(output, "[there may be more: narrow the search]");
    return true;
}

const struct model_tool search_tool = {
    .name = "search",
    .kind = "search",
    .description = "Find the lines that match a pattern, as path:line:text. With no pattern, list files.",
    .parameters = {{"pattern", "string", "A Perl-compatible regular expression.", false},
                   {"path", "string", "The file or folder to search; by default the working folder.", false},
                   {"glob", "string", "Only files whose name or path matches this, such as *.c.", false}},
    .run = run_search,
};
