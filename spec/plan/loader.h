/* loader.h: what the files that read a plan share; nothing outside spec/plan includes it.
 * Each map in a plan is read by a table of keys. A reader diagnoses a bad value and leaves its field alone.
 */
#pragma once

#include "spec/plan/layout.h"
#include "spec/plan/scope.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

struct loader {
    struct plan *plan;
    struct arena *arena;
    struct diagnostics *diagnostics;
    struct scope scope;
    GPtrArray *reads; /* an empty list, until a node that reads a need takes it */
    int deps_hash;    /* how many roles are waiting for the one that they extend */
};

/* From now on values are read in that file, outside any node. */
void enter_unit(struct loader *loader, const struct unit *unit);

typedef void value_reader(struct loader *loader, const struct tree *value, void *field);

struct key {
    const char *name;
    value_reader *read;
    size_t offset;  /* of its field; 0 gives the reader the whole target */
    unsigned flags; /* the table's own */
};

struct form {
    const char *what; /* "a node" */
    const struct key *keys;
    int n_keys;
};
#define FORM(what, keys)                                                                                     \
    { what, keys, G_N_ELEMENTS(keys) }

/* Sets values[i] to the map's value for the form's key i. False if it is no map. */
bool form_collect(struct loader *loader, const struct form *form, const struct tree *map,
                  const struct tree *values[MAX_KEYS]);
/* Reads the values in the order of the form's keys, so a reader may rely on the keys above its own. */
void form_apply(struct loader *loader, const struct form *form, const struct tree *const *values,
                void *target);
/* Both of those. */
bool form_read(struct loader *loader, const struct form *form, const struct tree *map, void *target);

#define complain(loader, tree, ...) diagnose((loader)->diagnostics, (tree)->at, __VA_ARGS__)
/* Says that `word` is no known `what`, with the nearest of `known` or else all of them. */
void complain_unknown(struct loader *loader, const struct tree *at, const char *what, const char *word,
                      const char *const *known);
bool expect_map(struct loader *loader, const struct tree *value, const char *what);

/* A list's items, or a lone value as a list of one. */
static inline unsigned list_size(const struct tree *list) {
    return list->kind == TREE_LIST ? list->count : !tree_is_null(list);
}

static inline const struct tree *list_item(const struct tree *list, unsigned i) {
    return list->kind == TREE_LIST ? list->items[i] : list;
}

/* Reads a file that `at` names, relative to `folder`, and records it as a source. NULL after a diagnostic.
 * `text`, unless NULL, stands in for the file. */
const struct source *load_source(struct loader *loader, struct place at, const char *folder, const char *name,
                                 const char *text);

/* values.c. These return NULL, false or -1 after a diagnostic. */
const char *text_of(struct loader *loader, const struct tree *value); /* with its ${{ }} filled in now */
bool template_is_sound(struct loader *loader, const struct tree *at, const char *template);
bool number_of(struct loader *loader, const struct tree *value, gint64 least, gint64 most, gint64 *number);
int choice_of(struct loader *loader, const struct tree *value, const char *what, const char *const *choices);
value_reader read_text, read_template, read_regex, read_flag, read_positive, read_duration, read_variables,
    read_secrets, read_strings, read_amount, read_size, read_budget, read_nothing;

/* load_command.c */
void read_words(struct loader *loader, const struct tree *value, const char *remedy, struct command *command);
/* The same, with their values filled in now. */
void read_fixed_words(struct loader *loader, const struct tree *value, const char *remedy,
                      struct strings *words);
void read_script(struct loader *loader, const struct tree *value, struct command *command);

/* load_checks.c */
value_reader read_checks, read_schema;
void add_check(struct loader *loader, struct checks *checks, struct check check);
void add_role_checks(struct loader *loader, struct node *node);

value_reader read_role, read_roles;   /* load_role.c */
value_reader read_agent, read_effort; /* load_fleet.c */
void load_fleet(struct loader *loader, const struct tree *fleet);

/* bounds.c. The first two are false after a diagnostic. */
bool may_set(struct loader *loader, const struct tree *at, const char *key, const char *instead);
bool may_reach(struct loader *loader, struct place at, const char *path);
void load_binding_fleet(struct loader *loader);

/* defaults.c */
void load_defaults(struct loader *loader, struct part *part, const struct tree *defaults);
const struct tree *default_needs(const struct part *part), *default_matrix(const struct part *part);
void load_task_defaults(struct loader *loader, struct part *part, const struct node *planner);
/* Whether the entry's nodes will plan, or have parts. */
bool group_plans(const struct group *group), group_has_parts(const struct group *group);

/* load_node.c. Reads the nodes from `first` on, and adds their parts. */
void load_nodes(struct loader *loader, int first);

void apply_policy(struct loader *loader, struct node *node); /* policy.c */

value_reader read_launcher, read_resources; /* load_launcher.c */

/* load_trials.c */
value_reader read_trials;
void add_trials(struct loader *loader, struct node *node);

/* load_review.c */
void load_reviewer(struct loader *loader, const struct node *author, struct check *check);
void add_reviewers(struct loader *loader, struct node *node);

/* expand.c */
value_reader read_expand;
void try_expansion(struct loader *loader, struct node *planner);
void adopt_task(struct loader *loader, struct node *node, const struct task *task);
/* load_tasks.c. Adds a group for each task in the list. */
void declare_tasks(struct loader *loader, const struct node *planner, const struct part *part,
                   const json_t *list);

/* graph.c */
void order_nodes(struct loader *loader);
void refuse_shared_outputs(struct loader *loader);
/* An input that another node produces, with no order between the two. */
void refuse_unordered_inputs(struct loader *loader);

/* include.c. A new part becomes the loader's scope. */
struct part *part_new(struct loader *loader, const struct part *parent, const char *prefix,
                      const char *folder);
void load_unit(struct loader *loader, struct part *part, const struct tree *root);
void load_part(struct loader *loader, struct part *part, const struct tree *root);
bool is_plan_key(const char *name); /* plan.c */
void load_params(struct loader *loader, const struct tree *declared, json_t *given,
                 struct place given_at); /* params.c */

/* layout.c */
struct group *declare_name(struct loader *loader, const struct part *part, const struct tree *key,
                           const char *name);
void declare_nodes(struct loader *loader, struct part *part, const struct tree *nodes);
void lay_out(struct loader *loader);
bool plan_fits(struct loader *loader, struct place at, gint64 total);
struct node *add_node(struct loader *loader, const struct group *group, const char *id, int cell);
/* A copy of `pattern`, named after its owner. NULL after a diagnostic. */
struct node *add_part(struct loader *loader, const struct node *owner, const struct node *pattern,
                      const char *suffix);

/* matrix.c. Reading one gives its axes and the most nodes that it can become. Cells are numbered in their
 * result. */
gint64 matrix_read(struct loader *loader, struct group *group);
GArray *matrix_cells(struct loader *loader, const struct group *group);
const char *matrix_cell_id(struct loader *loader, const struct group *group, int cell);
/* matrix_glob.c and matrix_file.c. Each gives a new list, or NULL after a diagnostic. */
json_t *values_of_glob(struct loader *loader, const struct tree *globs);
json_t *values_of_file(struct loader *loader, const struct tree *name);

/* needs.c */
void link_needs(struct loader *loader, struct node *node);
void narrow_awaiting(struct plan *plan);
/* Links again those of the first `count` nodes that need this one, which now stands for more. */
void relink_users(struct loader *loader, const struct node *needed, int count);

/* selection.c. The second is for the cells of a computed matrix, which are the nodes from `first` on. */
void select_nodes(struct loader *loader, const json_t *only, const json_t *from);
void select_cells(struct loader *loader, const struct group *group, int first);

/* load_writes.c */
value_reader read_globs, read_setup, read_workspace, read_baseline, read_writable;
GPtrArray *patterns_of(struct loader *loader, const struct tree *item);
void complete_writes(struct node *node, bool asks_for_workspace);
/* The folder of the node being read, or the plan's if that isn't known before the run. */
char *static_dir(struct loader *loader);

/* Of the plan's files, and of the nodes from `first` on. */
void find_guards(struct loader *loader, int first);
/* A script of the project's own is an input whether or not the plan says so. */
void add_programs_to_inputs(struct loader *loader, struct node *node); /* guards.c */

/* What a node says about who should do it. */
struct wishes {
    const struct agent *agent;
    struct strings tags;
    const char *category, *model, *effort;
    const struct tree *effort_at;
};
/* assign.c */
void assign_agents(struct loader *loader, struct node *node, const struct wishes *wishes);
/* Complains, with the agent's own efforts, if `effort` is no effort at all. `agent` may be NULL. */
void check_effort(struct loader *loader, const struct tree *at, const char *effort,
                  const struct agent *agent);
const struct route *route_of_role(const struct fleet *fleet, const struct role *role);
