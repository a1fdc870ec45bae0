/* `fleetrun init`: writes a first plan, around the tests that the project already has. */
#include "runner/cli/cli.h"

#include "runner/store/files.h"
#include "spec/text/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAKEFILES "GNUmakefile makefile Makefile"
#define TESTS "[\"**/{test,tests,__tests__}\", \"**/{test_*,*_test.*,*.test.*,*.spec.*}\"]"

/* The first that fits is used. */
static const struct starter {
    const char *files, *pattern; /* it fits if one of the files matches the regex */
    const char *node, *command;
} starters[] = {
    {MAKEFILES, "^test *:(?!=)", "test", "make test"},
    {MAKEFILES, "^check *:(?!=)", "test", "make check"},
    /* `npm init` writes a test script that only fails. */
    {"package.json", "\"test\"\\s*:\\s*\"(?!echo .*no test specified)", "test", "npm test"},
    {"Cargo.toml", "", "test", "cargo test"},
    {"go.mod", "", "test", "go test ./..."},
    {"pytest.ini conftest.py tests/conftest.py", "", "test", "python3 -m pytest"},
    {"pyproject.toml setup.cfg setup.py tox.ini requirements.txt requirements-dev.txt", "pytest", "test",
     "python3 -m pytest"},
    {MAKEFILES, "", "build", "make"},
    {"package.json", "\"build\"\\s*:\\s*\"", "build", "npm run build"},
};
static const struct starter no_project = {.node = "hello", .command = "echo Put your test command here"};

static bool fits(const struct starter *starter, const char *folder) {
    g_auto(GStrv) names = g_strsplit(starter->files, " ", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        g_autoptr(GBytes) file = files_read(path);
        bool whole = true;
        g_autofree char *text = file ? text_decode(file, &whole) : NULL;
        if (text && g_regex_match_simple(starter->pattern, text, G_REGEX_MULTILINE, 0))
            return true;
    }
    return false;
}

static const struct starter *starter_for(const char *folder) {
    for (size_t i = 0; i < G_N_ELEMENTS(starters); i++)
        if (fits(&starters[i], folder))
            return &starters[i];
    return &no_project;
}

static char *compose(const struct starter *starter) {
    return g_strdup_printf(
        "# A fleetrun plan: commands and agents, each started once its `needs` have passed.\n"
        "nodes:\n"
        "  %s:\n"
        "    run: %s\n"
        "\n"
        "  # An agent costs money, so this one is off. Its work counts only if its checks pass.\n"
        "  # improve:\n"
        "  #   needs: [%s]\n"
        "  #   agent: claude # or codex, gemini, opencode, dsh\n"
        "  #   prompt: Say here what should change.\n"
        "  #   protect: " TESTS "\n"
        "  #   verify:\n"
        "  #     - run: %s\n"
        "  #   repair: 3 # attempts, each told why the last one failed\n",
        starter->node, starter->command, starter->node, starter->command);
}

static int create(const char *path, const char *text) {
    g_autoptr(GError) error = NULL;
    if (!files_make_parent(path, &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);
    g_auto(Descriptor) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EEXIST)
        return cli_fail(EXIT_USAGE, "%s already exists" HINT "name a new file: fleetrun init FILE", path);
    if (fd < 0)
        return cli_fail(EXIT_FAULT, "cannot create %s: %s", path, g_strerror(errno));
    if (files_write_all(fd, text, strlen(text), path, &error))
        return EXIT_PASSED;
    unlink(path);
    return cli_fail(EXIT_FAULT, "%s", error->message);
}

int command_init(int argc, char **argv) {
    const struct usage_text usage = {
        "[FILE]", "Writes a starter plan (plan.yaml) that fits the project in its folder. Never overwrites.",
        0, 1};
    if (!cli_parse(&argc, &argv, (const GOptionEntry[]){G_OPTION_ENTRY_NULL}, usage))
        return EXIT_USAGE;
    const char *path = argc > 1 ? argv[1] : "plan.yaml";
    g_autofree char *folder = g_path_get_dirname(path), *text = compose(starter_for(folder));
    int status = create(path, text);
    if (status != EXIT_PASSED)
        return status;
    g_autofree char *word = strpbrk(path, " \t\"'$&;()*?") ? g_shell_quote(path) : g_strdup(path);
    printf("wrote %s\nto run it: fleetrun %s\n", path, word);
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}
