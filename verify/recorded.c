#include "verify/recorded.h"

#include "spec/text/text.h"

enum { MAX_PART_SIZE = 200 };

char *recorded_title(const struct check_result *check) {
    return check->owner ? g_strdup_printf("the check `%s` of '%s'", check->name, check->owner)
                        : g_strdup_printf("the check `%s`", check->name);
}

const json_t *recorded_failure(const struct check_result *check, size_t index) {
    const json_t *test = json_array_get(json_object_get(check->tests, "cases"), index);
    return g_strcmp0(json_text(test, "status"), status_names[STATUS_FAILED]) == 0 ? test : NULL;
}

static void append_part(GString *out, const char *before, const char *text) {
    g_autofree char *line = text_one_line(text ?: "", MAX_PART_SIZE);
    text_append_printable(g_string_append(out, before), line);
}

static void append_failure(GString *out, const char *prefix, const json_t *test) {
    append_part(out, prefix, json_text(test, "name"));
    if (json_text(test, "file")) {
        append_part(out, " (", json_text(test, "file"));
        if (json_count(test, "line"))
            g_string_append_printf(out, ":%ld", json_count(test, "line"));
        g_string_append_c(out, ')');
    }
    if (json_text(test, "message"))
        append_part(out, ": ", json_text(test, "message"));
    g_string_append_c(out, '\n');
}

void recorded_list_failures(const struct check_result *check, size_t most, const char *prefix, GString *out) {
    size_t listed = 0;
    for (; listed < most && recorded_failure(check, listed); listed++)
        append_failure(out, prefix, recorded_failure(check, listed));
    gint64 more = json_count(check->tests, "failed") - (gint64)listed;
    if (listed && more > 0)
        g_string_append_printf(out, "%sand %ld more\n", prefix, more);
}

char *recorded_fingerprint(const struct check_result *check) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const json_t *test; (test = recorded_failure(check, names->len));) {
        /* A file that does not load has the same name whatever is wrong with it. */
        if (json_flag(test, "load_error"))
            return g_strdup(check->digest);
        g_ptr_array_add(names, (void *)(json_text(test, "name") ?: ""));
    }
    if (!names->len)
        return g_strdup(check->digest);
    g_ptr_array_sort(names, text_compare);
    g_autoptr(GString) all = g_string_new(NULL);
    g_string_printf(all, "%ld", json_count(check->tests, "failed"));
    for (guint i = 0; i < names->len; i++)
        g_string_append(g_string_append_c(all, '\n'), names->pdata[i]);
    return g_strdup(digest_of(all->str, all->len).hex);
}
