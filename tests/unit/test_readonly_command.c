#include "tests/unit/unit.h"

#include "runner/agents/readonly_command.h"

static void expect_all(enum tool kind, const char *const *scripts, size_t count) {
    for (size_t i = 0; i < count; i++)
        EXPECT(readonly_command_classify(scripts[i]) == kind, "`%s` is of kind %d", scripts[i],
               readonly_command_classify(scripts[i]));
}

TEST(reading_is_read) {
    static const char *const scripts[] = {
        "cat a.c",
        "/usr/bin/cat 'a b' \"c d\" e\\ f *.h",
        "sed -n '1,200p' a.c",
        "sed -n '1,5p;9,$p' src/*.c",
        "sed -n '/^int main/,/^}/p' a.c",
        "nl -ba a.c | sed -n 10,20p",
        "cd src && head -n 5 a.c; tail a.c\nwc -l a.c || true",
        "cat a 2>/dev/null 2>&1",
        "cat '$(x); `y` > z'",
        "printf '%s\\n' one",
    };
    expect_all(TOOL_READ, scripts, G_N_ELEMENTS(scripts));
}

TEST(searching_is_search) {
    static const char *const scripts[] = {
        "ls -la",
        "rg -n \"foo|bar$\" -g '*.c' src",
        "rg --files --hidden | sort | uniq -c | head",
        "grep -rn x . && cat a",
        "find . -maxdepth 2 -type f -name '*.c'",
        "git status --short",
        "git --no-pager log --oneline -5 -- a.c",
    };
    expect_all(TOOL_SEARCH, scripts, G_N_ELEMENTS(scripts));
}

TEST(what_writes_or_starts_a_program_is_shell) {
    static const char *const scripts[] = {
        "make",
        "./cat a",
        "/tmp/cat a",
        "cat a; rm a",
        "cat a | sh",
        "cat a\nrm a",
        "PATH=. cat a",
        "sed -i s/a/b/ a",
        "sed -n '1w b' a",
        "sed -n '1e id' a",
        "sed -n 1p a -i",
        "sed -n -f script a",
        "rg --pre=sh x",
        "rg '--pre' sh x",
        "rg -z x",
        "rg -nz x",
        "rg x *",
        "rg x --p?e=sh",
        "find . -delete",
        "find . -exec rm '{}' +",
        "find . -fprint a",
        "git commit",
        "git -c core.pager=sh log",
        "git diff --output=a",
        "git grep -Osh x",
        "git -C log commit",
        "git -p log",
        "sort -o a",
        "sort --compress-program=sh",
        "uniq a b",
        "uniq - b",
        "printf -v PATH .",
        "printf %n PATH",
    };
    expect_all(TOOL_SHELL, scripts, G_N_ELEMENTS(scripts));
}

TEST(what_is_not_understood_is_shell) {
    static const char *const scripts[] = {
        "cat a > b",
        "cat a >>b",
        "cat a 2>/dev/nullx",
        "cat <(rm a)",
        "cat <<E\nE",
        "cat $(rm a)",
        "cat \"$(rm a)\"",
        "cat \"`rm a`\"",
        "cat $FILE",
        "cat \"${x:=y}\"",
        "cat $'a'",
        "cat {a,b}",
        "(cat a)",
        "cat a &",
        "cat a |& cat",
        "cat a # '\nrm a #'",
        "cat 'a",
        "cat \"a",
        "cat \"a$",
        "cat a\\",
        "cat \"$\\\n(rm a)\"",
        "cat '\xff' | \xff",
    };
    expect_all(TOOL_SHELL, scripts, G_N_ELEMENTS(scripts));
}

TEST(only_a_plain_call_of_a_shell_is_unwrapped) {
    static const struct {
        const char *command, *script; /* NULL for the command itself */
    } rows[] = {
        {"/bin/bash -lc 'cat a'", "cat a"},
        {"sh -c ls", "ls"},
        {"/bin/bash -lc 'rg \"a$\" '\"'b c' \\\\\"'$X'", "rg \"a$\" 'b c' \\$X"},
        {"./bash -lc 'cat a'", NULL},
        {"/bin/bash -lc 'cat a' b", NULL},
        {"/bin/bash -lc 'cat a'; rm a", NULL},
        {"python3 -c ls", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *script = readonly_command_unwrap(rows[i].command);
        EXPECT(g_str_equal(script, rows[i].script ?: rows[i].command), "`%s` gave `%s`", rows[i].command,
               script);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_is_read),
        cmocka_unit_test(searching_is_search),
        cmocka_unit_test(what_writes_or_starts_a_program_is_shell),
        cmocka_unit_test(what_is_not_understood_is_shell),
        cmocka_unit_test(only_a_plain_call_of_a_shell_is_unwrapped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
