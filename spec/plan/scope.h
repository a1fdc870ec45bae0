/* scope.h: what the names in ${{ }} mean, for one node of a plan or for the plan as a whole. */
#pragma once

#include "spec/plan/plan.h"
#include "spec/plan/template.h"

/* How a need ended. The caller of `read_need` frees `output`. */
struct need_result {
    const char *status;
    char *output;
    const char *unusable;        /* why the output cannot serve as a value, or NULL */
    const char *branch, *commit; /* NULL if it has none */
};

struct scope {
    struct resolver resolver;
    const struct plan *plan;
    const struct unit *unit;
    const struct node *node; /* NULL outside a node */
    bool in_node_env;        /* where env.X means the plan's X, not the node's own */
    /* NULL before the run, when references to needs are checked and deferred. */
    struct need_result (*read_need)(void *data, const char *id);
    void *data;
    GPtrArray *reads; /* if not NULL, gains the group of each need that is read */

    bool asked_status;     /* set by a call of always(), failure() or success() */
    bool success, failure; /* what those two give during the run */
};

struct scope scope_of(const struct plan *plan, const struct node *node);

/* Each returns NULL on an error. */
char *scope_text(struct scope *scope, const char *template, GError **error);
char *scope_regex(struct scope *scope, const char *template, GError **error);
/* For the value of one of the node's own variables. */
char *scope_variable(struct scope *scope, const char *template, GError **error);
/* False on an error. Before the run, *holds means nothing if the resolver has deferred. */
bool scope_condition(struct scope *scope, const char *condition, bool *holds, GError **error);
