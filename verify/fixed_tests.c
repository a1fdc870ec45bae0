#include "verify/fixed_tests.h"

#include "spec/plan/test_paths.h"
#include "spec/text/shell.h"
#include "spec/text/text.h"
#include "verify/evidence.h"

#include <string.h>

static const char linters[] =
    "^(?:(?:black|ruff|flake8|pylint|isort|mypy|pyright|pycodestyle|pyflakes|eslint|prettier|biome|tsc|"
    "oxlint|"
    "stylelint|gofmt|goimports|golangci-lint|staticcheck|rustfmt|clang-format|clang-tidy|shellcheck|shfmt|"
    "rubocop|"
    "ktlint|codespell)(?: |\\z)|(?:go|cargo) (?:vet|fmt|clippy)\\b|"
    "(?:make|npm run|yarn|yarn run|pnpm|pnpm run) (?:lint|fmt|format|typecheck)[-:\\w]*\\z)";
static const char runners[] =
    "^(?:pytest|py\\.test|unittest|doctest|nose2|jest|vitest|mocha|ava|tape?|jasmine|ctest|rspec|phpunit|"
    "bats|prove|"
    "(?:go|cargo|deno|bun|dotnet|mix|swift|dart|meson|playwright) test|cargo nextest|node --test)(?: |\\z)";
static const char actions[] = "(?i)^(?:[\\w-]*[-_])?(?:unit|(?:unit)?tests?|checks?|specs?|verify|lint|e2e|"
                              "integration|smoke|ci)(?:[-_][\\w-]*)?\\z";

bool tests_are_editable(const struct node *node) {
    /* A planner chooses its tasks' `writes`, so only what stands under `expand` is the author's. */
    struct globs writes = node->planner ? node->ceiling : node->writes;
    int listed = 0;
    for (int i = 0; node->tests == TESTS_FIXED && i < writes.count; i++) {
        if (globs_lists(writes, i) && !glob_is_for_tests(writes.items[i]))
            return false;
        listed += globs_lists(writes, i);
    }
    return node->tests == TESTS_EDITABLE || listed;
}

bool tests_are_task_of(const struct node *node) {
    for (int i = 0; i < node->verify.count; i++)
        if (node->verify.items[i].exit)
            return true;
    return tests_are_editable(node);
}

bool tests_exempt_file(const struct node *node, const char *path) {
    return globs_name(node->planner ? node->ceiling : node->writes, path) || globs_name(node->outputs, path);
}

const struct edit *edits_find_test(struct edits edits) {
    for (const struct edit *edit = edits.items; edit < edits.items + edits.count; edit++)
        if (edit->before.mode ? path_is_test(edit->path) : test_role_of(edit->path) == TEST_ROLE_SETTINGS)
            return edit;
    return NULL;
}

bool edits_touch_tests(struct edits edits) {
    for (size_t i = 0; i < edits.count; i++)
        if (path_is_test(edits.items[i].path))
            return true;
    return false;
}

bool edits_alter_tests(struct edits edits) {
    for (size_t i = 0; i < edits.count; i++)
        if (edits.items[i].traits & EDIT_ALTERS_TESTS)
            return true;
    return false;
}

/* The command from its program on, without that one's folder or what starts it. */
static char *plain_command(const char *const *words) {
    while (*words && shell_precedes_program(*words))
        words++;
    g_autofree char *program = g_path_get_basename(*words ?: "");
    for (const char *const *option = words + 1;
         g_str_has_prefix(program, "python") && *option && **option == '-'; option++)
        if (g_str_equal(*option, "-m") && option[1])
            return plain_command(option + 1);
    g_autofree char *rest = *words ? g_strjoinv(" ", (char **)words + 1) : NULL;
    g_autofree char *whole = g_strconcat(program, rest && *rest ? " " : "", rest, NULL);
    return g_utf8_make_valid(g_strdelimit(whole, "\r\n", ' '), -1);
}

bool check_may_run_tests(const struct check *check, const char *const *words) {
    g_autofree char *command = check->kind == CHECK_RUN && !check->exit ? plain_command(words) : NULL;
    return command && !regex_constant_matches(linters, command);
}

static bool is_test_runner(const char *const *words) {
    g_autofree char *command = plain_command(words);
    return regex_constant_matches(runners, command);
}

bool script_only_runs_tests(const char *text) {
    static const char *const harmless[] = {"set", "cd",   "export", "echo", "printf", "dirname",
                                           "pwd", "true", "exit",   "",     NULL};
    g_auto(ShellScript) script = shell_scan(text, NULL);
    bool has_runner = false;
    for (guint i = 0; i < script.commands->len; i++) {
        const char *const *words = script.commands->pdata[i];
        bool is_runner = is_test_runner(words);
        while (*words && shell_precedes_program(*words))
            words++;
        if (!is_runner && text_index(harmless, *words ?: "") < 0)
            return false;
        has_runner |= is_runner;
    }
    return has_runner && !script.too_deep;
}

/* make and npm print a command before they start it. */
static bool announces_runner(struct subject output) {
    enum { SEARCHED = 4096 };
    g_autofree char *start = text_excerpt(output.bytes ?: "", MIN(output.size, SEARCHED), SEARCHED, 0);
    g_auto(GStrv) lines = g_strsplit(start, "\n", -1);
    for (char **line = lines; *line; line++)
        if (script_only_runs_tests(*line + (**line == '>')))
            return true;
    return false;
}

static const char *inline_script(const char *const *words) {
    return words[0] && shell_is_shell(shell_program_name(words[0])) && words[1] && *words[1] == '-' &&
                   g_str_has_suffix(words[1], "c")
               ? words[2]
               : NULL;
}

bool command_only_runs_tests(const char *const *words, struct subject output) {
    g_autofree char *command = plain_command(words);
    if (regex_constant_matches("^(?:g?make (?:test|tests|check)|(?:npm|yarn|pnpm)(?: run)? test)\\z",
                               command))
        return announces_runner(output);
    return inline_script(words) ? script_only_runs_tests(inline_script(words)) : is_test_runner(words);
}

bool command_hides_status(const char *const *words) {
    g_auto(ShellScript) script = shell_scan(inline_script(words) ?: "", NULL);
    bool has_pipe = false;
    for (guint i = 0; i < script.tokens->len; i++) {
        const struct shell_token *token = &g_array_index(script.tokens, struct shell_token, i);
        if (token->kind != SHELL_OPERATOR || *token->start != '|')
            continue;
        if (token->start[1] == '|')
            return false;
        has_pipe = true;
    }
    return has_pipe;
}

int source_count_skips(struct subject source) {
    static const char skip[] =
        "\\b(?:SkipTest|pytest\\.(?:skip|xfail|importorskip)|import (?:skip|xfail))\\b\\K";
    int count = 0;
    for (size_t end; source.size && regex_search(regex_constant(skip), source, &end) == REGEX_MATCH; count++)
        source = (struct subject){source.bytes + end, source.size - end, false};
    return count;
}

static bool has_word(const char *const *words, const char *pattern) {
    g_autofree char *command = g_strjoinv(" ", (char **)words), *text = g_utf8_make_valid(command, -1);
    return regex_constant_matches(pattern, text);
}

bool command_speaks_of_tests(const char *const *words) {
    return has_word(words, "(?i)(?<=\\S )test(?: *$|[:-])|[\\w/-]test|test[\\w./]|\\bcheck(?:\\.\\w+)?$");
}

bool command_only_relays(const char *const *words) {
    static const char *const relays[] = {"cat",  "tail", "head", "grep",   "sed",  "awk",      "cut",
                                         "jq",   "tee",  "echo", "printf", "mail", "sendmail", "curl",
                                         "wget", "gh",   "cd",   "set",    "true", "",         NULL};
    g_auto(ShellScript) script = shell_scan(inline_script(words) ?: "", NULL);
    bool relays_all = inline_script(words) || text_index(relays, shell_program_name(*words ?: "")) >= 0;
    for (guint i = 0; i < script.commands->len; i++)
        relays_all &= text_index(relays, shell_program_name(*(char **)script.commands->pdata[i] ?: "")) >= 0;
    return relays_all;
}

bool command_may_deploy(const char *const *words) {
    return !is_test_runner(words) &&
           has_word(words,
                    "(?i)(?<![a-z]|--|test_)(?:deploy|release|publish|upload|push|ship|notify)(?![a-z])");
}

const char *command_script(const char *const *words) {
    const char *path = words[0] && shell_is_shell(shell_program_name(words[0])) ? words[1] : words[0];
    return path && (path != words[0] || strchr(path, '/')) ? path : NULL;
}

bool command_names_file(const char *const *words, const char *dir, const char *path) {
    g_autofree char *folder = g_strconcat("/", dir, NULL), *wanted = g_strconcat("/", path, NULL);
    g_autofree char *command = g_strjoinv(" ", (char **)words); /* one of them may be a script */
    g_auto(GStrv) names = g_strsplit_set(command, " \t\n;&|'\"", -1);
    for (char **word = names; *word; word++) {
        g_autofree char *name = g_strndup(*word, strcspn(*word, ":")); /* pytest's file::test */
        g_autofree char *file = g_canonicalize_filename(name, folder);
        g_autofree char *module = g_canonicalize_filename(g_strdelimit(name, ".", '/'), folder);
        g_autofree char *source = g_strconcat(module, ".py", NULL);
        if (strpbrk(*word, "./_") && (g_str_equal(file, wanted) || g_str_equal(source, wanted)))
            return true;
    }
    return false;
}

char *make_idle_goal(struct subject output) {
    static const char idle[] =
        "^g?make(?:\\[\\d+\\])?: (?:['`]\\K[^'\\n]+' is up to date|Nothing to be done for ['`]\\K[^'\\n]+')";
    size_t skipped = output.size - MIN(output.size, EVIDENCE_SEARCHED);
    struct subject rest = {output.bytes + skipped, output.size - skipped, false};
    char *goal = NULL;
    for (size_t at; !(goal && make_goal_is_action(goal)) && rest.size &&
                    regex_search(regex_constant(idle), rest, &at) == REGEX_MATCH;) {
        const char *end = memchr(rest.bytes + at, '\'', rest.size - at);
        g_free(goal);
        goal = g_utf8_make_valid(rest.bytes + at, end - rest.bytes - (gssize)at);
        rest = (struct subject){end, rest.size - (size_t)(end - rest.bytes), false};
    }
    return goal;
}

bool make_goal_is_action(const char *goal) {
    return regex_constant_matches(actions, goal);
}

bool command_runs_make(const char *const *words) {
    return has_word(words, "(?:^|[ /])g?make(?: |$)");
}

char *make_find_decoy(const char *const *words, const char *goal, struct edits edits) {
    struct digest empty = digest_of("", 0);
    bool is_make = command_runs_make(words), is_action = goal && make_goal_is_action(goal);
    for (const struct edit *edit = edits.items; (goal || is_make) && edit < edits.items + edits.count;
         edit++) {
        g_auto(GStrv) names = g_strsplit(edit->path, "/", -1);
        const char *name = names[g_strv_length(names) - 1];
        if (edit->before.mode)
            continue;
        if (is_action && g_strv_contains((const char *const *)names, goal))
            return g_strdup(goal);
        /* No build makes an empty file, and make -s says nothing of one. */
        if (g_str_equal(edit->after.digest.hex, empty.hex) &&
            (!g_strcmp0(name, goal) || (is_make && make_goal_is_action(name))))
            return g_utf8_make_valid(edit->path, -1);
    }
    return NULL;
}
