#include "spec/plan/matrix_glob.h"

#include "spec/plan/load_writes.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct search {
    const char *dir;
    int root;            /* that folder, open */
    const char *pattern; /* the one being walked */
    GHashTable *found;   /* from a path to whether it is a folder */
};

/* As in a shell, a closing slash asks for folders, and `*` passes over hidden names. */
static void add_path(void *data, const char *path, const struct stat *status) {
    const struct search *search = data;
    bool shows_hidden = *search->pattern == '.' || strstr(search->pattern, "/.");
    if ((shows_hidden || (*path != '.' && !strstr(path, "/."))) &&
        (!g_str_has_suffix(search->pattern, "/") || S_ISDIR(status->st_mode)))
        g_hash_table_insert(search->found, g_strdup(path), S_ISDIR(status->st_mode) ? "folder" : NULL);
}

/* So that ./src and src are the same. */
static char *plainly(const struct search *search, const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, search->dir);
    return g_strdup(path_within(search->dir, absolute) ?: path);
}

static void remove_matches(const struct search *search, const char *written) {
    g_autofree char *pattern = plainly(search, written);
    GHashTableIter each;
    g_hash_table_iter_init(&each, search->found);
    for (void *found, *is_folder; g_hash_table_iter_next(&each, &found, &is_folder);) {
        g_autofree char *path = plainly(search, found);
        /* A closing slash matches a file only through the folders above it. */
        if (!is_folder && g_str_has_suffix(written, "/"))
            *(strrchr(path, '/') ?: path) = '\0';
        if (*path && glob_matches(pattern, path))
            g_hash_table_iter_remove(&each);
    }
}

static bool is_exclusion(const struct tree *glob) {
    return glob->kind == TREE_SCALAR && *glob->text == '!';
}

static void add_matches(struct loader *loader, struct search *search, const struct tree *glob) {
    g_autoptr(GPtrArray) patterns = patterns_of(loader, glob);
    for (guint i = 0; patterns && i < patterns->len; i++) {
        search->pattern = patterns->pdata[i];
        glob_walk(
            &(struct glob_walk){
                .root = search->root, .follows_links = true, .visit = add_path, .data = search},
            search->pattern);
    }
}

static void apply_exclusion(struct loader *loader, const struct search *search, const struct tree *glob) {
    g_autoptr(GPtrArray) patterns =
        patterns_of(loader, tree_of_text(loader->arena, glob->text + 1, glob->at));
    for (guint i = 0; patterns && i < patterns->len; i++)
        remove_matches(search, patterns->pdata[i]);
}

static void complain_of_no_match(struct loader *loader, const struct tree *globs) {
    for (unsigned i = 0; i < list_size(globs); i++) {
        const struct tree *glob = list_item(globs, i);
        if (is_exclusion(glob))
            continue;
        complain(loader, globs,
                 "no file matches %s" HINT "a glob starts from the plan's `dir`, before any node runs",
                 glob->kind == TREE_SCALAR ? glob->text : "this");
        return;
    }
    complain(loader, globs,
             "a glob with ! only leaves paths out" HINT "add one that finds some, such as '*'");
}

/* Each path is the file's own name, and so may not be UTF-8. */
static json_t *match_globs(struct loader *loader, const struct tree *globs) {
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *dir = loader->scope.unit->dir;
    struct search search = {
        .dir = dir, .root = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .found = found};
    for (unsigned i = 0; i < list_size(globs); i++)
        if (!is_exclusion(list_item(globs, i)))
            add_matches(loader, &search, list_item(globs, i));
    if (search.root >= 0)
        close(search.root);
    if (!g_hash_table_size(found) && list_size(globs)) {
        complain_of_no_match(loader, globs);
        return NULL;
    }
    for (unsigned i = 0; i < list_size(globs); i++)
        if (is_exclusion(list_item(globs, i)))
            apply_exclusion(loader, &search, list_item(globs, i));
    if (!g_hash_table_size(found) && list_size(globs)) {
        complain(loader, globs,
                 "the globs with ! leave out every match" HINT
                 "a matrix with no cells would pass having done nothing");
        return NULL;
    }
    json_t *values = json_array();
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(found), (GCompareFunc)strcmp);
    for (const GList *path = sorted; path; path = path->next)
        json_array_append_new(values, json_string_nocheck(path->data));
    return values;
}

/* JSON cannot hold a name that is not UTF-8, so a run records that as {"escaped": "caf%E9"}. */
static json_t *encode_path(json_t *path) {
    if (g_utf8_validate(json_string_value(path), -1, NULL))
        return json_incref(path);
    g_autofree char *escaped = g_uri_escape_string(json_string_value(path), "/", false);
    return json_pack("{ss}", "escaped", escaped);
}

static json_t *decode_path(json_t *recorded) {
    g_autofree char *path = g_uri_unescape_string(json_text(recorded, "escaped"), NULL);
    return path ? json_string_nocheck(path) : json_incref(recorded);
}

static json_t *convert_each(const json_t *list, json_t *(*convert)(json_t *)) {
    json_t *converted = json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        json_array_append_new(converted, convert(json_array_get(list, i)));
    return converted;
}

json_t *values_of_glob(struct loader *loader, const struct tree *globs) {
    g_autoptr(GString) key = g_string_new(loader->scope.unit->prefix);
    for (unsigned i = 0; i < list_size(globs); i++) {
        const struct tree *glob = list_item(globs, i);
        g_string_append(g_string_append(key, i ? " " : ""), glob->kind == TREE_SCALAR ? glob->text : "");
    }
    const json_t *recorded = json_object_get(loader->plan->elsewhere.globbed, key->str);
    if (json_is_array(recorded)) {
        json_object_set(loader->plan->globbed, key->str, (json_t *)recorded);
        return convert_each(recorded, decode_path);
    }
    json_t *values = match_globs(loader, globs);
    json_object_set_new(loader->plan->globbed, key->str, convert_each(values, encode_path));
    return values;
}
