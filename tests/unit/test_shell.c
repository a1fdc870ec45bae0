#include "tests/unit/unit.h"

#include "spec/plan/script.h"
#include "spec/text/shell.h"

/* Each command in brackets, with commas between its words. */
static char *commands_of(const char *text) {
    g_auto(ShellScript) script = shell_scan(text, NULL);
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < script.commands->len; i++) {
        g_autofree char *words = g_strjoinv(",", script.commands->pdata[i]);
        g_string_append_printf(out, "[%s]", words);
    }
    return g_string_free(out, false);
}

TEST(finds_the_commands) {
    static const char *const rows[][2] = {
        {"", ""},
        {"a b; c && d || e | f & g\nh", "[a,b][c][d][e][f][g][h]"},
        {"a 'b; c' \"d | e\" f\\;g", "[a,b; c,d | e,f;g]"},
        {"a \"b\\'c\" $'d\\'e' f", "[a,b\\'c,d\\'e,f]"},
        {"a \\\n b\\\nc", "[a,bc]"},
        {"(a; b) ; { c; }", "[a][b][{,c][}]"},
        {">x a 2>&1 b <y c&>z 3 >>w", "[a,b,c,3]"},
        {"a # b; c\nd e#f", "[a][d,e#f]"},
        {"a x$(b \"$(c)\")y z", "[c][b,$()][a,x$()y,z]"},
        {"a `b c` \"`d`\" '`e`'", "[b,c][d][a,$(),$(),`e`]"},
        {"a \"$(case b in c) d;; esac)\" e", "[case,b,in,c][d][esac][a,$(),e]"},
        {"a $((1 << 2))\nb", "[1][2][a,$()][b]"},
        {"a <<E; b\nc 'd\n$(e)\nE\nf", "[a][b][e][f]"},
        {"a <<'E' <<-F\n$(b)\n\tE\nE\nc\n\tF\nd", "[a][d]"},
        {"a <<<b\nc", "[a][c]"},
        {"a 'b", "[a,b]"},
        {"a $(b", "[b][a,$()]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *found = commands_of(rows[i][0]);
        EXPECT(g_str_equal(found, rows[i][1]), "<%s> gave %s", rows[i][0], found);
    }
}

TEST(says_what_a_word_holds) {
    static const struct {
        const char *word;
        unsigned syntax;
    } rows[] = {
        {"'$a*'\\?\"[b]\"", 0},
        {"\"$a\"*", SHELL_VARIABLE | SHELL_GLOB},
        {"\"`a`\"", SHELL_SUBSTITUTION},
        {"a[bc]", SHELL_GLOB},
        {"a[b\\ c]", SHELL_DOUBTFUL},
        {"a{1..3}", SHELL_BRACES | SHELL_DOUBTFUL},
        {"~/a~", SHELL_HOME},
        {"$'a'", SHELL_SPECIAL_QUOTES},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_auto(ShellScript) script = shell_scan(rows[i].word, NULL);
        unsigned syntax = g_array_index(script.tokens, struct shell_token, 0).syntax;
        EXPECT(syntax == rows[i].syntax, "<%s> holds %u", rows[i].word, syntax);
    }
}

TEST(a_value_is_quoted_for_where_it_stands) {
    static const char *const rows[][2] = {
        {"a ${{ x }}", "a \"${V1}\""},
        {"a \"${{ x }}\" '${{ x }}'", "a \"${V1}\" ''\"${V2}\"''"},
        {"a \"$(b ${{ x }})\"", "a \"$(b \"${V1}\")\""},
        {"a $(( (${{ x }}) )) # ${{ x }}", "a $(( (${V1}) )) # "},
        {"a <<E\n'${{ x }}'\nE\nb ${{ x }}", "a <<E\n'${V1}'\nE\nb \"${V2}\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct script_value));
        g_autofree char *rewritten = script_rewrite(rows[i][0], values, NULL);
        g_autoptr(GString) shortened = g_string_new(rewritten);
        g_string_replace(shortened, SCRIPT_VARIABLE, "V", 0);
        EXPECT(g_str_equal(shortened->str, rows[i][1]), "<%s> gave <%s>", rows[i][0], shortened->str);
    }
}

TEST(deep_nesting_is_reported_and_needs_no_deep_stack) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int depth = 1; depth <= 100000; depth++) {
        g_string_append(text, "\"$(");
        if (depth != SHELL_MAX_DEPTH && depth != 100000)
            continue;
        g_auto(ShellScript) script = shell_scan(text->str, NULL);
        EXPECT(script.too_deep == (depth > SHELL_MAX_DEPTH), "at depth %d", depth);
    }
}

TEST(a_script_of_the_project_is_no_wrapper) {
    assert_true(shell_precedes_program("/usr/bin/env") && shell_precedes_program("nohup"));
    assert_false(shell_precedes_program("./env") || shell_precedes_program("tools/run"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_commands),
        cmocka_unit_test(says_what_a_word_holds),
        cmocka_unit_test(a_value_is_quoted_for_where_it_stands),
        cmocka_unit_test(deep_nesting_is_reported_and_needs_no_deep_stack),
        cmocka_unit_test(a_script_of_the_project_is_no_wrapper),
    };
    return cmocka_run_group_tests_name("shell", tests, NULL, NULL);
}
