#include "runner/cache/outputs.h"

#include "runner/store/files.h"
#include "runner/tree/index.h"

#include <string.h>

/* The part of a walk that starts at the project's root, or behind one link. */
struct leg {
    const struct output_walk *walk;
    struct globs outputs, exclusions;
    const char *link, *target; /* NULL at the root */
    gint64 linked_at;
};

bool output_is_target(const char *path) {
    return g_str_has_suffix(path, "/" OUTPUT_TARGET);
}

static char *path_as_named(const struct leg *leg, const char *real) {
    if (!leg->link)
        return g_strdup(real);
    const char *below = real + strlen(leg->target);
    return g_build_filename(leg->link, *below ? below : OUTPUT_TARGET, NULL);
}

static void visit(void *data, const char *real, const struct stat *status) {
    const struct leg *leg = data;
    g_autofree char *path = path_as_named(leg, real);
    if (!leg->link || output_is_target(path) || !globs_exclude(leg->exclusions, path))
        leg->walk->visit(leg->walk->data, &(struct output){path, real, status, leg->linked_at});
}

static void walk_leg(const struct leg *leg, const char *pattern);

static void meet_link(void *data, const char *real, const char *rest, bool is_named) {
    const struct leg *leg = data;
    struct stat status;
    if (fstatat(leg->walk->links.root, real, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    if (!*rest)
        visit(data, real, &status);
    g_autofree char *target = is_named ? links_resolve(&leg->walk->links, real, NULL) : NULL;
    if (!target ||
        (!*rest && (link_leads_up(real, target) || (*target != '/' && globs_match(leg->outputs, target)))))
        return;
    g_autofree char *link = path_as_named(leg, real), *pattern = glob_below(target, rest);
    if (!globs_exclude(leg->exclusions, link))
        walk_leg(&(struct leg){leg->walk, leg->outputs, leg->exclusions, link, target,
                               MAX(leg->linked_at, stamp_of(&status).ctime)},
                 pattern);
}

static void walk_leg(const struct leg *leg, const char *pattern) {
    glob_search(&(struct glob_search){.walk = {leg->walk->links.root, true, false, leg->walk->skipped, visit,
                                               (void *)leg},
                                      .exclusions = leg->link ? (struct globs){0} : leg->exclusions,
                                      .visits_folders = true,
                                      .meet_link = meet_link},
                pattern);
}

void outputs_walk(const struct output_walk *walk, struct globs outputs) {
    struct leg leg = {walk, outputs, .exclusions = globs_exclusions(outputs)};
    for (int i = 0; i < outputs.count; i++)
        if (!globs_item(outputs, i).excludes)
            walk_leg(&leg, globs_item(outputs, i).pattern);
}

struct sighting {
    bool folders_count, found;
};

static void note_found(void *data, const struct output *output) {
    struct sighting *sighting = data;
    sighting->found |= sighting->folders_count || !S_ISDIR(output->status->st_mode);
}

static bool is_present(const struct links *links, struct globs outputs, const char *pattern,
                       bool on_workspace) {
    /* A pattern for what is in a folder is not met by the folder. */
    struct sighting sighting = {!on_workspace && !g_str_has_suffix(pattern, "**"), false};
    walk_leg(&(struct leg){.walk = &(struct output_walk){*links, NULL, note_found, &sighting},
                           .outputs = outputs,
                           .exclusions = globs_exclusions(outputs)},
             pattern);
    return sighting.found;
}

/* Whether the pattern comes from braces that turn out to be part of a file's name. */
static bool is_misread(const struct links *links, struct globs outputs, const char *pattern,
                       bool on_workspace) {
    for (int i = 0; i < outputs.count; i++) {
        struct glob_item item = globs_item(outputs, i);
        g_autoptr(GPtrArray) readings =
            item.is_implied && !item.excludes ? glob_expand_braces(item.pattern) : NULL;
        if (readings && g_ptr_array_find_with_equal_func(readings, pattern, g_str_equal, NULL) &&
            is_present(links, outputs, item.pattern, on_workspace))
            return true;
    }
    return false;
}

const char *outputs_find_missing(const struct links *links, struct globs outputs, bool on_workspace) {
    for (int i = 0; i < outputs.count; i++) {
        const char *pattern = outputs.items[i];
        if (globs_lists(outputs, i) && !is_present(links, outputs, pattern, on_workspace) &&
            !globs_exclude_all(outputs, pattern) && !is_misread(links, outputs, pattern, on_workspace))
            return pattern;
    }
    return NULL;
}
