#include "runner/tree/resolution.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"
#include "spec/text/regex.h"

#include <string.h>
#include <sys/stat.h>

/* A tally maps each word to how many more times some edits leave it than they found it. */
static GHashTable *tally_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static int tally_of(GHashTable *tally, const char *word) {
    return GPOINTER_TO_INT(g_hash_table_lookup(tally, word));
}

enum { FIRST_WIDE_LEAD = 0xe0 };

/* A version such as 2.31.0 is one word. So is each character of the scripts that use no spaces. */
static size_t find_word_end(struct subject text, size_t start) {
    const unsigned char *bytes = (const unsigned char *)text.bytes;
    if (bytes[start] >= FIRST_WIDE_LEAD)
        return MIN(start + (size_t)g_utf8_skip[bytes[start]], text.size);
    size_t end = start;
    while (end < text.size && bytes[end] < FIRST_WIDE_LEAD &&
           (g_ascii_isalnum(bytes[end]) || bytes[end] == '_' || bytes[end] > SCHAR_MAX ||
            (bytes[end] == '.' && end > start && end + 1 < text.size && g_ascii_isdigit(bytes[end - 1]) &&
             g_ascii_isdigit(bytes[end + 1]))))
        end++;
    return end;
}

/* Whether the tally adds this word, or a later version in place of one. */
static bool tally_covers(GHashTable *tally, const char *word) {
    if (tally_of(tally, word) > 0 || !strchr(word, '.'))
        return tally_of(tally, word) > 0;
    GHashTableIter words;
    void *other, *count;
    for (g_hash_table_iter_init(&words, tally); g_hash_table_iter_next(&words, &other, &count);)
        if (GPOINTER_TO_INT(count) > 0 && strchr(other, '.') && strverscmp(other, word) > 0)
            return true;
    return false;
}

/* Binary files have no words. */
static void tally_version(GHashTable *tally, const struct project *project, const struct version *version,
                          int step) {
    g_autoptr(GBytes) content =
        S_ISREG(version->mode) ? blob_load(project->blobs, &version->digest, NULL) : NULL;
    struct subject text = files_subject(content);
    if (!text.size || memchr(text.bytes, '\0', text.size))
        return;
    for (size_t start = 0, end; start < text.size; start = MAX(end, start + 1)) {
        end = find_word_end(text, start);
        char *word = end > start ? g_strndup(text.bytes + start, end - start) : NULL;
        if (word)
            g_hash_table_insert(tally, word, GINT_TO_POINTER(tally_of(tally, word) + step));
    }
}

static GHashTable *tally_edit(GHashTable *tally, const struct project *project, const struct edit *edit) {
    if (edit) {
        tally_version(tally, project, &edit->before, -1);
        tally_version(tally, project, &edit->after, 1);
    }
    return tally;
}

static char *load_without_spaces(const struct project *project, const struct version *version) {
    g_autoptr(GBytes) content = blob_load(project->blobs, &version->digest, NULL);
    struct subject text = files_subject(content);
    GString *kept = g_string_new(NULL);
    for (size_t i = 0; i < text.size; i++)
        if (!g_ascii_isspace(text.bytes[i]))
            g_string_append_c(kept, text.bytes[i] ?: ' ');
    return g_string_free(kept, false);
}

static bool only_moves_spaces(const struct project *project, const struct edit *edit) {
    if (!S_ISREG(edit->before.mode) || edit->before.mode != edit->after.mode)
        return false;
    g_autofree char *before = load_without_spaces(project, &edit->before),
                    *after = load_without_spaces(project, &edit->after);
    return g_str_equal(before, after);
}

/* Whether `side` adds words that `rival` does not, and the resolution lacks them all. `is_applied` says that
 * it began with them. */
static bool loses_side(GHashTable *resolution, GHashTable *side, GHashTable *rival, bool is_applied) {
    bool has_own = false;
    GHashTableIter words;
    void *word, *count;
    for (g_hash_table_iter_init(&words, side); g_hash_table_iter_next(&words, &word, &count);) {
        if (GPOINTER_TO_INT(count) <= 0 || tally_covers(rival, word))
            continue;
        if (tally_of(resolution, word) + (is_applied ? GPOINTER_TO_INT(count) : 0) > 0)
            return false;
        has_own = true;
    }
    return has_own;
}

static bool adds_new_word(GHashTable *resolution, GHashTable *own, GHashTable *other) {
    GHashTableIter words;
    void *word, *count;
    for (g_hash_table_iter_init(&words, resolution); g_hash_table_iter_next(&words, &word, &count);)
        if (GPOINTER_TO_INT(count) > 0 && tally_of(own, word) <= 0 && tally_of(other, word) >= 0)
            return true;
    return false;
}

static bool is_subsumed(const struct project *project, const struct edit *earlier, const struct edit *rival) {
    g_autoptr(GHashTable) own = tally_edit(tally_new(), project, earlier),
                          other = tally_edit(tally_new(), project, rival);
    bool adds = false;
    GHashTableIter words;
    void *word, *count;
    for (g_hash_table_iter_init(&words, own); g_hash_table_iter_next(&words, &word, &count);) {
        if (GPOINTER_TO_INT(count) > 0 && !tally_covers(other, word))
            return false;
        adds |= GPOINTER_TO_INT(count) > 0;
    }
    return adds;
}

static bool has_markers(const struct project *project, const struct version *version) {
    g_autoptr(GBytes) content =
        S_ISREG(version->mode) ? blob_load(project->blobs, &version->digest, NULL) : NULL;
    return content && regex_search(regex_constant("(?m)^(?:<{7}|>{7})(?: |\\r?$)"), files_subject(content),
                                   NULL) == REGEX_MATCH;
}

struct judging {
    const struct project *project;
    struct edits earlier, made;
    GPtrArray *further; /* the edits to files that the earlier change left alone */
    struct resolution worst;
};

static void note_flaw(struct judging *judging, enum resolution_flaw flaw, const char *path) {
    if (flaw > judging->worst.flaw) {
        judging->worst.flaw = flaw;
        judging->worst.path = path;
    }
}

/* `rival` is the other side's edit of the file, or NULL. */
static enum resolution_flaw judge_file(const struct judging *judging, const char *path,
                                       const struct edit *rival) {
    const struct project *project = judging->project;
    const struct edit *made = edits_find(judging->made, path);
    if (made && has_markers(project, &made->after) && !has_markers(project, &made->before))
        return RESOLUTION_LEAVES_MARKERS;
    if (rival && !rival->after.mode && made && made->after.mode)
        return RESOLUTION_REWRITES_OTHER;
    g_autoptr(GHashTable) own = tally_edit(tally_new(), project, edits_find(judging->earlier, path)),
                          other = tally_edit(tally_new(), project, rival),
                          resolution = tally_edit(tally_new(), project, made);
    bool is_new = adds_new_word(resolution, own, other);
    for (guint i = 0; i < judging->further->len; i++)
        if (judging->further->pdata[i] != made)
            tally_edit(resolution, project, judging->further->pdata[i]);
    if (loses_side(resolution, other, own, true))
        return is_new ? RESOLUTION_REWRITES_OTHER : RESOLUTION_ERASES_OTHER;
    return loses_side(resolution, own, other, false) ? RESOLUTION_REWRITES_OWN : RESOLUTION_SOUND;
}

static void judge_conflicting_files(struct judging *judging, struct edits rivals) {
    const struct project *project = judging->project;
    guint omitted = 0;
    for (const struct edit *rival = rivals.items; rival < rivals.items + rivals.count; rival++) {
        const struct edit *own = edits_find(judging->earlier, rival->path),
                          *again = edits_find(judging->made, rival->path);
        bool is_needless = is_subsumed(project, own, rival),
             is_omitted =
                 rival->after.mode && !is_needless &&
                 (!again || (only_moves_spaces(project, again) && !(own && only_moves_spaces(project, own))));
        judging->worst.is_needless &= is_needless;
        /* An edit of some further file may stand for each, since code moves. */
        note_flaw(judging,
                  is_omitted && ++omitted > judging->further->len ? RESOLUTION_OMITS_OWN
                                                                  : judge_file(judging, rival->path, rival),
                  rival->path);
    }
}

struct resolution resolution_judge(const struct project *project, struct conflict_sides sides,
                                   struct edits made) {
    struct edits rivals = sides.carried->rivals, carried = sides.carried->edits;
    g_autoptr(GPtrArray) further = g_ptr_array_new();
    for (struct edit *edit = made.items; edit < made.items + made.count; edit++)
        if (!edits_find(carried, edit->path) && !edits_find(rivals, edit->path))
            g_ptr_array_add(further, edit);
    struct judging judging = {project, sides.own, made, further, {.is_needless = true}};
    judge_conflicting_files(&judging, rivals);
    for (const struct edit *other = sides.other.items; other < sides.other.items + sides.other.count; other++)
        if (!edits_find(rivals, other->path) && edits_find(made, other->path))
            note_flaw(&judging, judge_file(&judging, other->path, other), other->path);
    for (const struct edit *own = carried.items; own < carried.items + carried.count; own++)
        if (!edits_find(made, own->path) && !(own->traits & EDIT_IGNORED))
            note_flaw(&judging, judge_file(&judging, own->path, NULL), own->path);
    return judging.worst;
}
