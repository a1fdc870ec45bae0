/* Any text scans into tokens that lie in it in order, and every reader of scripts takes it. Quoted, it is one
 * plain word. What is taken for only reading holds nothing that a shell would run or expand. */
#include "tests/fuzz/fuzz.h"

#include "runner/agents/readonly_command.h"
#include "spec/plan/script.h"
#include "spec/plan/template.h"
#include "spec/plan/words.h"
#include "spec/text/shell.h"
#include "verify/policy.h"

#include <string.h>

static void check_tokens(const char *text, gssize (*placeholder_size)(const char *at)) {
    g_auto(ShellScript) script = shell_scan(text, placeholder_size);
    const char *last = text, *end = text + strlen(text);
    bool only_reads = !placeholder_size && readonly_command_classify(text) != TOOL_SHELL;
    for (guint i = 0; i < script.tokens->len; i++) {
        const struct shell_token *token = &g_array_index(script.tokens, struct shell_token, i);
        g_assert(last <= token->start && token->start <= token->end && token->end <= end);
        g_assert(!token->first || (token->start <= token->first_at && token->first_at < token->end));
        g_assert(!only_reads || !(token->syntax & (SHELL_SUBSTITUTION | SHELL_VARIABLE)));
        last = token->start;
    }
    for (guint i = 0; i < script.commands->len; i++)
        g_assert(g_strv_length(script.commands->pdata[i]) > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size), *quoted = g_shell_quote(text);
    check_tokens(text, NULL);
    check_tokens(text, template_placeholder_size);

    g_auto(ShellScript) word = shell_scan(quoted, NULL);
    const struct shell_token *only = &g_array_index(word.tokens, struct shell_token, 0);
    g_assert(word.tokens->len == 1 && !word.open_quote && !only->syntax && g_str_equal(only->text, text));

    g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct script_value));
    g_autofree char *rewritten = script_rewrite(text, values, NULL);
    g_assert(strstr(text, TEMPLATE_OPEN) || g_strcmp0(rewritten, text) == 0);
    g_strfreev(words_split(text, "", NULL));
    g_free(readonly_command_unwrap(text));
    g_free(policy_denies_script(&(struct policy){.deny_programs = {(const char *[]){"rm"}, 1}}, text));
    return 0;
}
