/* Any text either loads as a plan or is refused with a message. The same text also goes to the word
 * splitter and the script rewriter, which YAML would otherwise stand in front of. */
#include "tests/fuzz/fuzz.h"

#include "spec/plan/definition.h"
#include "spec/plan/script.h"
#include "spec/plan/words.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_utf8_make_valid((const char *)data, (gssize)size);
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct script_value));
    g_strfreev(words_split(text, "", NULL));
    g_free(script_rewrite(text, values, NULL));

    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    g_autoptr(Plan) plan =
        plan_load(&(struct plan_request){.path = "/nonexistent/plan.yaml", .text = text}, diagnostics);
    g_autofree char *errors = diagnostics_render(diagnostics);
    g_assert(!plan == (*errors != '\0'));
    for (int i = 0; plan && i < MIN(plan->n_nodes, 100); i++)
        json_decref(node_definition(plan, &plan->nodes[i]));
    return 0;
}
