#include "verify/policy.h"

#include "spec/text/failure.h"
#include "spec/text/text.h"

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
    static const char *const words[] = {"env",    "sudo",  "pipefail", "exec",  "command", "nice", "nohup",
                                        "setsid", "time",  "timeout",  "xargs", "eval",    "sh",   "bash",
                                        "dash",   "zsh",   "if",       "then",  "else",    "elif", "do",
                                        "while",  "until", "!",        "{",     NULL};
    g_autofree char *name = g_path_get_basename(word);
    return *word == '-' || g_ascii_isdigit(*word) || strchr(word, '=') || text_index(words, name) >= 0;
}

char *policy_denies_script(const struct policy *policy, const char *script) {
    g_auto(GStrv) commands = g_strsplit_set(policy->deny_programs.count ? script : "", ";&|()`\n", -1);
    for (char **command = commands; *command; command++) {
        g_auto(GStrv) words = g_strsplit_set(strstr(*command, " -exec") ?: *command, " \t\"'\\", -1);
        if (strstr(*command, "command -v "))
            continue;             /* only asks where a program is */
        bool has_options = false; /* whose values cannot be told from the program, so all words are suspect */
        for (char **word = words; *word; word++) {
            char *refusal = **word ? policy_denies_program(policy, *word) : NULL;
            if (refusal)
                return refusal;
            has_options |= **word == '-' && (*word)[strlen(*word) - 1] != 'c' && !g_str_equal(*word, "-e") &&
                           !g_str_equal(*word, "-o");
            if (**word && !has_options && !passes_on(*word))
                break;
        }
    }
    return NULL;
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
