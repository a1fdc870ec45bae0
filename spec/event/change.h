/* change.h: what an attempt did to the project's files, and its form in an event. Contents are named by
 * digest. */
#pragma once

#include "spec/text/arena.h"
#include "spec/text/digest.h"
#include "spec/text/json.h"

/* git's mode for a submodule's pointer, whose content is the id of a commit. */
#define MODE_GITLINK 0160000U

/* A file, a symlink or a gitlink. Folders have no version: they come and go with what is in them. */
struct version {
    unsigned mode; /* as in stat; 0 if there is nothing */
    struct digest digest;
};

bool version_equal(const struct version *a, const struct version *b);

enum edit_trait {
    EDIT_IGNORED = 1 << 0, /* by git: it travels and lands, but is in no patch and never conflicts */
    EDIT_REFUSED = 1 << 1,
    EDIT_STALE = 1 << 2,         /* someone changed the project's own file meanwhile, and `before` is lost */
    EDIT_FORCED = 1 << 3,        /* it counts although git ignores it, as after `git add -f` */
    EDIT_REPLACES_WORK = 1 << 4, /* most uncommitted lines go, so `dropped_in` has the user's version */
    EDIT_ALTERS_TESTS = 1 << 5,  /* an assertion goes, or the settings of tests change */
    EDIT_ADDS_SECRET = 1 << 6,
    EDIT_LEAVES_PROJECT = 1 << 7,  /* it is a symlink that does */
    EDIT_CHANGES_SCRIPTS = 1 << 8, /* of a package.json */
    EDIT_DISCARDS_WORK = 1 << 9,   /* git threw away what was not committed */
    EDIT_MOVED = 1 << 10,          /* it would have, but a file that the change adds has that work */
    EDIT_OUTDATED = 1 << 11,       /* as stale, but `before` is known, so the two can be merged */
};

struct edit {
    const char *path; /* from the project's root; any bytes */
    struct version before, after;
    unsigned traits;
    unsigned layer; /* after edits_combine: the place of the last change that wrote it, from 0 */
};

struct edits {
    struct edit *items; /* in order of path */
    size_t count;
};

enum change_status { CHANGE_PENDING, CHANGE_LANDED, CHANGE_IN_PATCH, CHANGE_WITHHELD, CHANGE_IN_BRANCH };
extern const char *const change_status_names[];

struct change {
    gint64 seq; /* of its event, which is also its place among the others */
    const char *node, *backend;
    struct edits edits;  /* as they were made */
    struct edits merged; /* what they came to in the latest landing that was begun; at first the same */
    const json_t *dropped;
    const char *dropped_in;  /* the folder with copies of dropped files, from where runs are kept; or NULL */
    const json_t *builds_on; /* the seq of each change that its workspace held, in order */
    enum change_status status;
    gint64 landed_seq;
    const char *branch, *commit; /* NULL until it has been delivered as one */
};

/* Whether it is in the tree or in the run's patch. */
static inline bool change_is_settled(const struct change *change) {
    return change->status != CHANGE_PENDING && change->status != CHANGE_WITHHELD;
}

/* What it did there, or else what it would do to the files that it was made on. */
static inline struct edits change_effect(const struct change *change) {
    return change_is_settled(change) ? change->merged : change->edits;
}

/* The first path at which a change does not fit. */
struct conflict {
    const struct change *change; /* NULL if there is none */
    const char *path;
    const struct change *with; /* the last to have written that path; NULL if it is with the tree */
};

static inline bool edit_is_gitlink(const struct edit *edit) {
    return edit->before.mode == MODE_GITLINK || edit->after.mode == MODE_GITLINK;
}

/* "added", "modified" or "deleted". */
const char *edit_verb(const struct edit *edit);
json_t *edits_encode(struct edits edits);
/* Leaves out an entry whose path could lead outside a project, or whose digest is none. */
struct edits edits_decode(struct arena *arena, const json_t *list);
/* With their paths. */
struct edits edits_copy(struct arena *arena, struct edits edits);
/* Whether both leave the same files. */
bool edits_equal(struct edits a, struct edits b);
void edits_sort(struct edits edits);
/* What the effects of the changes come to, one after the other. Nothing is merged: the last version stands.
 */
struct edits edits_combine(struct arena *arena, const GPtrArray *changes);
/* The edit of this path, or NULL. */
const struct edit *edits_find(struct edits edits, const char *path);
/* Whether the path is in a submodule whose new pointer is among the edits, and stands for its files. */
bool edits_have_gitlink_above(struct edits edits, const char *path);
/* The change that undoes this one. */
struct change *change_reverse(struct arena *arena, const struct change *change);
/* Orders an array of changes by seq, as for g_ptr_array_sort. */
int changes_compare(const void *left, const void *right);
/* Puts them in that order, each once. */
void changes_sort(GPtrArray *changes);
/* The seq of each. */
json_t *changes_encode(const GPtrArray *changes);
bool change_builds_on(const struct change *change, const struct change *other);
bool changes_share_a_path(const struct change *a, const struct change *b);
/* Whether it edits anything that git does not ignore. */
bool change_touches_sources(const struct change *change);
