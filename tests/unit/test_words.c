#include "tests/unit/unit.h"

#include "spec/plan/words.h"

#define REMEDY "the remedy"

TEST(splits_as_a_shell_does) {
    static const struct {
        const char *text, *words[6];
    } rows[] = {
        {"", {0}},
        {" \t\n", {0}},
        {"  make \t -j2 all\n\n", {"make", "-j2", "all"}},
        {"a 'b c' \"d e\" f\\ g", {"a", "b c", "d e", "f g"}},
        {"a'b'\"c\"d", {"abcd"}},
        {"a '' \"\"", {"a", "", ""}},
        {"a \"it's\" 'say \"x\"'", {"a", "it's", "say \"x\""}},
        {"a 'b\\' \"c\\\"\\\\\\$\\n\"", {"a", "b\\", "c\"\\$\\n"}},
        {"a \\\n  b\\\nc", {"a", "bc"}},
        {"a 'b\nc'", {"a", "b\nc"}},
        {"a '|' \"*\" \\; '$X `y`'", {"a", "|", "*", ";", "$X `y`"}},
        {"a B=1 c~ d#e 5$", {"a", "B=1", "c~", "d#e", "5$"}},
        {"[ -e a ]", {"[", "-e", "a", "]"}},
        {"find -exec ls {} +", {"find", "-exec", "ls", "{}", "+"}},
        {"é 完了", {"é", "完了"}},
        {"a ${{ params.x }} b", {"a", "${{ params.x }}", "b"}},
        {"a -D${{ x }}/${{ y }}.c", {"a", "-D${{ x }}/${{ y }}.c"}},
        {"a '${{ x || 'b c' }}'", {"a", "${{ x || 'b c' }}"}},
        {"a ${{ (x && '}} |') }}", {"a", "${{ (x && '}} |') }}"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;
        g_auto(GStrv) words = words_split(rows[i].text, REMEDY, &error);
        EXPECT(words, "<%s> was refused: %s", rows[i].text, error->message);
        g_autofree char *joined = g_strjoinv("><", words);
        EXPECT(g_strv_equal((const char **)words, rows[i].words), "<%s> gave <%s>", rows[i].text, joined);
    }
}

TEST(refuses_what_needs_a_shell) {
    static const struct {
        const char *text, *reason;
    } rows[] = {
        {"a|b", "operator"},
        {"a && b", "operator"},
        {"a;", "operator"},
        {"a >b", "operator"},
        {"a <b", "operator"},
        {"(a)", "operator"},
        {"a ${{ x }}|b", "operator"},
        {"a $B", "variable"},
        {"a \"${B}\"", "variable"},
        {"a $?", "variable"},
        {"a \"$(b)\"", "substitution"},
        {"a `b`", "substitution"},
        {"a 'b'*", "glob"},
        {"a b?", "glob"},
        {"a [bc]", "glob"},
        {"a {b,c}", "brace"},
        {"a {1..3}", "brace"},
        {"a ~/b", "home"},
        {"a # b", "comment"},
        {"a $'\\n'", "quoting"},
        {" A_1=b c", "setting a variable"},
        {"a\nb", "second command"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(GError) error = NULL;
        g_auto(GStrv) words = words_split(rows[i].text, REMEDY, &error);
        EXPECT(!words, "<%s> was accepted", rows[i].text);
        EXPECT(contains(error->message, rows[i].reason) && contains(error->message, REMEDY), "<%s>: %s",
               rows[i].text, error->message);
    }
}

TEST(refuses_an_open_quote) {
    static const char *const texts[] = {"a 'b", "a \"b", "a \"b\\\"", "a 'b''"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        g_auto(GStrv) words = words_split(texts[i], REMEDY, &error);
        EXPECT(!words && contains(error->message, "never closed"), "<%s>", texts[i]);
    }
}

TEST(undoes_the_quoting_of_any_word) {
    static const char alphabet[] = "ab \t\n'\"\\|&;<>()$`*?[]~#=,";
    for (guint32 seed = 1; seed <= 2000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        char word[12] = {0};
        for (int i = g_rand_int_range(random, 0, sizeof word); i-- > 0;)
            word[i] = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
        g_autofree char *quoted = g_shell_quote(word);
        g_auto(GStrv) words = words_split(quoted, REMEDY, NULL);
        EXPECT(words && g_strv_equal((const char **)words, (const char *[]){word, NULL}), "seed %u: %s", seed,
               quoted);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splits_as_a_shell_does),
        cmocka_unit_test(refuses_what_needs_a_shell),
        cmocka_unit_test(refuses_an_open_quote),
        cmocka_unit_test(undoes_the_quoting_of_any_word),
    };
    return cmocka_run_group_tests_name("words", tests, NULL, NULL);
}
