/* validate.h: what the checks of keywords share. */
#pragma once

#include "spec/schema/node.h"

struct validation {
    GString *faults;
    int n_faults, depth;
    gint64 work; /* what is left */
    bool gave_up;
};

/* The way from a value up to the root. Kept on the stack, and spelt out only for a fault. */
struct trail {
    const struct trail *up;
    const char *name; /* NULL for an item */
    size_t index;     /* among the members or the items */
};

/* One schema being applied to one value. */
struct visit {
    struct validation *validation;
    const json_t *value;
    const struct trail *trail;
    bool quiet;      /* a failure here may not be a fault: only the verdict matters */
    bool *evaluated; /* for each member or item; NULL if no keyword will ask */
};

/* Whether the value fits. If so, what `node` evaluated counts as evaluated by `visit`. */
bool visit_apply(const struct visit *visit, const struct node *node);
/* The same, with no faults recorded. */
bool visit_try(const struct visit *visit, const struct node *node);
/* Applies `node` to a member or an item, which then counts as evaluated. */
bool visit_child(const struct visit *visit, const struct node *node, const json_t *value, const char *name,
                 size_t index);

/* Whether to look further, given the verdict so far. */
bool visit_goes_on(const struct visit *visit, bool ok);
/* False once the validation has given up. */
bool visit_spend(const struct visit *visit, size_t work);
bool visit_matches(const struct visit *visit, const struct ecma *pattern, const char *text, size_t size);

/* Records a fault and is false. Most failures are quiet, so the arguments are evaluated only if needed. */
#define FAULT(visit, ...) (visit_goes_on(visit, false) && visit_record(visit, __VA_ARGS__))
bool visit_record(const struct visit *visit, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef bool keyword_check(struct visit *visit, const struct rule *rule);
/* assertions.c */
keyword_check holds_type, holds_const, holds_enum, holds_bound, holds_multiple, holds_size, holds_pattern,
    holds_unique, holds_required, holds_dependent_required;
/* logic.c */
keyword_check holds_all, holds_any, holds_one, holds_not, holds_if, holds_dependent_schemas;
/* children.c */
keyword_check holds_prefix, holds_items, holds_contains, holds_unevaluated_items, holds_properties,
    holds_pattern_properties, holds_additional_properties, holds_unevaluated_properties, holds_property_names;
