/* node.h: a compiled schema: nodes, each a list of rules, each rule a keyword with its value. */
#pragma once

#include "spec/schema/schema.h"
#include "spec/text/arena.h"

enum draft { DRAFT_4, DRAFT_6, DRAFT_7, DRAFT_2019, DRAFT_2020 };

enum type {
    TYPE_NULL = 1 << 0,
    TYPE_BOOLEAN = 1 << 1,
    TYPE_INTEGER = 1 << 2,
    TYPE_NUMBER = 1 << 3,
    TYPE_STRING = 1 << 4,
    TYPE_ARRAY = 1 << 5,
    TYPE_OBJECT = 1 << 6,
    TYPE_ANY = (1 << 7) - 1,
};

struct compiler;
struct rule;
struct visit;

enum keyword_flag {
    IN_PLACE = 1 << 0, /* its schemas apply to the same value, so may form a cycle */
    LAST = 1 << 1,     /* needs to know what the other keywords evaluated */
    UPPER = 1 << 2,    /* a bound from above */
    EXCLUSIVE = 1 << 3,
    MODIFIER = 1 << 4, /* is checked by a neighbour */
};

struct keyword {
    const char *name;
    bool (*read)(struct compiler *, struct rule *);     /* NULL takes any value */
    bool (*holds)(struct visit *, const struct rule *); /* NULL checks nothing */
    unsigned types;                                     /* of the values that it checks */
    enum draft since;
    unsigned flags;
};

struct rule {
    const struct keyword *keyword;
    const json_t *value;
    struct node *node;
    struct node **children;
    size_t n_children;
    struct ecma **patterns; /* one, or one for each child */
    GTree *index;           /* children by name, or the canonical forms of allowed values */
    size_t longest;         /* of those forms */
    unsigned types;         /* that `type` allows */
};

struct node {
    const json_t *json;
    const char *place; /* a JSON pointer from the document's root */
    const char *base;  /* the URI that its references start from */
    enum draft draft;
    struct rule *rules;
    size_t n_rules;
    bool tracks;                                        /* has a LAST keyword */
    enum { NODE_UNSEEN, NODE_OPEN, NODE_CLEARED } mark; /* for the search for cycles */
};

struct schema {
    struct arena *arena;
    const json_t *document;
    const struct node *root;
};

/* NULL for a name that is not a keyword. */
const struct keyword *keyword_find(const char *name);
/* The keyword that `name` is a slip for, or NULL. */
const char *keyword_meant(const char *name);
/* For a keyword that is known and not supported, what to do instead; else NULL. */
const char *keyword_refusal(const char *name);

const struct rule *node_rule(const struct node *node, const char *keyword);
