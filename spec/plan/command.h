/* command.h: the small shapes that plans and fleets are both made of. */
#pragma once

#include <stdbool.h>

struct strings {
    const char **items;
    int count;
};

struct variable {
    const char *name, *value;
};

struct variables {
    struct variable *items;
    int count;
};

struct shell_value {
    const char *template;
    bool arithmetic; /* must be a whole number */
};

/* Words, or a script with the values that it reads as variables. */
struct command {
    struct strings words; /* templates */
    const char *written, *script;
    struct shell_value *values;
    int n_values;
};

bool strings_have(struct strings strings, const char *text);
/* The last value of that name, or NULL. */
const char *variables_get(struct variables variables, const char *name);
