#include "spec/text/text.h"

#include "spec/text/escapes.h"
#include "spec/text/failure.h"

#include <stdio.h>
#include <string.h>

static bool read_bytes(const char *path, GString *bytes, GError **error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail_errno(error, "cannot read %s", path);
    char block[16 << 10];
    while (bytes->len <= TEXT_FILE_LIMIT && !feof(file) && !ferror(file))
        g_string_append_len(bytes, block, (gssize)fread(block, 1, sizeof block, file));
    bool ok = !ferror(file) || fail_errno(error, "cannot read %s", path);
    (void)fclose(file);
    return ok && (bytes->len <= TEXT_FILE_LIMIT ||
                  fail(error, "%s is larger than the limit of %d MiB", path, TEXT_FILE_LIMIT >> 20));
}

static void end_lines_in_lf(char *text) {
    char *to = strchr(text, '\r');
    if (!to)
        return;
    for (const char *from = to; *from; from++)
        if (from[0] != '\r' || from[1] != '\n')
            *to++ = (char)(*from == '\r' ? '\n' : *from);
    *to = '\0';
}

GBytes *text_read_file(const char *path, GError **error) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    return read_bytes(path, bytes, error) ? g_string_free_to_bytes(g_steal_pointer(&bytes)) : NULL;
}

char *text_decode(GBytes *file, bool *whole) {
    gsize size;
    const char *bytes = g_bytes_get_data(file, &size) ?: "", *end;
    g_autofree char *converted = NULL;
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        converted = g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL);
    bytes = converted ?: bytes;
    size = converted ? size : g_bytes_get_size(file);
    size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *whole = g_utf8_validate_len(bytes, size, &end);
    char *text = g_strndup(bytes + mark, (size_t)(end - bytes) - mark);
    end_lines_in_lf(text);
    return text;
}

size_t text_character_start(const char *bytes, size_t at) {
    for (int i = 0; i < 3 && at > 0 && (bytes[at] & 0xc0) == 0x80; i++)
        at--;
    return at;
}

char *text_excerpt(const char *bytes, size_t size, size_t head, size_t tail) {
    if (size <= head + tail)
        return size ? g_utf8_make_valid(bytes, (gssize)size) : g_strdup("");
    size_t head_end = text_character_start(bytes, head);
    size_t tail_start = tail ? text_character_start(bytes, size - tail) : size;
    g_autofree char *first = g_utf8_make_valid(bytes, (gssize)head_end);
    g_autofree char *last = g_utf8_make_valid(bytes + tail_start, (gssize)(size - tail_start));
    return g_strdup_printf("%s%s[… %zu bytes cut …]%s%s", first, head ? "\n" : "", tail_start - head_end,
                           tail ? "\n" : "", last);
}

char *text_one_line(const char *text, size_t limit) {
    size_t size = strnlen(text, limit + 1);
    g_autofree char *start =
        g_utf8_make_valid(text, (gssize)(size > limit ? text_character_start(text, limit) : size));
    return g_strconcat(g_strstrip(g_strdelimit(start, "\r\n\t", ' ')), size > limit ? "…" : "", NULL);
}

size_t text_size_less_newlines(const char *bytes, size_t size) {
    /* Bounded, so that a flood of blank lines is not paged in. */
    size_t least = size - MIN(size, (size_t)1 << 20);
    while (size > least && (bytes[size - 1] == '\n' || bytes[size - 1] == '\r'))
        size--;
    return size;
}

void text_append_fenced(GString *out, const char *text) {
    size_t longest = 2;
    for (const char *run = strchr(text, '`'); run; run = strchr(run + strspn(run, "`"), '`'))
        longest = MAX(longest, strspn(run, "`"));
    g_autofree char *fence = g_strnfill(longest + 1, '`');
    g_string_append_printf(out, "%s\n%s%s%s\n", fence, text, g_str_has_suffix(text, "\n") ? "" : "\n", fence);
}

void text_append_printable(GString *out, const char *text) {
    for (const char *p = text, *end = text + strlen(text); p < end; p++) {
        if (*p == '\033') {
            p = escapes_skip(p + 1, end) - 1;
        } else if (p[0] == '\xc2' && (p[1] & 0xe0) == 0x80) {
            p++; /* U+0080 to U+009F, which terminals also obey */
        } else if (!g_ascii_iscntrl(*p) || *p == '\n' || *p == '\t') {
            g_string_append_c(out, *p);
        }
    }
}

void text_free_string(void *string) {
    g_string_free(string, true);
}

int text_index(const char *const *words, const char *word) {
    for (int i = 0; word && words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

int text_flag(const char *text) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (int i = 0; i < (int)G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(text, words[i]) == 0)
            return i % 2;
    return -1;
}

enum { MAX_SPELLING_SIZE = 64 };

/* Edit distance, with a swap of neighbours as one edit and case ignored. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    unsigned char cost[MAX_SPELLING_SIZE + 1][MAX_SPELLING_SIZE + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            int best = (int)MAX(i, j);
            if (i && j) {
                int change = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
                best = MIN(cost[i - 1][j - 1] + change, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a_size][b_size];
}

void spelling_offer(struct spelling *spelling, const char *candidate) {
    size_t word_size = strlen(spelling->word), size = strlen(candidate);
    if (word_size > MAX_SPELLING_SIZE || size > MAX_SPELLING_SIZE)
        return;
    size_t distance = edit_distance(spelling->word, word_size, candidate, size);
    bool names_cell = word_size && strchr(candidate, '[') && strstr(candidate, spelling->word);
    if ((distance <= (word_size + 1) / 3 || names_cell) &&
        (!spelling->best || distance < spelling->distance)) {
        spelling->best = candidate;
        spelling->distance = distance;
    }
}

int text_compare(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}
