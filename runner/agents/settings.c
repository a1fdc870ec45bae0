#include "runner/agents/settings.h"

#include "runner/store/files.h"

#include <string.h>

static const char *skip_blanks_and_comments(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\n");
        const char *end = g_str_has_prefix(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (end)
            at = end + 2;
        else if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n");
        else
            return at;
    }
}

static const char *skip_string(const char *at) {
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == '"');
}

static GString *to_strict_json(const char *text) {
    GString *strict = g_string_new(NULL);
    for (const char *at = skip_blanks_and_comments(text); *at;) {
        const char *end = *at == '"' ? skip_string(at) : at + 1, *next = skip_blanks_and_comments(end);
        if (*at != ',' || (*next != '}' && *next != ']'))
            g_string_append_len(strict, at, end - at);
        at = next;
    }
    return strict;
}

json_t *settings_parse(const char *text, const char *source, GError **error) {
    g_autoptr(GString) strict = to_strict_json(text ?: "");
    g_autoptr(json_t) settings = strict->len ? json_parse(strict->str, strict->len, NULL) : json_object();
    if (json_is_object(settings))
        return g_steal_pointer(&settings);
    fail(error, "%s is not a JSON object", source);
    return NULL;
}

json_t *settings_section(json_t *settings, ...) {
    va_list keys;
    va_start(keys, settings);
    for (const char *key; (key = va_arg(keys, const char *)); settings = json_object_get(settings, key))
        if (!json_is_object(json_object_get(settings, key)))
            json_object_set_new(settings, key, json_object());
    va_end(keys);
    return settings;
}

void settings_default(json_t *section, const char *key, json_t *value) {
    if (!json_object_get(section, key))
        json_object_set(section, key, value);
    json_decref(value);
}

char *settings_encode(const json_t *settings) {
    size_t flags = JSON_COMPACT | JSON_ENSURE_ASCII, size = json_dumpb(settings, NULL, 0, flags);
    char *text = g_malloc0(size + 1);
    json_dumpb(settings, text, size, flags);
    return text;
}

bool settings_write(const char *folder, const char *name, const char *text, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return files_write(path, text, strlen(text), error);
}
