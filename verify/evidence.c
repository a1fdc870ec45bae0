#include "verify/evidence.h"

#include "spec/text/escapes.h"
#include "spec/text/text.h"

#include <string.h>

enum {
    ERRORS_SIZE = 4000,
    TAIL_SIZE = 2500,
    LINE_SIZE = 400,
    LINES_AFTER_ERROR = 2,
};

static const char error_words[] =
    "(?i:error|fail|assert|panic|exception|traceback|expected|undefined)|^not ok";

static const char noise[] =
    "(?<![\\w.])\\d+(?:[.,]\\d+)? ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|m|min|minutes?)\\b"
    "|(?<![\\w.])\\d+m\\d+(?:\\.\\d+)?s"
    "|(?i:duration|elapsed|time|took)\\w*[\"':= ]+[\\d.]+"
    "|(?<![\\w:.])(?:\\d{4}-\\d\\d-\\d\\d[T ])?\\d\\d?:\\d\\d:\\d\\d(?:[.,]\\d+)?"
    "|\\b0x0{0,4}[5-7c][0-9a-f]{9,11}\\b|==\\d+==|(?i:\\bpid)[ :=]+\\d+"
    "|/fleetrun[-\\d]*/[0-9a-f]{16}/copy-\\d+"
    "|(?:/var)?/tmp/[^\\s:'\"]*|\\btmp[\\w.]{6,}";

/* A broken sequence could take a secret's first letter with it, so this masks before it strips. */
static GString *mask_and_strip(struct subject text, const struct mask *mask) {
    g_autoptr(GString) masked = mask_ends(mask, text, text.size);
    return escapes_strip(subject_of(masked));
}

GString *evidence_clean(struct subject output, const struct mask *mask) {
    size_t reach = 2 * (size_t)EVIDENCE_SEARCHED, half = EVIDENCE_SEARCHED;
    bool whole = output.size <= 2 * reach;
    struct subject head = {output.bytes, whole ? output.size : reach, false};
    struct subject tail = {output.bytes + output.size - (whole ? 0 : reach), whole ? 0 : reach, false};
    if (!escapes_any(head) && !escapes_any(tail))
        return mask ? mask_ends(mask, output, half) : NULL;
    g_autoptr(GString) plain = mask_and_strip(head, mask);
    g_autoptr(GString) end = mask_and_strip(tail, mask);
    /* Stay well clear of where the two were cut, which may be within a sequence or a secret. */
    half = whole ? half : MIN(plain->len, end->len) / 2;
    g_string_append_len(plain, end->str, (gssize)end->len);
    g_string_truncate(plain, text_size_less_newlines(plain->str, plain->len));
    return mask_ends(mask, subject_of(plain), half);
}

/* Appends the line at `at`, and returns where the next one starts. */
static size_t append_line(GString *out, struct subject text, size_t at) {
    const char *end = memchr(text.bytes + at, '\n', text.size - at) ?: text.bytes + text.size;
    size_t size = (size_t)(end - text.bytes) - at;
    g_autofree char *line = text_excerpt(text.bytes + at, size, LINE_SIZE, 0);
    g_string_append_printf(out, "%s\n", line);
    return MIN(text.size, at + size + 1);
}

char *evidence_excerpt(struct subject output) {
    size_t size = text_size_less_newlines(output.bytes, output.size);
    if (size <= ERRORS_SIZE + TAIL_SIZE)
        return text_excerpt(output.bytes, size, size, 0);
    GString *out = g_string_new(NULL);
    struct subject searched = {output.bytes, MIN(size - TAIL_SIZE, EVIDENCE_SEARCHED), false};
    for (size_t at = 0, found; out->len < ERRORS_SIZE;) {
        struct subject rest = {searched.bytes + at, searched.size - at, false};
        if (regex_search(regex_constant(error_words), rest, &found) != REGEX_MATCH)
            break;
        const char *before = memrchr(rest.bytes, '\n', found);
        if (before) {
            g_string_append(out, "[…]\n");
            at = (size_t)(before + 1 - searched.bytes);
        }
        for (int i = 0; i <= LINES_AFTER_ERROR && at < searched.size; i++)
            at = append_line(out, searched, at);
    }
    g_autofree char *tail = text_excerpt(output.bytes, size, 0, TAIL_SIZE);
    return g_string_free(g_string_append(out, tail), false);
}

struct digest evidence_digest(struct subject output) {
    size_t skipped = output.size - MIN(output.size, EVIDENCE_SEARCHED);
    struct subject end = {output.size ? output.bytes + skipped : "", output.size - skipped, false};
    g_autoptr(GString) plain = escapes_strip(end);
    g_autoptr(GString) steady = regex_remove_all(regex_constant(noise), subject_of(plain));
    return digest_of(steady->str, steady->len);
}
