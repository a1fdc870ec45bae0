/* Maven's XML as a tree. An element's key is its name, then a space and what tells it from its siblings. Its
 * text is under "#", and its attributes under "@" and their names. */
#include "verify/originals/graft.h"

#include <string.h>

static const char *const identity[] = {"artifactId", "id", "groupId", "version", NULL};

struct reader {
    json_t *open; /* the elements, from the document inwards */
    GString *text;
};

static json_t *innermost(const struct reader *reader) {
    return json_array_get(reader->open, json_array_size(reader->open) - 1);
}

static void start_element(G_GNUC_UNUSED GMarkupParseContext *context, G_GNUC_UNUSED const char *name,
                          const char **attributes, const char **values, void *data, GError **error) {
    struct reader *reader = data;
    if (json_array_size(reader->open) > NESTING_LIMIT)
        g_set_error_literal(error, G_MARKUP_ERROR, G_MARKUP_ERROR_INVALID_CONTENT, "too deep");
    json_array_append_new(reader->open, json_object());
    for (; *attributes; attributes++, values++) {
        g_autofree char *key = g_strconcat("@", *attributes, NULL);
        json_object_set_new(innermost(reader), key, json_string(*values));
    }
    g_string_truncate(reader->text, 0);
}

static void end_element(G_GNUC_UNUSED GMarkupParseContext *context, const char *name, void *data,
                        G_GNUC_UNUSED GError **error) {
    struct reader *reader = data;
    json_auto_t *element = json_incref(innermost(reader));
    json_array_remove(reader->open, json_array_size(reader->open) - 1);
    if (*g_strstrip(reader->text->str))
        json_object_set_new(element, "#", json_string(reader->text->str));
    g_string_truncate(reader->text, 0);
    g_autoptr(GString) key = g_string_new(name);
    json_t *id = json_object_get(element, "artifactId") ?: json_object_get(element, "id");
    if (id && !g_str_equal(name, "project"))
        g_string_append_printf(key, " %s", json_string_value(json_object_get(id, "#")) ?: "");
    if (json_object_get(innermost(reader), key->str))
        g_string_append_printf(key, " %zu", json_object_size(innermost(reader)));
    json_object_set(innermost(reader), key->str, element);
}

static void add_text(G_GNUC_UNUSED GMarkupParseContext *context, const char *text, gsize size, void *data,
                     G_GNUC_UNUSED GError **error) {
    g_string_append_len(((struct reader *)data)->text, text, (gssize)size);
}

static json_t *read_xml(const char *text) {
    static const GMarkupParser parser = {start_element, end_element, add_text, NULL, NULL};
    g_autofree char *utf8 = g_utf8_validate(text, -1, NULL)
                                ? g_strdup(text)
                                : g_convert(text, -1, "UTF-8", "ISO-8859-1", NULL, NULL, NULL);
    json_auto_t *open = json_pack("[{}]");
    g_autoptr(GString) pending = g_string_new(NULL);
    struct reader reader = {open, pending};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &reader, NULL);
    bool parsed = !*text || (g_markup_parse_context_parse(context, utf8, -1, NULL) &&
                             g_markup_parse_context_end_parse(context, NULL));
    return parsed ? json_incref(innermost(&reader)) : NULL;
}

static void write_attributes(json_t *element, GString *out) {
    const char *key;
    json_t *value;
    json_object_foreach(element, key, value) {
        g_autofree char *text =
            *key == '@' ? g_markup_printf_escaped(" %s=\"%s\"", key + 1, json_string_value(value)) : NULL;
        g_string_append(out, text ?: "");
    }
}

static void write_xml(json_t *element, GString *out) {
    const char *key;
    json_t *value;
    json_object_foreach(element, key, value) {
        if (*key == '#') {
            g_autofree char *text = g_markup_escape_text(json_string_value(value), -1);
            g_string_append(out, text);
        } else if (*key != '@') {
            int size = (int)strcspn(key, " ");
            g_string_append_printf(out, "<%.*s", size, key);
            write_attributes(value, out);
            write_xml(value, g_string_append_c(out, '>'));
            g_string_append_printf(out, "</%.*s>\n", size, key);
        }
    }
}

enum restoration restore_pom(const char *before, const char *after, GString *out) {
    static const struct tree_syntax xml = {read_xml, write_xml, identity};
    static const char settings[] =
        "/plugin (?:maven-(?:surefire|failsafe)|scalatest-maven)-plugin[^/]*/(?:configuration|executions)\\z|"
        "/plugin maven-compiler-plugin/(?:configuration/(?:skip|test(?:Ex|In)cludes)|"
        "executions/execution default-testCompile)\\z|"
        "/build/test(?:SourceDirectory|OutputDirectory|Resources)\\z|"
        "/properties/(?:skip(?:Tests|ITs|Exec)|(?:maven\\.test|surefire|failsafe)\\.[^/]+|(?:it\\.)?test|"
        "testFailureIgnore|failIfNoTests|groups|excludedGroups|argLine|enableAssertions|jvm)\\z";
    return graft_settings(&xml, settings, before, after, out);
}
