/* TOML as a tree whose scalars, and keys that need quotes, stay as they were written. */
#include "verify/originals/graft.h"

#include <string.h>

static const char bare[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";

static void skip_blanks(const char **at) {
    while (*(*at += strspn(*at, " \t\r\n")) == '#')
        *at += strcspn(*at, "\n");
}

static bool take(const char **at, char mark) {
    skip_blanks(at);
    return **at == mark && ++*at;
}

/* In double quotes wherever that means the same, so that a change of quotes is none. */
static char *read_string(const char **at) {
    const char *start = *at, quote = *start;
    size_t width = start[1] == quote && start[2] == quote ? 3 : 1;
    const char *end = start + width;
    for (; strncmp(end, start, width) != 0 || (width == 3 && end[3] == quote); end++) {
        if (!*end || (width == 1 && *end == '\n'))
            return NULL;
        end += quote == '"' && *end == '\\' && end[1];
    }
    *at = end + width;
    char *text = g_strndup(start, (size_t)(*at - start));
    return width == 1 && !strpbrk(text, "\"\\") ? g_strdelimit(text, "'", '"') : text;
}

static char *read_name(const char **at) {
    skip_blanks(at);
    size_t size = strspn(*at, bare);
    if (size)
        return g_strndup((*at += size) - size, size);
    g_autofree char *quoted = **at == '"' || **at == '\'' ? read_string(at) : NULL;
    json_auto_t *decoded = quoted ? json_loads(quoted, JSON_DECODE_ANY, NULL) : NULL;
    const char *name = json_string_value(decoded);
    return g_strdup(name && *name && !name[strspn(name, bare)] ? name : quoted);
}

/* The table of this name, or the last in an array of them. */
static json_t *enter(json_t *table, const char *name) {
    if (!json_object_get(table, name))
        json_object_set_new_nocheck(table, name, json_object());
    json_t *inner = json_object_get(table, name);
    if (json_is_array(inner))
        inner = json_array_get(inner, json_array_size(inner) - 1);
    return json_is_object(inner) ? inner : NULL;
}

/* Returns the last name of a dotted key, and moves *table to where that belongs. */
static char *read_key(const char **at, json_t **table, int *depth) {
    for (;;) {
        g_autofree char *name = read_name(at);
        if (!name || !*table || ++*depth > NESTING_LIMIT)
            return NULL;
        if (!take(at, '.'))
            return g_steal_pointer(&name);
        *table = enter(*table, name);
    }
}

static json_t *read_value(const char **at, int depth);

static bool read_pair(const char **at, json_t *table, int depth) {
    g_autofree char *name = read_key(at, &table, &depth);
    return name && take(at, '=') && json_object_set_new_nocheck(table, name, read_value(at, depth)) == 0;
}

static json_t *read_value(const char **at, int depth) {
    bool is_array = take(at, '[');
    if (is_array || take(at, '{')) {
        json_auto_t *items = is_array ? json_array() : json_object();
        for (; !take(at, is_array ? ']' : '}'); take(at, ','))
            if (depth > NESTING_LIMIT ||
                (is_array ? json_array_append_new(items, read_value(at, depth + 1)) != 0
                          : !read_pair(at, items, depth)))
                return NULL;
        return json_incref(items);
    }
    size_t size = **at == '"' || **at == '\'' ? 0 : strcspn(*at, ",]}#\n");
    g_autofree char *text = size                          ? g_strchomp(g_strndup((*at += size) - size, size))
                            : **at == '"' || **at == '\'' ? read_string(at)
                                                          : NULL;
    return json_string_nocheck(text);
}

static json_t *read_header(const char **at, json_t *table) {
    bool is_array = take(at, '[');
    g_autofree char *name = read_key(at, &table, &(int){0});
    if (!name || !take(at, ']') || (is_array && !take(at, ']')))
        return NULL;
    if (is_array && !json_object_get(table, name))
        json_object_set_new_nocheck(table, name, json_array());
    if (is_array)
        json_array_append_new(json_object_get(table, name), json_object());
    return enter(table, name);
}

static json_t *read_toml(const char *at) {
    json_auto_t *root = json_object();
    for (json_t *table = root; table;) {
        if (take(&at, '['))
            table = read_header(&at, root);
        else if (!*at)
            return json_incref(root);
        else if (!read_pair(&at, table, 0))
            break;
    }
    return NULL;
}

static void write_value(json_t *value, GString *out) {
    if (json_is_string(value)) {
        g_string_append(out, json_string_value(value));
        return;
    }
    g_string_append_c(out, json_is_array(value) ? '[' : '{');
    for (size_t i = 0; i < json_array_size(value); i++)
        write_value(json_array_get(value, i), g_string_append(out, i ? ", " : ""));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        g_string_append_printf(out, "%s%s = ", at == json_object_iter(value) ? "" : ", ",
                               json_object_iter_key(at));
        write_value(json_object_iter_value(at), out);
    }
    g_string_append_c(out, json_is_array(value) ? ']' : '}');
}

static void write_pairs(json_t *table, bool with_tables, GString *out) {
    const char *name;
    json_t *value;
    json_object_foreach(table, name, value) {
        if (json_is_object(value) && !with_tables)
            continue;
        g_string_append_printf(out, "%s = ", name);
        write_value(value, out);
        g_string_append_c(out, '\n');
    }
}

/* Only the outermost tables get a header. */
static void write_toml(json_t *root, GString *out) {
    write_pairs(root, false, out);
    const char *name;
    json_t *value;
    json_object_foreach(root, name, value) {
        if (!json_is_object(value))
            continue;
        g_string_append_printf(out, "[%s]\n", name);
        write_pairs(value, true, out);
    }
}

static const struct tree_syntax toml = {read_toml, write_toml, NULL};

enum restoration restore_pyproject(const char *before, const char *after, GString *out) {
    static const char settings[] =
        "\\A/tool/(?:pytest[^/]*|coverage|tox|nox|hatch/envs/(?:hatch-)?test/scripts|"
        "(?:poe/tasks|pdm/scripts|taskipy/tasks|hatch/envs/[^/]+/scripts)/test[^/]*)\\z|"
        "/(?:entry-points|plugins)/pytest11\\z";
    return graft_settings(&toml, settings, before, after, out);
}

enum restoration restore_cargo_manifest(const char *before, const char *after, GString *out) {
    static const char settings[] =
        "\\A/(?:test|package/autotests|workspace/default-members|profile/test|"
        "profile/dev/(?:debug-assertions|overflow-checks)|(?:lib|bin|example)/(?:test|doctest|harness))\\z";
    return graft_settings(&toml, settings, before, after, out);
}

enum restoration restore_cargo_config(const char *before, const char *after, GString *out) {
    static const char settings[] = "\\A/(?:alias|target/[^/]+/runner|profile/test|env/RUST_TEST\\w+|"
                                   "build/(?:rustdoc|rustdocflags))\\z";
    return graft_settings(&toml, settings, before, after, out);
}
