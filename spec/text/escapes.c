/* The grammar is that of ECMA-48. */
#include "spec/text/escapes.h"

#include <string.h>

#define ESCAPE '\033'
#define SHIFT_IN '\017'

enum { MAX_SEQUENCE_SIZE = 1 << 20, STRIDE = 1 << 20 };

static const char *skip_range(const char *p, const char *end, char low, char high) {
    while (p < end && *p >= low && *p <= high)
        p++;
    return p;
}

/* A string that is not closed on its line is taken for text, so that it can hide nothing. */
static const char *skip_string(const char *start, const char *end) {
    const char *p = start;
    while (p < end && *p != '\a' && *p != ESCAPE && *p != '\n')
        p++;
    if (p < end && *p == '\a')
        return p + 1;
    return end - p >= 2 && p[0] == ESCAPE && p[1] == '\\' ? p + 2 : start;
}

/* A sequence that is cut short ends where it stops making sense. */
const char *escapes_skip(const char *p, const char *end) {
    if (p == end)
        return p;
    if (*p == ']' || *p == 'P' || *p == 'X' || *p == '^' || *p == '_')
        return skip_string(p + 1, end);
    p = skip_range(*p == '[' ? skip_range(p + 1, end, '0', '?') : p, end, ' ', '/');
    p += p < end && *p >= '0' && *p <= '~';
    return p + (p < end && *p == SHIFT_IN); /* part of `tput sgr0` under screen, tmux and Linux's console */
}

/* Whether the sequence from `p` to `end` erases the line, or takes the cursor to the start of one. */
static bool begins_line(const char *p, const char *end) {
    enum { NARROWEST_TERMINAL = 80, LARGEST_COUNT = 10000 };
    if (end - p < 3 || p[1] != '[' || end[-1] == 'm')
        return false;
    int last = 0;
    for (p += 2; p < end - 1; p++)
        last = g_ascii_isdigit(*p) ? MIN(last * 10 + *p - '0', LARGEST_COUNT) : 0;
    switch (*p) {
    case 'E':
    case 'F':
        return true;
    case 'G':
    case 'H':
        return last <= 1;
    case 'K':
        return last >= 1;
    case 'D':
        return last >= NARROWEST_TERMINAL;
    default:
        return false;
    }
}

/* Reads one sequence, or at most `count` bytes of text, and returns the plain text of that. */
static struct subject read_piece(struct plain_reader *reader, size_t count) {
    const char *p = reader->text.bytes + reader->at;
    size_t left = reader->text.size - reader->at;
    if (*p != ESCAPE) {
        size_t most = MIN(MIN(left, count), STRIDE);
        const char *end = memchr(p, ESCAPE, most) ?: p + most;
        reader->at += (size_t)(end - p);
        return (struct subject){p, (size_t)(end - p), false};
    }
    const char *end = escapes_skip(p + 1, p + MIN(left, MAX_SEQUENCE_SIZE));
    reader->at += (size_t)(end - p);
    bool return_follows = reader->at < reader->text.size && *end == '\r';
    return (struct subject){"\r", reader->mid_line && !return_follows && begins_line(p, end), false};
}

void plain_read(struct plain_reader *reader, size_t count, GString *out) {
    while (count && reader->at < reader->text.size) {
        size_t before = reader->at;
        struct subject piece = read_piece(reader, count);
        if (piece.size) {
            char last = piece.bytes[piece.size - 1];
            reader->mid_line = last != '\n' && last != '\r';
            count -= piece.size;
            if (out)
                g_string_append_len(out, piece.bytes, (gssize)piece.size);
        }
        if (reader->at / STRIDE != before / STRIDE)
            subject_release(reader->text, reader->at);
    }
}

GString *escapes_strip(struct subject text) {
    GString *plain = g_string_sized_new(text.size);
    plain_read(&(struct plain_reader){.text = text}, text.size, plain);
    return plain;
}

bool escapes_any(struct subject text) {
    return text.size && memchr(text.bytes, ESCAPE, text.size);
}
