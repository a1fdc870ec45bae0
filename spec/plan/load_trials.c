#include "spec/plan/load_trials.h"

#include "spec/plan/values.h"

static void read_count(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 1, TRIAL_LIMIT, field);
}

static void read_share(struct loader *loader, const struct tree *value, void *field) {
    const char *text = text_of(loader, value);
    char *end = NULL;
    double share = *(double *)field = text ? g_ascii_strtod(text, &end) : 0;
    if (text && (!*text || *end || !(share >= 0 && share <= 1)))
        complain(loader, value, "'%s' is not a share" HINT "give a number from 0 to 1, such as 0.8", text);
}

static void read_axis(struct loader *loader, const struct tree *value, void *field) {
    const struct group *group = loader->scope.node->group;
    g_autofree const char **names = g_new0(const char *, (size_t)group->n_axes + 1);
    for (int i = 0; i < group->n_axes; i++)
        names[i] = group->axes[i].name;
    int axis = group->n_axes ? choice_of(loader, value, "axis", names) : -1;
    if (!group->n_axes)
        complain(loader, value,
                 "there is nothing to compare" HINT "add a `matrix`, and name one of its axes");
    *(const char **)field = axis < 0 ? NULL : names[axis];
}

void read_trials(struct loader *loader, const struct tree *value, void *field) {
    static const struct key keys[] = {
        {"count", read_count, offsetof(struct trials, count), 0},
        {"min_pass", read_share, offsetof(struct trials, min_pass), 0},
        {"compare", read_axis, offsetof(struct trials, compare), 0},
    };
    struct trials *trials = *(struct trials **)field =
        arena_copy(loader->arena, &(struct trials){.min_pass = 1}, sizeof *trials);
    if (value->kind != TREE_MAP)
        read_count(loader, value, &trials->count);
    else if (form_read(loader, &(struct form)FORM("trials", keys), value, trials) &&
             !tree_get(value, "count"))
        complain(loader, value, "`trials` doesn't say how many" HINT "add `count: 5`");
}
