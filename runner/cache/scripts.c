#include "runner/cache/scripts.h"

#include "runner/cache/inputs.h"
#include "runner/tree/commits.h"
#include "spec/plan/definition.h"
#include "spec/text/regex.h"
#include "spec/text/shell.h"

#include <unistd.h>

static void add_script(GString *listing, const struct cache_context *context, const char *dir,
                       const char *word) {
    g_autofree char *path = g_canonicalize_filename(word, dir);
    if (access(path, X_OK) == 0 ||
        regex_constant_matches("\\.(?:(?:ba)?sh|py|[cm]?[jt]s|rb|pl|php)\\z", word))
        g_string_append(listing, inputs_digest_file(context, path).hex);
}

struct digest scripts_digest(const struct plan *plan, const struct run_state *state,
                             const struct node *node) {
    struct cache_context context = cache_context_open(plan, NULL, true);
    g_autoptr(json_t) definition = node_definition(plan, node);
    g_autofree char *dir = g_canonicalize_filename(json_text(definition, "dir") ?: ".", plan->folder);
    g_autoptr(GTree) inputs = inputs_read(&context, node->inputs);
    g_autoptr(GString) listing = g_string_new(inputs ? inputs_digest(inputs).hex : "");
    for (int i = 0; i < node->run.words.count; i++) {
        add_script(listing, &context, dir, node->run.words.items[i]);
        g_auto(ShellScript) script = shell_scan(node->run.words.items[i], NULL); /* the word may be one */
        for (guint j = 0; j < script.commands->len; j++)
            for (char **word = script.commands->pdata[j]; *word; word++)
                add_script(listing, &context, dir, *word);
    }
    for (int i = 0; i < node->n_needs; i++) {
        const struct change *change =
            state_accepted_change(state_node(state, plan->nodes[node->needs[i]].id));
        g_autofree char *tip = change && change->branch ? commits_find(plan->project, change->branch) : NULL;
        g_string_append(listing, tip ?: "");
    }
    g_free(cache_context_close(&context));
    return digest_of(listing->str, listing->len);
}
