#include "runner/sandbox/mentions.h"

#include "runner/store/files.h"
#include "spec/text/path.h"

#include <ar.h>
#include <elf.h>
#include <string.h>

struct spelling {
    const char *original, *copy;
};

/* As it is, and as make, ninja and a URL write it. */
static const char *const spaces[] = {" ", "\\ ", "$ ", "%20"};

static const char *spell(struct arena *arena, const char *path, const char *space) {
    GString *text = g_string_new(path);
    g_string_replace(text, " ", space, 0);
    return arena_take(arena, g_string_free(text, false));
}

static void add_spellings(struct arena *arena, struct mentions *mentions, const char *path,
                          const char *prefix, const char *part) {
    g_autofree char *copy = g_strconcat(prefix, part, NULL);
    for (size_t i = 0; i < (strchr(path, ' ') ? G_N_ELEMENTS(spaces) : 1); i++) {
        struct spelling spelling = {spell(arena, path, spaces[i]), spell(arena, copy, spaces[i])};
        g_array_append_val(mentions->spellings, spelling);
    }
    mentions->key = arena_take(arena, g_strjoin("\n", mentions->key, path, copy, NULL));
    mentions->are_ambiguous |= !strchr(path + 1, '/');
}

/* The root as the user's shell calls it, if that is through a symlink. CMake records that name. */
static char *find_alias(const char *root) {
    g_autofree char *path = g_strdup(g_getenv("PWD") ?: "");
    for (; *path == '/'; *strrchr(path, '/') = '\0') {
        g_autofree char *real = path_resolve(path, "/");
        if (g_str_equal(real, root))
            return g_str_equal(path, root) || path_within(root, path) ? NULL : g_steal_pointer(&path);
    }
    return NULL;
}

struct mentions *mentions_new(struct arena *arena, const struct sandbox *sandbox, const char *prefix) {
    struct mentions *mentions = ARENA_NEW(arena, struct mentions, 1);
    *mentions =
        (struct mentions){.spellings = arena_adopt(arena, g_array_new(false, false, sizeof(struct spelling)),
                                                   (GDestroyNotify)g_array_unref),
                          .key = ""};
    g_autofree char *slashes = g_strnfill(strlen(prefix), '/');
    mentions->padded = arena_take(arena, g_strconcat(slashes, sandbox->parts[0], NULL));
    mentions->copy = arena_take(arena, g_strconcat(prefix, sandbox->parts[0], NULL));
    for (int i = 0; i < sandbox->n_parts; i++)
        add_spellings(arena, mentions, sandbox->parts[i], prefix, sandbox->parts[i]);
    g_autofree char *alias = find_alias(sandbox->parts[0]);
    if (alias)
        add_spellings(arena, mentions, alias, prefix, sandbox->parts[0]);
    return mentions;
}

bool mentions_occur(const struct mentions *mentions, struct subject content) {
    for (guint i = 0; content.size && i < mentions->spellings->len; i++) {
        const char *path = g_array_index(mentions->spellings, struct spelling, i).original;
        if (memmem(content.bytes, content.size, path, strlen(path)))
            return true;
    }
    return false;
}

bool mentions_is_binary(struct subject content) {
    return content.size && memchr(content.bytes, '\0', content.size);
}

/* These formats have no checksum. */
static bool is_compiled_code(struct subject content) {
    return content.size > SARMAG &&
           (memcmp(content.bytes, ELFMAG, SELFMAG) == 0 || memcmp(content.bytes, ARMAG, SARMAG) == 0);
}

static bool is_name_character(char c) {
    return g_ascii_isalnum(c) || (c && strchr("._-+@~", c)) || c & 0x80;
}

/* It does in `-I/path`, `@/path` and `file:///path`, but not in `lib/path`, `$(top)/path` or `http://path`.
 */
static bool starts_path(const char *text, const char *at) {
    const char *word = at;
    while (word > text && is_name_character(word[-1]))
        word--;
    if (word < at)
        return (*word == '-' || (*word == '@' && word + 1 == at)) && (word == text || word[-1] != '/');
    if (at > text && at[-1] == '/')
        return at > text + 1 && at[-2] == '/';
    return at == text || !strchr(")}*", at[-1]);
}

static GBytes *replace(struct subject text, const char *from, const char *to, bool is_text) {
    const char *done = text.bytes, *end = text.bytes + text.size;
    size_t size = strlen(from);
    GString *out = NULL;
    for (const char *at = done; at < end && (at = memmem(at, (size_t)(end - at), from, size));) {
        if (is_text && (!starts_path(text.bytes, at) || (at + size < end && is_name_character(at[size])))) {
            at++;
            continue;
        }
        out = g_string_append(g_string_append_len(out ?: g_string_new(NULL), done, at - done), to);
        done = at += size;
    }
    return out ? g_string_free_to_bytes(g_string_append_len(out, done, end - done)) : NULL;
}

static GBytes *replace_all(const struct mentions *mentions, struct subject text, bool forward) {
    if (mentions_is_binary(text))
        return is_compiled_code(text) ? replace(text, forward ? mentions->padded : mentions->copy,
                                                forward ? mentions->copy : mentions->padded, false)
                                      : NULL;
    GBytes *result = NULL;
    for (guint i = 0; text.size && i < mentions->spellings->len; i++) {
        struct spelling spelling = g_array_index(mentions->spellings, struct spelling, i);
        g_autoptr(GBytes) so_far = result;
        result = replace(so_far ? files_subject(so_far) : text, forward ? spelling.original : spelling.copy,
                         forward ? spelling.copy : spelling.original, true)
                     ?: g_steal_pointer(&so_far);
    }
    return result;
}

GBytes *mentions_rewrite(const struct mentions *mentions, struct subject content) {
    return replace_all(mentions, content, true);
}

GBytes *mentions_restore(const struct mentions *mentions, struct subject content) {
    return replace_all(mentions, content, false);
}
