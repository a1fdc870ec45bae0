/* Tells which format a file of results has. */
#include "spec/text/failure.h"
#include "spec/text/text.h"
#include "verify/results/reader.h"

#include <string.h>

static const struct {
    char first;
    struct runner runner;
    bool (*read)(const char *text, GPtrArray *entries, GError **error);
} formats[] = {
    {'<', {.name = "JUnit XML"}, junit_read},
    {'{', {.name = "CTRF"}, ctrf_read},
};

struct test_results *results_read_file(struct subject content, GError **error) {
    g_autoptr(GBytes) bytes = g_bytes_new_static(content.size ? content.bytes : "", content.size);
    bool whole = true;
    g_autofree char *text = text_decode(bytes, &whole);
    if (!whole) {
        /* Tests print all sorts of bytes, and runners copy them into their reports. */
        g_free(text);
        text = g_utf8_make_valid(content.bytes, (gssize)content.size);
    }
    const char *start = text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0);
    char first = start[strspn(start, " \t\r\n")];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (first != formats[i].first)
            continue;
        g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(entry_free);
        if (!formats[i].read(start, entries, error))
            return NULL;
        struct account *account = account_new(&formats[i].runner);
        account_add_run(account, entries, NULL, 0);
        GPtrArray *accounts = g_ptr_array_new();
        g_ptr_array_add(accounts, account);
        return results_new(accounts);
    }
    struct test_results *results = output_read((struct subject){start, strlen(start), false},
                                               &(const struct dialect *){&tap_dialect}, 1);
    if (!results)
        fail(error, first ? "line 1: it is not JUnit XML, CTRF, or TAP with a plan" : "it is empty");
    return results;
}
