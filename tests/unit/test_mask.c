#include "tests/unit/unit.h"

#include "spec/text/mask.h"

static const struct row {
    const char *label, *secrets[3], *text, *masked;
} rows[] = {
    {"twice", {"hunter2"}, "a hunter2 b hunter2", "a *** b ***"},
    {"only its start", {"hunter2"}, "hunter hunt", "hunter hunt"},
    {"overlapping", {"abcd", "cdef"}, "<abcdef>", "<***>"},
    {"one within another", {"bc", "abcd"}, "abcd abc", "*** a***"},
    {"overlapping itself", {"abab"}, "ababab!", "***!"},
    {"quote and backslash", {"a\"b\\c"}, "<a\\\"b\\\\c>", "<***>"},
    {"escaped twice", {"a\"b"}, "<a\\\\\\\"b>", "<***>"},
    {"slash", {"a/b"}, "<a\\/b>", "<***>"},
    {"unicode", {"é🙂"}, "\\u00e9\\ud83d\\ude42 \\u00E9\\uD83D\\uDE42", "*** ***"},
    {"html", {"a<b&c"}, "a\\u003cb\\u0026c", "***"},
    {"lines", {"first-line\nsecond-line"}, "second-line, first-line\\nsecond-line", "***, ***"},
    {"in a URL", {"a b/c+é"}, "a%20b%2Fc%2B%C3%A9 a+b%2fc%2b%c3%a9 a%20b/c%2B%C3%A9", "*** *** ***"},
    {"as encoders differ", {"a~b*c!d e"}, "a%7Eb*c%21d+e a~b*c!d%20e a~b%2Ac%21d+e", "*** *** ***"},
    {"base64", {"Madeup55pw"}, "TWFkZXVwNTVwdw== TWFkZXVwNTVwdwo=", "*** ***wo="},
    {"base64 after a user", {"Madeup55pw"}, "dTpNYWRldXA1NXB3 YWJjOk1hZGV1cDU1cHc=", "dTp*** YWJjOk***"},
    {"base64 for URLs", {"made???up>>>"}, "bWFkZT8/P3VwPj4+ bWFkZT8_P3VwPj4-", "*** ***"},
    {"base64 too short to tell", {"abc"}, "YWJj", "YWJj"},
    {"blank", {" \n"}, "a \n b", "a \n b"},
};

static void expect_any_split(const struct mask *mask, const char *text, const char *expected, GRand *random,
                             const char *label) {
    for (int most = 1; most <= 16; most *= 2) {
        g_autoptr(GString) raw = g_string_new(NULL), masked = g_string_new(NULL);
        struct mask_stream stream = {.mask = mask};
        const char *rest = text;
        for (bool last = false; !last;) {
            size_t size = strnlen(rest, (size_t)g_rand_int_range(random, 0, most + 1));
            last = !rest[size] && g_rand_boolean(random);
            struct masked_piece piece = mask_stream_feed(&stream, rest, size, last);
            g_string_append_len(raw, piece.raw.bytes, (gssize)piece.raw.size);
            g_string_append_len(masked, piece.masked.bytes, (gssize)piece.masked.size);
            rest += size;
        }
        mask_stream_clear(&stream);
        EXPECT(g_str_equal(raw->str, text), "%s: '%s' came through as '%s'", label, text, raw->str);
        EXPECT(g_str_equal(masked->str, expected), "%s: '%s', not '%s'", label, masked->str, expected);
    }
}

TEST(known_forms_are_masked_whole_and_in_pieces) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (const struct row *row = rows; row < rows + G_N_ELEMENTS(rows); row++) {
        g_autoptr(Mask) mask = NULL;
        for (int i = 0; row->secrets[i]; i++)
            mask_add(&mask, row->secrets[i]);
        g_autofree char *masked = mask_text(mask, row->text);
        EXPECT(g_str_equal(masked ?: row->text, row->masked), "%s: '%s'", row->label, or_null(masked));
        expect_any_split(mask, row->text, row->masked, random, row->label);
    }
}

/* Few letters, so that secrets overlap and nearly match all the time. */
static char *random_text(GRand *random, int least, int most) {
    GString *text = g_string_new(NULL);
    for (int size = g_rand_int_range(random, least, most + 1); size--;)
        g_string_append_c(text, "aaabb\"\\"[g_rand_int_range(random, 0, 7)]);
    return g_string_free(text, false);
}

TEST(any_split_masks_like_the_whole) {
    for (guint32 seed = 0; seed < 3000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Mask) mask = NULL;
        g_autofree char *label = g_strdup_printf("seed %u", seed), *text = random_text(random, 0, 80);
        g_auto(GStrv) secrets = g_new0(char *, 4);
        for (guint32 i = 0; i <= seed % 3; i++)
            mask_add(&mask, secrets[i] = random_text(random, 1, 6));
        g_autofree char *masked = mask_text(mask, text);
        for (int i = 0; secrets[i]; i++)
            EXPECT(!contains(masked ?: text, secrets[i]), "%s: '%s' still shows", label, secrets[i]);
        expect_any_split(mask, text, masked ?: text, random, label);
    }
}

TEST(a_secret_of_any_size_is_found_at_any_place) {
    for (int size = 1; size <= 20; size++) {
        g_autoptr(Mask) mask = NULL;
        g_autofree char *secret = g_strndup("ABCDEFGHIJKLMNOPQRST", (size_t)size);
        mask_add(&mask, secret);
        for (int place = 0; place < 12 * 12; place++) {
            g_autofree char *text = g_strdup_printf("%*s%s%*s", place / 12, "", secret, place % 12, ""),
                            *expected = g_strdup_printf("%*s***%*s", place / 12, "", place % 12, ""),
                            *masked = mask_text(mask, text);
            EXPECT(g_strcmp0(masked, expected) == 0, "'%s' became '%s'", text, or_null(masked));
        }
    }
}

TEST(no_part_of_a_secret_shows_at_a_cut) {
    g_autoptr(Mask) mask = NULL;
    mask_add(&mask, "SECRET");
    const char *text = "..SECRET....SECRETSECRET...SECRET.";
    for (size_t half = 1; half <= strlen(text); half++) {
        g_autoptr(GString) ends = mask_ends(mask, (struct subject){text, strlen(text), false}, half);
        EXPECT(!strpbrk(ends->str, "SECRT"), "halves of %zu: '%s'", half, ends->str);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_forms_are_masked_whole_and_in_pieces),
        cmocka_unit_test(any_split_masks_like_the_whole),
        cmocka_unit_test(a_secret_of_any_size_is_found_at_any_place),
        cmocka_unit_test(no_part_of_a_secret_shows_at_a_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
