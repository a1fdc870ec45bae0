#include "spec/plan/defaults.h"

#include "spec/plan/expansion.h"
#include "spec/plan/form.h"
#include "spec/plan/node_keys.h"

int count_work(const struct tree *const *values) {
    return !!values[KEY_RUN] + !!values[KEY_PROMPT] + !!values[KEY_PROMPT_FILE];
}

void merge_defaults(struct loader *loader, const struct tree **values, const struct tree *const *defaults) {
    bool own_work = count_work(values) > 0;
    unsigned other_kind = (own_work ? values : defaults)[KEY_RUN] ? FOR_AGENTS : FOR_COMMANDS;
    for (int i = 0; i < node_form.n_keys; i++) {
        if (values[i] && node_form.keys[i].flags & other_kind) {
            complain(loader, values[i], "`%s` has no meaning in %s" HINT "remove it, or give the node %s",
                     node_form.keys[i].name, other_kind == FOR_AGENTS ? "a command node" : "an agent node",
                     other_kind == FOR_AGENTS ? "a `prompt` in place of `run`"
                                              : "a `run` in place of its prompt");
            values[i] = NULL;
        }
        if (!values[i] && i != KEY_ENV &&
            !(node_form.keys[i].flags & (other_kind | (own_work ? NAMES_THE_WORK : 0))))
            values[i] = defaults[i];
    }
}

/* Those under `expand`, over the plan's. Tasks work in their planner's `dir`. */
void load_task_defaults(struct loader *loader, struct part *part, const struct node *planner) {
    const struct tree **values = part->defaults;
    form_collect(loader, &(struct form){"`expand`", node_form.keys, node_form.n_keys},
                 planner->expansion->defaults, values);
    for (int i = 0; i < node_form.n_keys; i++) {
        bool is_barred = node_form.keys[i].flags & (NOT_FOR_TASKS | NAMES_THE_WORK | FOR_COMMANDS);
        if (values[i] && is_barred)
            complain(loader, values[i], "`%s` has no meaning under `expand`" HINT "remove it",
                     node_form.keys[i].name);
        values[i] = is_barred ? NULL : values[i] ?: planner->group->part->defaults[i];
    }
    values[KEY_DIR] = tree_get(planner->group->map, "dir") ?: planner->group->part->defaults[KEY_DIR];
}

void load_defaults(struct loader *loader, struct part *part, const struct tree *defaults) {
    if (!defaults || tree_is_null(defaults))
        return;
    form_collect(loader, &(struct form){"defaults", node_form.keys, node_form.n_keys}, defaults,
                 part->defaults);
    if (count_work(part->defaults) > 1)
        complain(loader, defaults,
                 "the defaults have more than one thing to do" HINT
                 "keep one of run, prompt and prompt_file");
}

const struct tree *default_needs(const struct part *part) {
    return part->defaults[KEY_NEEDS];
}

const struct tree *default_matrix(const struct part *part) {
    return part->defaults[KEY_MATRIX];
}
