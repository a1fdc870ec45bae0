#include "verify/policy.h"

#include "spec/text/failure.h"
#include "spec/text/shell.h"

#include <fnmatch.h>
#include <string.h>

static bool is_listed(struct strings patterns, const char *name) {
    for (int i = 0; i < patterns.count; i++)
        if (fnmatch(patterns.items[i], name, FNM_PATHNAME) == 0)
            return true;
    return false;
}

char *policy_denies_program(const struct policy *policy, const char *program) {
    g_autofree char *name = g_path_get_basename(program);
    if (!is_listed(policy->deny_programs, name) && !is_listed(policy->deny_programs, program))
        return NULL;
    return g_strdup_printf("the fleet's policy denies the program '%s'" HINT
                           "to allow it, take it out of `policy.deny_programs`",
                           name);
}

/* Words after which the next may still be the program. */
static bool passes_on(const char *word) {
    g_autofree char *name = g_path_get_basename(word);
    return shell_precedes_program(word) || shell_precedes_program(name) || shell_is_shell(name) ||
           g_str_equal(word, "eval") || g_str_equal(word, "pipefail");
}

static char *denies_command(const struct policy *policy, char **words) {
    bool is_program = true;
    bool has_options = false; /* whose values cannot be told from the program, so all words are suspect */
    for (char *refusal; *words; words++) {
        if (is_program && g_str_equal(*words, "command") && g_strcmp0(words[1], "-v") == 0)
            break; /* only asks where a program is */
        if (is_program && (refusal = policy_denies_program(policy, *words)))
            return refusal;
        is_program |= g_str_has_prefix(*words, "-exec");
        has_options |= is_program && **words == '-' && !g_str_has_suffix(*words, "c") &&
                       !g_str_equal(*words, "-e") && !g_str_equal(*words, "-o");
        is_program &= has_options || passes_on(*words);
    }
    return NULL;
}

static char *denies_any_command(const struct policy *policy, const char *text) {
    g_auto(ShellScript) script = shell_scan(text, NULL);
    char *refusal = NULL;
    for (guint i = 0; i < script.commands->len && !refusal; i++)
        refusal = denies_command(policy, script.commands->pdata[i]);
    return refusal;
}

char *policy_denies_script(const struct policy *policy, const char *script) {
    if (!policy->deny_programs.count)
        return NULL;
    /* Any quotation or here-document may be run in its turn, so it is also read with nothing to hide in. */
    g_autofree char *exposed = g_strdelimit(g_strdelimit(g_strdup(script), "\"'\\", ' '), "()`", ';');
    return denies_any_command(policy, script) ?: denies_any_command(policy, g_strdelimit(exposed, "<#", '_'));
}

char *policy_refuses_command(const struct policy *policy, const char *const *argv) {
    if (policy->allow_programs.items && !is_listed(policy->allow_programs, argv[0]))
        return g_strdup_printf("the fleet's policy does not allow the program '%s'" HINT
                               "to allow it, add it to `policy.allow_programs`",
                               argv[0]);
    g_autofree char *line =
        policy->deny_programs.count && (passes_on(argv[0]) || g_str_equal(argv[0], "find"))
            ? g_strjoinv(" ", (char **)argv)
            : NULL;
    return policy_denies_program(policy, argv[0]) ?: policy_denies_script(policy, line ?: "");
}
