/* Splits output into lines, and gives each to the readers that could want it. */
#include "spec/text/escapes.h"
#include "verify/results/reader.h"

#include <string.h>

enum { CHUNK = 64 << 10, LONGEST_LINE = 8 << 10 };
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct scan {
    struct reader *readers;
    size_t count;
    const struct regex *waking; /* matches the lines that an idle reader has a rule for */
    bool any_awake;
    struct reader *quoting;
};

static const struct regex *waking_pattern(const struct dialect *const *dialects, size_t count) {
    g_autoptr(GString) pattern = g_string_new("(?n)\\A(?:(*FAIL)");
    for (size_t i = 0; i < count; i++)
        for (const struct rule *rule = dialects[i]->rules; rule->pattern; rule++)
            if (rule->modes & IDLE)
                g_string_append(g_string_append_c(pattern, '|'), rule->pattern);
    return regex_constant(g_string_append_c(pattern, ')')->str);
}

static void offer(struct scan *scan, struct subject line, bool wakes) {
    struct reader *only = scan->quoting;
    scan->any_awake = false;
    scan->quoting = NULL;
    for (struct reader *reader = scan->readers; reader < scan->readers + scan->count; reader++) {
        if (only ? reader == only : wakes || reader->mode != IDLE)
            reader_feed(reader, line);
        scan->any_awake |= reader->mode != IDLE;
        if (!scan->quoting && (reader->mode & reader->dialect->quoting))
            scan->quoting = reader;
    }
}

static void read_line(struct scan *scan, const char *start, const char *end) {
    struct subject line = {start, MIN((size_t)(end - start), LONGEST_LINE), false};
    while (line.size && g_ascii_isspace(start[line.size - 1]))
        line.size--;
    if (!line.size)
        return;
    bool wakes = regex_capture(scan->waking, line, NULL);
    if (!wakes && !scan->any_awake)
        return;
    g_autofree char *valid =
        g_utf8_validate_len(start, line.size, NULL) ? NULL : g_utf8_make_valid(start, (gssize)line.size);
    offer(scan, valid ? (struct subject){valid, strlen(valid), false} : line, wakes);
}

/* Reads the whole lines of `text`, and leaves in it the start of the next. */
static void read_lines(struct scan *scan, GString *text) {
    char *start = text->str, *last = text->str + text->len;
    for (char *p = start; (p = memchr(p, '\r', (size_t)(last - p)));)
        *p = '\n';
    for (char *end; (end = memchr(start, '\n', (size_t)(last - start))); start = end + 1)
        read_line(scan, start, end);
    g_string_erase(text, 0, start - text->str);
    g_string_truncate(text, LONGEST_LINE);
}

struct test_results *output_read(struct subject output, const struct dialect *const *dialects, size_t count) {
    if (!output.size)
        return NULL;
    g_autofree struct reader *readers = g_new(struct reader, count);
    struct scan scan = {.readers = readers, .count = count, .waking = waking_pattern(dialects, count)};
    for (size_t i = 0; i < count; i++)
        reader_init(&readers[i], dialects[i]);

    struct plain_reader plain = {.text = output};
    if (output.size >= strlen(BYTE_ORDER_MARK) &&
        !memcmp(output.bytes, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        plain.at = strlen(BYTE_ORDER_MARK);
    g_autoptr(GString) text = g_string_new(NULL);
    while (plain.at < output.size) {
        plain_read(&plain, CHUNK, text);
        read_lines(&scan, text);
    }
    read_line(&scan, text->str, text->str + text->len);

    GPtrArray *accounts = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(accounts, reader_end(&readers[i]));
    return results_new(accounts);
}

struct test_results *results_read_output(struct subject output) {
    static const struct dialect *const dialects[] = {&pytest_dialect, &unittest_dialect, &tap_dialect,
                                                     &node_dialect,   &jest_dialect,     &vitest_dialect,
                                                     &mocha_dialect,  &go_dialect,       &cargo_dialect,
                                                     &ctest_dialect,  &gtest_dialect,    &surefire_dialect};
    return output_read(output, dialects, G_N_ELEMENTS(dialects));
}
