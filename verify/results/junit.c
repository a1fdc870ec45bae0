/* JUnit XML. Only the cases count, since writers disagree on what the totals of a suite include. */
#include "spec/text/failure.h"
#include "verify/results/account.h"

#include <string.h>

enum { LONGEST_FRAME = 1000 };

struct parse {
    GPtrArray *entries;
    GPtrArray *suites;     /* the names of those that are open */
    struct entry *current; /* the case that is open */
    GString *trace;        /* the text of its failure */
    bool has_root, in_failure;
};

static const char *attribute(const char **names, const char **values, const char *name) {
    for (; *names; names++, values++)
        if (g_str_equal(*names, name) && **values)
            return *values;
    return NULL;
}

static void start_case(struct parse *parse, const char **names, const char **values) {
    const char *title = attribute(names, values, "name") ?: "",
               *owner = attribute(names, values, "classname");
    bool has_owner = owner && g_str_has_prefix(title, owner) && !g_ascii_isalnum(title[strlen(owner)]);
    g_autofree char *name = owner && !has_owner ? g_strconcat(owner, ".", title, NULL) : g_strdup(title);
    bool skipped =
        regex_constant_matches("^(?:notrun|disabled|skipped)$", attribute(names, values, "status") ?: "");
    struct entry *entry = parse->current = entry_new(name, skipped ? TEST_SKIPPED : TEST_PASSED);
    entry->is_whole = entry_names_script(title);
    entry->alias = entry->is_whole ? g_strdup(title) : NULL;
    /* Some writers repeat the title as the class. */
    const char *suite = parse->suites->len ? parse->suites->pdata[parse->suites->len - 1] : NULL;
    entry->suite = g_strdup(owner && !g_str_equal(owner, title) ? owner : suite);
    entry_locate(entry, attribute(names, values, "file"), attribute(names, values, "line"), INNERMOST_FIRST);
    g_ptr_array_add(parse->entries, entry);
}

static void start_element(GMarkupParseContext *context, const char *element, const char **names,
                          const char **values, void *data, GError **error) {
    struct parse *parse = data;
    bool is_suite = g_str_equal(element, "testsuite");
    if (!parse->has_root && !is_suite && !g_str_equal(element, "testsuites")) {
        int line;
        g_markup_parse_context_get_position(context, &line, NULL);
        fail(error, "line %d: JUnit XML starts with <testsuites> or <testsuite>, not <%s>", line, element);
        return;
    }
    parse->has_root = true;
    if (is_suite) {
        g_ptr_array_add(parse->suites, g_strdup(attribute(names, values, "name")));
    } else if (g_str_equal(element, "testcase")) {
        start_case(parse, names, values);
    } else if (parse->current && (g_str_equal(element, "failure") || g_str_equal(element, "error"))) {
        const char *message = attribute(names, values, "message");
        parse->current->is_load_error = !g_strcmp0(message, "collection failure");
        parse->in_failure = true;
        if (g_strcmp0(attribute(names, values, "type"), "todo") && parse->current->status != TEST_SKIPPED)
            parse->current->status = TEST_FAILED;
        entry_explain(parse->current, message);
    } else if (parse->current && g_str_equal(element, "skipped") && parse->current->status != TEST_FAILED) {
        parse->current->status = TEST_SKIPPED;
    }
}

static void read_trace(struct entry *entry, const char *trace) {
    entry_explain(entry, trace);
    struct entry found = {0};
    g_auto(GStrv) lines = g_strsplit(trace, "\n", -1);
    for (char **line = lines; *line; line++)
        if (strlen(*line) < LONGEST_FRAME &&
            !regex_constant_matches("at (?:org\\.junit|org\\.opentest4j|junit|java)\\.", *line))
            entry_locate_in(&found, *line);
    entry_take_place(entry, &found);
}

static void end_element(G_GNUC_UNUSED GMarkupParseContext *context, const char *element, void *data,
                        G_GNUC_UNUSED GError **error) {
    struct parse *parse = data;
    if (parse->in_failure && parse->current)
        read_trace(parse->current, parse->trace->str);
    parse->in_failure = false;
    g_string_truncate(parse->trace, 0);
    if (g_str_equal(element, "testcase"))
        parse->current = NULL;
    else if (g_str_equal(element, "testsuite"))
        g_ptr_array_remove_index(parse->suites, parse->suites->len - 1);
}

static void read_text(G_GNUC_UNUSED GMarkupParseContext *context, const char *text, gsize size, void *data,
                      G_GNUC_UNUSED GError **error) {
    struct parse *parse = data;
    if (parse->in_failure)
        g_string_append_len(parse->trace, text, (gssize)size);
}

bool junit_read(const char *text, GPtrArray *entries, GError **error) {
    static const GMarkupParser parser = {start_element, end_element, read_text, NULL, NULL};
    g_autoptr(GPtrArray) suites = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) trace = g_string_new(NULL);
    struct parse parse = {.entries = entries, .suites = suites, .trace = trace};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &parse, NULL);
    return g_markup_parse_context_parse(context, text, -1, error) &&
           g_markup_parse_context_end_parse(context, error) &&
           (parse.has_root || fail(error, "line 1: there is no <testsuites> or <testsuite>"));
}
