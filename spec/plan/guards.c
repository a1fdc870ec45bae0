/* Finds the files that decide what passes: the plan's own, and the scripts that its commands and checks run.
 */
#include "spec/plan/guards.h"

#include "spec/plan/loader.h"
#include "spec/plan/template.h"
#include "spec/text/links.h"
#include "spec/text/shell.h"

#include <string.h>

enum { DEEPEST_WRAPPING = 4 };

struct finder {
    struct loader *loader;
    const char *reason, *gate;
    int depth;
    GPtrArray *inputs;   /* if set, what is found goes here as globs, and is not guarded */
    GPtrArray *programs; /* if set as well, what is found outside the project goes here */
};

static void note_program(const struct finder *finder, const char *program) {
    if (finder->programs && !g_ptr_array_find_with_equal_func(finder->programs, program, g_str_equal, NULL))
        g_ptr_array_add(finder->programs, (void *)arena_string(finder->loader->arena, program));
}

static void guard_path(const struct finder *finder, const char *absolute, enum guard_kind kind) {
    struct plan *plan = finder->loader->plan;
    const char *path = path_within(plan->project, absolute);
    if (!path)
        note_program(finder, absolute);
    if (path && finder->inputs) {
        g_autofree char *glob = glob_below(path, "");
        struct globs listed = {(const char **)finder->inputs->pdata, (int)finder->inputs->len};
        if (!g_ptr_array_find_with_equal_func(finder->inputs, glob, g_str_equal, NULL) ||
            (globs_exclude(listed, path) && !globs_match(listed, path)))
            g_ptr_array_add(finder->inputs, (void *)arena_string(plan->arena, glob));
        return;
    }
    const struct guard *earlier = path ? g_hash_table_lookup(plan->guards, path) : NULL;
    if (path && (!earlier || earlier->gate || kind < earlier->kind))
        g_hash_table_insert(plan->guards, (void *)arena_string(plan->arena, path),
                            arena_copy(plan->arena,
                                       &(struct guard){kind, finder->reason, finder->gate, earlier},
                                       sizeof(struct guard)));
}

/* Where the name leads. Pointing a symlink on the way elsewhere would swap what is there, so each is guarded.
 */
static char *follow(const struct finder *finder, const char *dir, const char *name) {
    if (finder->inputs)
        return path_resolve(name, dir);
    const char *project = finder->loader->plan->project;
    g_autoptr(GPtrArray) passed = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_build_filename(*name == '/' ? "/" : dir, name, NULL);
    g_autofree char *real = links_resolve(&(struct links){project, -1, NULL}, path, passed);
    for (guint i = 0; i < passed->len; i++) {
        g_autofree char *link = g_build_filename(project, passed->pdata[i], NULL);
        guard_path(finder, link, GUARD_IF_PRESENT);
    }
    return g_canonicalize_filename(real ?: path, project);
}

/* Both the name and what it leads to, should it be a symlink. */
static void guard(const struct finder *finder, const char *dir, const char *name, enum guard_kind kind) {
    g_autofree char *named = g_canonicalize_filename(name, dir),
                    *real = finder->inputs ? NULL : follow(finder, dir, name);
    guard_path(finder, named, kind);
    /* Only in a file of that name are the scripts told from the rest. */
    if (real)
        guard_path(finder, real,
                   kind == GUARD_SCRIPTS && !g_str_has_suffix(real, "/package.json") ? GUARD_IF_PRESENT
                                                                                     : kind);
}

/* The value of the first of these options that is given, as the next word or after an equals sign. */
static const char *option_value(char **words, const char *const *options) {
    for (; *words; words++) {
        g_autofree char *name = g_strndup(*words, strcspn(*words, "="));
        if (text_index(options, name) >= 0)
            return (*words)[strlen(name)] ? *words + strlen(name) + 1 : words[1];
    }
    return NULL;
}

static void guard_makefile(const struct finder *finder, const char *dir, char **words) {
    static const char *const names[] = {"Makefile", "makefile", "GNUmakefile"};
    g_autofree char *folder =
        follow(finder, dir, option_value(words, (const char *[]){"-C", "--directory", NULL}) ?: ".");
    const char *file = option_value(words, (const char *[]){"-f", "--file", "--makefile", NULL});
    enum guard_kind kind = GUARD_IF_PRESENT;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        guard(finder, folder, file ?: names[i], kind);
        /* make prefers each later name, so creating one would replace the file that is there. */
        g_autofree char *path = g_build_filename(folder, file ?: names[i], NULL);
        kind = g_file_test(path, G_FILE_TEST_EXISTS) ? GUARD_ALWAYS : kind;
    }
}

static void guard_package(const struct finder *finder, const char *dir, char **words) {
    g_autofree char *folder = follow(
        finder, dir, option_value(words, (const char *[]){"--prefix", "--cwd", "--dir", "-C", NULL}) ?: ".");
    guard(finder, folder, "package.json", GUARD_SCRIPTS);
    guard(finder, folder, ".npmrc", GUARD_ALWAYS); /* it can replace the shell that runs them */
}

static void guard_command(struct finder finder, const char *dir, char **words);

static void guard_inline_script(struct finder finder, const char *start_dir, const char *script) {
    g_autofree char *dir = g_strdup(start_dir);
    g_auto(ShellScript) scanned = shell_scan(script, template_placeholder_size);
    for (guint i = 0; i < scanned.commands->len; i++) {
        char **words = scanned.commands->pdata[i];
        if (g_str_equal(words[0], "cd") && words[1]) {
            g_autofree char *before = dir;
            dir = follow(&finder, before, words[1]);
        }
        guard_command(finder, dir, words);
    }
    /* A here-document may be the script of a shell. */
    finder.depth++;
    for (guint i = 0; i < scanned.tokens->len && finder.depth <= DEEPEST_WRAPPING; i++)
        if (g_array_index(scanned.tokens, struct shell_token, i).kind == SHELL_DOCUMENT)
            guard_inline_script(finder, dir, g_array_index(scanned.tokens, struct shell_token, i).text);
}

static void guard_arguments(const struct finder *finder, const char *dir, char **words, bool all) {
    /* A test runner's arguments may as well be files that it writes. */
    if (all && finder->inputs)
        return;
    for (bool found = false; *words && (all || !found); words++) {
        if (**words == '-' || !strpbrk(*words, "./"))
            continue;
        g_autofree char *name = g_strndup(*words, strcspn(*words, ":")); /* pytest's file::test */
        guard(finder, dir, name, GUARD_IF_PRESENT);
        found = true;
    }
}

static void guard_interpreted(struct finder finder, const char *dir, char **words, bool is_shell) {
    for (words++; *words && **words == '-'; words++) {
        const char *option = *words;
        if (g_str_equal(option, "--test")) {
            guard_arguments(&finder, dir, words, true);
            return;
        }
        char last = option[strlen(option) - 1];
        if (!words[1] || option[1] == '-')
            continue;
        if (last == 'c' && is_shell) {
            guard_inline_script(finder, dir, words[1]);
        } else if (last == 'm' && !is_shell) {
            g_autofree char *module = g_strconcat(words[1], ".py", NULL);
            guard(&finder, dir, module,
                  text_index((const char *[]){"pytest", "unittest", NULL}, words[1]) < 0 ? GUARD_IF_PRESENT
                                                                                         : GUARD_ALWAYS);
            guard_command(finder, dir, words + 1);
        }
        if (last == 'c' || (!is_shell && strchr("mep", last)))
            return;
        words += strchr(is_shell ? "o" : "WXr", last) != NULL;
    }
    if (*words && !g_str_equal(*words, "run") && !g_str_equal(*words, "test"))
        guard(&finder, dir, *words, GUARD_IF_PRESENT);
    else if (*words)
        guard_arguments(&finder, dir, words, false);
}

static bool is_one_of(const char *name, const char *list) {
    g_autofree char *spaced = g_strconcat(" ", name, " ", NULL);
    return strstr(list, spaced);
}

static void guard_command(struct finder finder, const char *dir, char **words) {
    while (*words && shell_precedes_program(*words))
        words++;
    if (!*words || ++finder.depth > DEEPEST_WRAPPING)
        return;
    if (strchr(*words, '/'))
        guard(&finder, dir, *words, GUARD_IF_PRESENT);
    else
        note_program(&finder, *words);
    g_autofree char *program = g_path_get_basename(*words);
    program[MAX(strcspn(program, "0123456789"), 1)] = '\0'; /* python3.11 */
    bool is_shell = shell_is_shell(program) || is_one_of(program, " source . ");
    if (is_shell ||
        is_one_of(program,
                  " python pypy node nodejs deno bun tsx ts-node perl ruby php lua Rscript tclsh pwsh "))
        guard_interpreted(finder, dir, words, is_shell);
    else if (is_one_of(program, " pytest py.test unittest jest vitest mocha bats prove rspec phpunit "))
        guard_arguments(&finder, dir, words + 1, true);
    else if (is_one_of(program, " make gmake "))
        guard_makefile(&finder, dir, words);
    else if (is_one_of(program, " npm pnpm yarn "))
        guard_package(&finder, dir, words);
    else if (g_str_equal(program, "eval") && words[1])
        guard_inline_script(finder, dir, words[1]);
}

static void guard_run(struct finder finder, const struct command *run) {
    g_autofree char *dir = run->words.count || run->script ? static_dir(finder.loader) : NULL;
    g_auto(GStrv) words = g_new0(char *, (size_t)run->words.count + 1);
    for (int i = 0; i < run->words.count; i++)
        words[i] = scope_text(&finder.loader->scope, run->words.items[i], NULL) ?: g_strdup("");
    g_autofree char *script = run->script ? scope_text(&finder.loader->scope, run->written, NULL) : NULL;
    if (script)
        guard_inline_script(finder, dir, script);
    else
        guard_command(finder, dir, words);
}

static void guard_checks(struct loader *loader, const struct node *node, struct checks checks,
                         const char *what) {
    for (int i = 0; i < checks.count; i++) {
        const char *reason = arena_take(loader->arena, g_strdup_printf("%s of '%s' runs it", what, node->id));
        struct finder finder = {.loader = loader, .reason = reason};
        g_autofree char *dir =
            node->dir && checks.items[i].run.words.count ? scope_text(&loader->scope, node->dir, NULL) : NULL;
        if (dir)
            g_free(follow(&finder, node->unit->dir, dir));
        guard_run(finder, &checks.items[i].run);
    }
}

void add_programs_to_inputs(struct loader *loader, struct node *node) {
    g_autoptr(GPtrArray) inputs = g_ptr_array_sized_new(4);
    g_autoptr(GPtrArray) programs = g_ptr_array_sized_new(4);
    struct finder finder = {.loader = loader, .inputs = inputs, .programs = node->prompt ? NULL : programs};
    for (int i = 0; i < node->inputs.count; i++)
        g_ptr_array_add(inputs, (void *)node->inputs.items[i]);
    guard_run(finder, &node->run);
    for (int i = 0; i < node->setup.count; i++)
        guard_run(finder, &node->setup.items[i].run);
    node->programs = (struct strings){
        arena_copy(loader->arena, programs->pdata, programs->len * sizeof(char *)), (int)programs->len};
    for (int i = 0; i < node->verify.count && (!node->prompt || node->trials); i++)
        guard_run(finder, &node->verify.items[i].run);
    for (int i = 0; i < node->n_assignments; i++)
        guard_run(finder, &node->assignments[i].agent->run);
    while (node->n_declared_inputs < node->inputs.count && globs_lists(node->inputs, node->n_declared_inputs))
        node->n_declared_inputs++;
    if ((int)inputs->len > node->inputs.count)
        node->inputs = (struct globs){arena_copy(loader->arena, inputs->pdata, inputs->len * sizeof(char *)),
                                      (int)inputs->len};
}

void find_guards(struct loader *loader) {
    struct plan *plan = loader->plan;
    for (guint i = 0; i < plan->sources->len; i++)
        guard(&(struct finder){.loader = loader, .reason = "it is part of the plan"}, "/",
              ((const struct source *)plan->sources->pdata[i])->path, GUARD_ALWAYS);
    for (const struct node *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        if (node->trial > 1)
            continue;
        loader->scope = scope_of(plan, node);
        guard_checks(loader, node, node->verify, "a check");
        guard_checks(loader, node, node->setup, "the `setup`");
        if (plan->has_agents && node->n_needs && !node->prompt)
            guard_run((struct finder){.loader = loader, .gate = node->id}, &node->run);
    }
}
