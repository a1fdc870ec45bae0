/* form.h: reads a map of a plan by a table of its keys.
 * A reader diagnoses a bad value and leaves its field alone. */
#pragma once

#include "spec/plan/loader.h"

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

/* For a key that the form's user reads in its own time. */
value_reader read_nothing;

/* False after a diagnostic. */
bool expect_map(struct loader *loader, const struct tree *value, const char *what);
/* NULL if there is none. */
const struct key *form_find(const struct form *form, const char *name);
/* Sets values[i] to the map's value for the form's key i. False if it is no map. */
bool form_collect(struct loader *loader, const struct form *form, const struct tree *map,
                  const struct tree *values[MAX_KEYS]);
/* Reads the values in the order of the form's keys, so a reader may rely on the keys above its own. */
void form_apply(struct loader *loader, const struct form *form, const struct tree *const *values,
                void *target);
/* Both of those. */
bool form_read(struct loader *loader, const struct form *form, const struct tree *map, void *target);
