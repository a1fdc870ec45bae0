/* node_keys.h: the keys of a node, which its defaults and `expand` share. Private to spec/plan. */
#pragma once

#include "spec/plan/assign.h"
#include "spec/plan/form.h"

/* A node while it is being read. */
struct draft {
    struct node node;
    bool shell;
    struct wishes wishes;
};

/* The flags of a key, and the places of those that are asked for by name. */
enum { FOR_COMMANDS = 1, FOR_AGENTS = 2, NAMES_THE_WORK = 4, NEEDS_A_WORKSPACE = 8, NOT_FOR_TASKS = 16 };
enum {
    KEY_NEEDS,
    KEY_ENV,
    KEY_SHELL,
    KEY_RUN,
    KEY_PROMPT,
    KEY_PROMPT_FILE,
    KEY_AGENT,
    KEY_DIR,
    KEY_BASELINE,
    KEY_EFFORT,
    KEY_MATRIX,
    KEY_VERIFY,
    KEY_TRIALS,
    KEY_EXPAND,
    KEY_REVISE,
    KEY_BRANCH
};

/* Its target is a `struct draft`. */
extern const struct form node_form;
