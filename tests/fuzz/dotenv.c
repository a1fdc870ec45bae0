/* Any bytes can be read as a .env file. Each value reads the same when it is written out again in quotes, and
 * each password that is found in it is masked. */
#include "tests/fuzz/fuzz.h"

#include "spec/plan/secret_guess.h"
#include "spec/text/dotenv.h"
#include "spec/text/mask.h"

#include <string.h>

static void keep_value(void *kept, const struct dotenv_entry *entry) {
    g_assert(!*(char **)kept);
    *(char **)kept = g_strdup(entry->value);
}

static void check_password(G_GNUC_UNUSED void *data, const char *written, const char *decoded) {
    g_autoptr(Mask) mask = NULL;
    mask_add(&mask, decoded);
    g_assert(*written && (!mask || mask_finds(mask, (struct subject){decoded, strlen(decoded), false})));
}

static void check_entry(G_GNUC_UNUSED void *data, const struct dotenv_entry *entry) {
    g_assert(*entry->name && strlen(entry->value) <= strlen(entry->written));
    g_autoptr(GString) line = g_string_new("A=\"");
    for (const char *p = entry->value; *p; p++) {
        if (strchr("\"\\\r", *p))
            g_string_append_c(line, '\\');
        g_string_append_c(line, *p == '\r' ? 'r' : *p);
    }
    g_string_append_c(line, '"');
    g_autoptr(GBytes) file = g_bytes_new(line->str, line->len);
    g_autofree char *again = NULL;
    dotenv_read(file, keep_value, &again);
    g_assert(g_strcmp0(again, entry->value) == 0);
    guess_url_passwords(entry->value, check_password, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GBytes) file = g_bytes_new(data, size);
    dotenv_read(file, check_entry, NULL);
    return 0;
}
