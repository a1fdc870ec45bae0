#include "runner/tree/resolution.h"

#include "runner/store/files.h"
#include "runner/tree/blobs.h"

#include <string.h>
#include <sys/stat.h>

/* A tally maps each word to how many more times some edits leave it than they found it. */
static GHashTable *tally_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static int tally_of(GHashTable *tally, const char *word) {
    return GPOINTER_TO_INT(g_hash_table_lookup(tally, word));
}

static bool is_in_word(char byte) {
    return g_ascii_isalnum(byte) || byte == '_' || (unsigned char)byte > SCHAR_MAX;
}

/* Binary files have no words. */
static void tally_version(GHashTable *tally, const struct project *project, const struct version *version,
                          int step) {
    g_autoptr(GBytes) content =
        S_ISREG(version->mode) ? blob_load(project->blobs, &version->digest, NULL) : NULL;
    struct subject text = files_subject(content);
    if (!text.size || memchr(text.bytes, '\0', text.size))
        return;
    for (size_t start = 0, end; start < text.size; start = end + 1) {
        for (end = start; end < text.size && is_in_word(text.bytes[end]);)
            end++;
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
        if (GPOINTER_TO_INT(count) <= 0 || tally_of(rival, word) > 0)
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

/* `further` are the edits to files that the earlier change left alone. */
static enum resolution_flaw judge_file(const struct project *project, const struct edit *rival,
                                       const struct edit *earlier, const struct edit *made,
                                       const GPtrArray *further) {
    g_autoptr(GHashTable) own = tally_edit(tally_new(), project, earlier),
                          other = tally_edit(tally_new(), project, rival),
                          resolution = tally_edit(tally_new(), project, made);
    bool is_new = adds_new_word(resolution, own, other);
    for (guint i = 0; i < further->len; i++)
        tally_edit(resolution, project, further->pdata[i]);
    if (loses_side(resolution, other, own, true))
        return is_new ? RESOLUTION_REWRITES_OTHER : RESOLUTION_ERASES_OTHER;
    return loses_side(resolution, own, other, false) ? RESOLUTION_REWRITES_OWN : RESOLUTION_SOUND;
}

struct resolution resolution_judge(const struct project *project, struct edits earlier,
                                   const struct blending *carried, struct edits made) {
    struct edits rivals = carried->rivals;
    g_autoptr(GPtrArray) further = g_ptr_array_new();
    for (struct edit *edit = made.items; edit < made.items + made.count; edit++)
        if (!edits_find(carried->edits, edit->path) && !edits_find(rivals, edit->path))
            g_ptr_array_add(further, edit);
    struct resolution worst = {0};
    guint omitted = 0;
    for (const struct edit *rival = rivals.items; rival < rivals.items + rivals.count; rival++) {
        const struct edit *own = edits_find(earlier, rival->path), *again = edits_find(made, rival->path);
        bool is_omitted =
            rival->after.mode &&
            (!again || (only_moves_spaces(project, again) && !(own && only_moves_spaces(project, own))));
        /* An edit of some further file may stand for each, since code moves. */
        enum resolution_flaw flaw = is_omitted && ++omitted > further->len
                                        ? RESOLUTION_OMITS_OWN
                                        : judge_file(project, rival, own, again, further);
        if (flaw > worst.flaw)
            worst = (struct resolution){flaw, rival->path};
    }
    return worst;
}
