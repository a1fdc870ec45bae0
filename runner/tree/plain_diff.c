#include "runner/tree/plain_diff.h"

#include <string.h>
#include <sys/stat.h>

/* A hunk ends at twice as many common lines as it shows around itself, so that no two hunks overlap. */
enum { CONTEXT = 3, COMMON_RUN = 2 * CONTEXT, LOOK_AHEAD = 64, SNIFFED = 8000 };

/* The start of a line. */
struct cursor {
    const char *at, *end;
    size_t line; /* from 0 */
};

struct pair {
    struct cursor old, new;
};

char *plain_diff_quote(const char *prefix, const char *path) {
    g_autofree char *escaped = g_strescape(path, NULL);
    return g_strconcat("\"", prefix, escaped, "\"", NULL);
}

unsigned plain_diff_mode(unsigned mode) {
    return S_ISLNK(mode) ? S_IFLNK : S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
}

static struct cursor skip(struct cursor cursor, int lines) {
    for (; lines > 0 && cursor.at < cursor.end; lines--, cursor.line++) {
        const char *newline = memchr(cursor.at, '\n', (size_t)(cursor.end - cursor.at));
        cursor.at = newline ? newline + 1 : cursor.end;
    }
    return cursor;
}

static struct pair skip_both(struct pair pair, int lines) {
    return (struct pair){skip(pair.old, lines), skip(pair.new, lines)};
}

static bool is_over(struct pair pair) {
    return pair.old.at == pair.old.end && pair.new.at == pair.new.end;
}

/* Whether the next lines are the same, or all that is left if that is less. */
static bool agree(struct pair pair, int lines) {
    if (pair.old.at < pair.old.end && pair.new.at < pair.new.end &&*pair.old.at != *pair.new.at)
        return false;
    struct pair next = skip_both(pair, lines);
    return next.old.at - pair.old.at ==
           next.new.at -
               pair.new.at &&memcmp(pair.old.at, pair.new.at, (size_t)(next.old.at - pair.old.at)) ==
           0;
}

/* Where the texts agree again. Lines that were added or removed are looked for at the start, and then as
 * seldom as keeps the cost linear. */
static struct pair find_common(struct pair pair) {
    for (int step = 0; !agree(pair, COMMON_RUN); step++, pair = skip_both(pair, 1)) {
        struct pair removed = pair, added = pair;
        for (int i = 0; (step < CONTEXT || step % (8 * LOOK_AHEAD) == 0) && i < LOOK_AHEAD; i++) {
            removed.old = skip(removed.old, 1);
            added.new = skip(added.new, 1);
            if (agree(removed, COMMON_RUN))
                return removed;
            if (agree(added, COMMON_RUN))
                return added;
        }
    }
    return pair;
}

static void put_lines(FILE *out, char sign, struct cursor from, struct cursor to) {
    for (struct cursor next; from.at < to.at; from = next) {
        next = skip(from, 1);
        (void)fputc_unlocked(sign, out);
        (void)fwrite_unlocked(from.at, 1, (size_t)(next.at - from.at), out);
        if (next.at[-1] != '\n')
            (void)fputs("\n\\ No newline at end of file\n", out);
    }
}

static void put_hunk(FILE *out, struct pair start, struct pair differing, struct pair common) {
    struct pair end = skip_both(common, CONTEXT);
    size_t old = end.old.line - start.old.line, new = end.new.line - start.new.line;
    (void)fprintf(out, "@@ -%zu,%zu +%zu,%zu @@\n", start.old.line + !!old, old, start.new.line + !!new, new);
    put_lines(out, ' ', start.old, differing.old);
    put_lines(out, '-', differing.old, common.old);
    put_lines(out, '+', differing.new, common.new);
    put_lines(out, ' ', common.old, end.old);
}

static void put_hunks(FILE *out, struct pair pair) {
    struct pair recent[CONTEXT];
    for (size_t same = 0; !is_over(pair);) {
        if (agree(pair, 1)) {
            recent[same++ % CONTEXT] = pair;
            pair = skip_both(pair, 1);
            continue;
        }
        struct pair common = find_common(pair);
        put_hunk(out, same ? recent[same < CONTEXT ? 0 : same % CONTEXT] : pair, pair, common);
        pair = common;
        same = 0;
    }
}

static bool is_text(unsigned mode, struct subject text) {
    return !mode || (S_ISREG(mode) && !memchr(text.bytes, '\0', MIN(text.size, SNIFFED)));
}

bool plain_diff_write(FILE *out, const struct edit *edit, struct subject old, struct subject new) {
    if (!is_text(edit->before.mode, old) || !is_text(edit->after.mode, new))
        return false;
    g_autofree char *a = plain_diff_quote("a/", edit->path), *b = plain_diff_quote("b/", edit->path);
    unsigned old_mode = plain_diff_mode(edit->before.mode), new_mode = plain_diff_mode(edit->after.mode);
    bool differs = old.size != new.size || memcmp(old.bytes, new.bytes, old.size) != 0;
    if (differs || old_mode != new_mode)
        (void)fprintf(out, "diff --git %s %s\n", a, b);
    if (!edit->before.mode)
        (void)fprintf(out, "new file mode %o\n", new_mode);
    else if (!edit->after.mode)
        (void)fprintf(out, "deleted file mode %o\n", old_mode);
    else if (old_mode != new_mode)
        (void)fprintf(out, "old mode %o\nnew mode %o\n", old_mode, new_mode);
    if (!differs)
        return true;
    (void)fprintf(out, "--- %s\n+++ %s\n", edit->before.mode ? a : "/dev/null",
                  edit->after.mode ? b : "/dev/null");
    put_hunks(out, (struct pair){{old.bytes, old.bytes + old.size, 0}, {new.bytes, new.bytes + new.size, 0}});
    return true;
}
