/* The tools that read, change and create one file. */
#include "runner/agents/model/tools.h"

#include "runner/store/files.h"
#include "spec/text/text.h"

#include <string.h>

/* Opening a pipe or a device could block for ever. */
static bool is_file_or_missing(const char *path, GError **error) {
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_test(path, G_FILE_TEST_EXISTS) ||
           fail(error, "%s is not a regular file", path);
}

static char *read_text(const char *path, GError **error) {
    g_autoptr(GBytes) content = is_file_or_missing(path, error) ? text_read_file(path, error) : NULL;
    if (!content)
        return NULL;
    struct subject text = files_subject(content);
    if (!memchr(text.bytes, '\0', text.size))
        return g_strndup(text.bytes, text.size);
    fail(error, "%s is not text", path);
    return NULL;
}

static size_t line_size(const char *line) {
    const char *end = strchrnul(line, '\n');
    return (size_t)(end - line) + (*end == '\n');
}

static bool run_read(const json_t *input, GString *output, GError **error) {
    g_autofree char *text = read_text(json_text(input, "path"), error);
    if (!text)
        return false;
    gint64 first = MAX(json_count(input, "offset"), 1), limit = json_count(input, "limit"), number = 1;
    const char *line = text;
    for (; *line && number < first; number++)
        line += line_size(line);
    for (; *line && (limit <= 0 || number - first < limit); number++) {
        size_t size = line_size(line);
        if (output->len && output->len + size > TOOL_OUTPUT_LIMIT)
            break;
        g_autofree char *shown = text_excerpt(line, size, TOOL_OUTPUT_LIMIT - 1, 1);
        g_string_append(output, shown);
        line += size;
    }
    if (*line)
        g_string_append_printf(output, "[there is more: read on with offset %ld]", number);
    return true;
}

static bool run_edit(const json_t *input, GString *output, GError **error) {
    const char *path = json_text(input, "path"), *old = json_text(input, "old_text");
    g_autofree char *text = read_text(path, error);
    if (!text)
        return false;
    const char *found = *old ? strstr(text, old) : NULL;
    if (!found)
        return fail(error, "`old_text` is not in %s; read the file, and copy the text exactly", path);
    if (!json_flag(input, "replace_all") && strstr(found + 1, old))
        return fail(error, "`old_text` is in %s more than once; give more of it, or set `replace_all`", path);
    g_auto(GStrv) parts = g_strsplit(text, old, -1);
    g_autofree char *changed = g_strjoinv(json_text(input, "new_text"), parts);
    if (!files_write(path, changed, strlen(changed), error))
        return false;
    g_string_append_printf(output, "Changed %s.", path);
    return true;
}

static bool run_create(const json_t *input, GString *output, GError **error) {
    const char *path = json_text(input, "path"), *content = json_text(input, "content");
    if (!is_file_or_missing(path, error) || !files_write(path, content, strlen(content), error))
        return false;
    g_string_append_printf(output, "Wrote %s.", path);
    return true;
}

const struct model_tool read_tool = {
    .name = "read",
    .kind = "read",
    .description = "Read a text file. A long one comes in parts.",
    .parameters = {{"path", "string", "The file, relative to the working folder.", true},
                   {"offset", "integer", "The first line to show, counted from 1.", false},
                   {"limit", "integer", "How many lines to show.", false}},
    .run = run_read,
};

const struct model_tool edit_tool = {
    .name = "edit",
    .kind = "edit",
    .description = "Replace a piece of text in a file.",
    .parameters = {{"path", "string", "The file, relative to the working folder.", true},
                   {"old_text", "string", "Exactly what is there now. It must occur once.", true},
                   {"new_text", "string", "What to put in its place.", true},
                   {"replace_all", "boolean", "Replace every occurrence.", false}},
    .run = run_edit,
};

const struct model_tool create_tool = {
    .name = "create",
    .kind = "edit",
    .description = "Create a file, with any folders that it needs, or overwrite one.",
    .parameters = {{"path", "string", "The file, relative to the working folder.", true},
                   {"content", "string", "All of its text.", true}},
    .run = run_create,
};
