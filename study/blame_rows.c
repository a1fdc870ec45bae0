/* blame_rows.c: what blame makes of logs, for study/blame.py. Usage: blame_rows FILE...
 * Prints a line of JSON for the features, then one for each file: its rows and its suspects. */
#include "attribution/blame.h"
#include "attribution/blame/features.h"
#include "attribution/import/import.h"
#include "spec/text/json.h"

#include <stdio.h>
#include <time.h>

static json_t *describe_features(void) {
    json_t *features = json_array();
    for (int i = 0; i < FEATURES; i++)
        json_array_append_new(features, json_pack("{ss si sb}", "name", feature_meanings[i].name, "weight",
                                                  feature_meanings[i].weight, "fitted", i < FITTED_FEATURES));
    return features;
}

static json_t *describe_rows(const struct trace *trace) {
    struct candidates candidates = candidates_of(trace);
    g_autofree struct candidate *found = candidates.rows;
    json_t *rows = json_array();
    for (int i = 0; i < candidates.count; i++) {
        const struct step *step = trace_step(trace, found[i].step);
        json_t *values = json_array();
        for (int feature = 0; feature < FEATURES; feature++)
            json_array_append_new(values, json_integer(found[i].values[feature]));
        json_array_append_new(rows, json_pack("{sI ss so}", "at", (json_int_t)step->at, "agent",
                                              step->agent ?: "", "values", values));
    }
    return rows;
}

static json_t *describe_trace(const struct trace *trace) {
    clock_t start = clock();
    struct blame blame = blame_trace(trace);
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    json_t *places = json_array();
    for (int i = 0; i < blame.count; i++)
        json_array_append_new(places, json_integer(blame.suspects[i].step->at));
    json_int_t bytes = 0;
    for (int i = 0; i < trace_length(trace); i++)
        bytes += (json_int_t)trace_step(trace, i)->size;
    return json_pack("{so so sI sf}", "rows", describe_rows(trace), "suspects", places, "bytes", bytes,
                     "seconds", seconds);
}

static void print_line(json_t *value) {
    (void)json_dumpf(value, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(value);
}

static bool print_file(const char *path) {
    g_autofree char *bytes = NULL;
    size_t size = 0;
    g_autoptr(json_t) document =
        g_file_get_contents(path, &bytes, &size, NULL) ? json_parse(bytes, size, NULL) : NULL;
    const struct importer *importer = document ? importer_for(document) : NULL;
    g_autoptr(Arena) arena = arena_new();
    const struct trace *trace = importer ? import_trace(importer, document, arena, NULL) : NULL;
    if (trace)
        print_line(describe_trace(trace));
    return trace;
}

int main(int argc, char **argv) {
    print_line(describe_features());
    for (int i = 1; i < argc; i++) {
        if (!print_file(argv[i])) {
            (void)fprintf(stderr, "%s is no log that can be read: `fleetrun attribute` says why\n", argv[i]);
            return 2;
        }
    }
    return 0;
}
