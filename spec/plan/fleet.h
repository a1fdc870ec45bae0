/* fleet.h: the agents that a plan may use, and the rules for giving them work. Part of a plan, and as
 * constant. */
#pragma once

#include "spec/plan/command.h"
#include "spec/plan/role.h"
#include "spec/text/quantity.h"

enum agent_kind {
    AGENT_COMMAND,
    AGENT_CLAUDE,
    AGENT_CODEX,
    AGENT_GEMINI,
    AGENT_OPENCODE,
    AGENT_DSH,
    AGENT_OPENAI,
    AGENT_ANTHROPIC,
    AGENT_KINDS,
};

struct kind_facts {
    const char *name;
    bool is_cli;                /* its name is also its program, and it can be used with no fleet */
    bool reports_cost;          /* so it needs no `price` under a cost cap */
    const char *const *keys;    /* the variables that hold its credentials */
    const char *const *efforts; /* NULL if any will do */
};
extern const struct kind_facts agent_kinds[AGENT_KINDS];

/* From least to most. NULL-terminated, as are the lists above. */
extern const char *const effort_names[];

enum agent_output { OUTPUT_TEXT, OUTPUT_EVENTS };
enum { DEFAULT_SLOTS = 4 };

/* For a million tokens. */
struct price {
    bool known;
    double input, output;
};

struct agent {
    const char *name;
    int index;          /* in the fleet */
    int uses;           /* enum agent_kind */
    int output;         /* enum agent_output; of a command */
    bool declared;      /* false for a CLI that a node just named */
    struct command run; /* a command's words, or a CLI's `program`; filled in, and empty if not given */
    struct strings args;
    struct variables env;
    const char *model, *effort, *base_url, *key_env; /* each may be NULL */
    struct strings tags, efforts;
    gint64 slots;
    struct price price;
};

/* Whether the agent is meant to see this variable, secret though it is. */
bool agent_owns_key(const struct agent *agent, const char *name);
bool agent_offers_effort(const struct agent *agent, const char *effort);
bool agent_has_known_cost(const struct agent *agent);

/* One way to do a node. */
struct assignment {
    const struct agent *agent;
    const char *model, *effort; /* NULL for the agent's own default */
    const char *note;           /* why an effort was dropped, or NULL */
    bool spare;                 /* it only takes over a repair */
    int affinity;               /* how well its tags fit */
};

struct route {
    const struct agent *agent;
    const char *model, *effort;
};

enum routing { ROUTING_LEAST_LOADED, ROUTING_ROUND_ROBIN, ROUTING_TAG, ROUTING_ADAPTIVE, ROUTING_RANDOM };

struct policy {
    struct strings writable, readable; /* absolute paths */
    struct strings allow_programs, deny_programs;
    unsigned deny_tools;
    struct network network;
    gint64 max_timeout;
};

struct breaker {
    bool given; /* if not, work avoids a failing agent but never waits for it */
    gint64 failures, cooldown;
};

/* An AntLegion bus. */
struct bus_settings {
    const char *url;                     /* NULL if the fleet has no bus */
    const char *author, *token_env;      /* each may be NULL */
    struct strings interests, publishes; /* globs of types, and types; each may be empty */
    gint64 claim_timeout;                /* 0 if not given; a 3.0 bus states its own */
    gint64 ttl, poll, max_tries;
};

enum launcher_kind { LAUNCHER_SLURM, LAUNCHER_COMMAND };
enum { DEFAULT_SLURM_SLOTS = 32 };

/* Where attempts run, if not here. */
struct launcher {
    int uses;                                  /* enum launcher_kind */
    struct strings run, args;                  /* a command's prefix; more words for either kind */
    bool shell;                                /* the prefix hands what follows it to a shell */
    const char *partition, *account, *program; /* each may be NULL */
    const char *folder;                        /* of the fleet's file, where it starts */
    gint64 slots;                              /* how many commands run at once; 0 for one a core */
};

/* Each is 0 if not given. */
struct resources {
    gint64 cpus, memory, gpus;
};

struct fleet {
    GPtrArray *agents;
    GHashTable *roles;  /* by name, less the built-in ones */
    GHashTable *routes; /* by role or category */
    int routing;        /* enum routing */
    struct policy policy;
    struct breaker breaker;
    struct bus_settings bus;
    const struct launcher *launcher; /* or NULL */
    struct budget budget;            /* already part of the plan's */
};

/* NULL if there is none, or `name` is NULL. */
const struct agent *fleet_agent(const struct fleet *fleet, const char *name);
/* Whether it is an http or https address with no password in it. */
bool is_web_address(const char *url);
