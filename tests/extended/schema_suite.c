/* Runs the official JSON Schema test suite, from the folder of draft 2020-12 files in $JSON_SCHEMA_SUITE. */
#include "spec/schema/schema.h"

#include <stdio.h>
#include <string.h>

struct tally {
    size_t passed, refused, failed;
};

/* The only refusals allowed, each with what the schema must hold to deserve it. */
static const struct {
    const char *message, *evidence;
} reasons[] = {
    {"$dynamicRef is not supported", "\"$dynamicRef\":"},
    {"$dynamicAnchor is not supported", "\"$dynamicAnchor\":"},
    {"the meta-schema", "\"$schema\":\"http://localhost:1234/"},
    {"the remote reference \"https://json-schema.org/", "\"$ref\":\"https://json-schema.org/"},
};

static bool is_deserved(const char *file, const json_t *document, const char *message) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_put(text, NULL, document);
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (strstr(message, reasons[i].message) && strstr(text->str, reasons[i].evidence))
            return true;
    /* Elsewhere the suite's server only lends its name to an $id, and such references must resolve. */
    bool uses_server = strcmp(file, "refRemote.json") == 0 || strcmp(file, "dynamicRef.json") == 0;
    return uses_server && strstr(message, "the remote reference") && strstr(text->str, "//localhost:1234/");
}

static bool passes(const struct schema *schema, const json_t *test) {
    g_autofree char *why = NULL;
    enum schema_result result = schema_validate(schema, json_object_get(test, "data"), &why);
    return json_flag(test, "valid") ? result == SCHEMA_VALID : result == SCHEMA_INVALID && *why;
}

static void run_group(struct tally *tally, const char *file, const json_t *group) {
    json_t *document = json_object_get(group, "schema");
    const json_t *tests = json_object_get(group, "tests");
    g_autoptr(GError) error = NULL;
    g_autoptr(Schema) schema = schema_compile(document, &error);
    if (!schema && is_deserved(file, document, error->message)) {
        tally->refused += json_array_size(tests);
        return;
    }
    for (size_t i = 0; i < json_array_size(tests); i++) {
        const json_t *test = json_array_get(tests, i);
        bool ok = schema && passes(schema, test);
        tally->passed += ok;
        tally->failed += !ok;
        if (!ok)
            printf("%s: %s: %s\n", file, json_text(group, "description"),
                   schema ? json_text(test, "description") : error->message);
    }
}

static void run_file(struct tally *tally, const char *folder, const char *file) {
    g_autofree char *path = g_build_filename(folder, file, NULL);
    json_error_t problem;
    g_autoptr(json_t) groups = json_load_file(path, JSON_ALLOW_NUL, &problem);
    if (!groups) {
        printf("%s: %s\n", file, problem.text);
        tally->failed++;
    }
    for (size_t i = 0; i < json_array_size(groups); i++)
        run_group(tally, file, json_array_get(groups, i));
}

int main(void) {
    const char *folder = g_getenv("JSON_SCHEMA_SUITE");
    if (!folder || !*folder) {
        puts("JSON Schema suite: skipped, since JSON_SCHEMA_SUITE is not set");
        return 0;
    }
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    struct tally tally = {0};
    for (const char *file; files && (file = g_dir_read_name(files));)
        if (g_str_has_suffix(file, ".json"))
            run_file(&tally, folder, file);
    printf("JSON Schema suite in %s: %zu passed, %zu refused, %zu failed\n", folder, tally.passed,
           tally.refused, tally.failed);
    return tally.failed || !tally.passed;
}
