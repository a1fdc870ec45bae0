#include "tests/simulator/plans.h"

enum { MAX_NODES = 9 };

const char plans_tasks[] = "{\"tasks\": [{\"id\": \"a\", \"goal\": \"A\"}, {\"id\": \"b\", \"goal\": \"B\"},"
                           " {\"id\": \"c\", \"goal\": \"C\", \"needs\": [\"a\"]}]}";
const char plans_list[] = "[1, 2]";

enum shape { COMMAND, EDITING_COMMAND, AGENT, REVIEWER, PLANNER, STUDY, MATRIX };

static void perhaps(GString *text, GRand *random, int odds, const char *line) {
    if (one_in(random, odds))
        g_string_append_printf(text, "    %s\n", line);
}

static void add_checks(GString *text, GRand *random, bool may_review) {
    if (one_in(random, 6))
        return;
    g_string_append(text, "    verify:\n      - run: check\n");
    perhaps(text, random, 4, "  - run: check-more");
    perhaps(text, random, 8, "  - approval: Fine?");
    if (may_review)
        perhaps(text, random, 3, "  - review: {agent: second, criteria: Tidy.}");
}

static void add_keys(GString *text, GRand *random, enum shape shape, int first_need) {
    if (shape == COMMAND || shape == EDITING_COMMAND || shape == MATRIX) {
        g_string_append(text, "    run: work\n");
        perhaps(text, random, 3, "retries: 2");
    } else {
        g_string_append(text, "    prompt: Work.\n");
        perhaps(text, random, 2, "agent: first");
        perhaps(text, random, 2, "repair: 2");
        perhaps(text, random, 4, "budget: {tokens: 40000}");
    }
    switch (shape) {
    case EDITING_COMMAND:
        g_string_append_printf(text, "    writes: [folder%d]\n", g_rand_int_range(random, 0, 3));
        G_GNUC_FALLTHROUGH;
    case COMMAND:
        perhaps(text, random, 3, "inputs: [source]");
        add_checks(text, random, false);
        break;
    case AGENT:
        perhaps(text, random, 3, "writes: [folder0]");
        add_checks(text, random, true);
        if (g_str_has_suffix(text->str, "check\n"))
            perhaps(text, random, 3, "baseline: skip");
        break;
    case REVIEWER:
        g_string_append_printf(text, "    role: reviewer\n    revise: %d\n", g_rand_int_range(random, 0, 3));
        break;
    case PLANNER:
        g_string_append(text, "    expand: {verify: [{run: check}], repair: 1}\n");
        break;
    case STUDY:
        g_string_append(text, "    trials: 2\n    verify: [{run: check}]\n");
        break;
    case MATRIX:
        g_string_append_printf(text, "    matrix: {cell: '${{ needs.n%d.json }}'}\n", first_need);
        break;
    }
}

char *plans_random(GRand *random) {
    static const enum shape choices[] = {COMMAND, COMMAND, COMMAND,  EDITING_COMMAND, AGENT,   AGENT, AGENT,
                                         AGENT,   AGENT,   REVIEWER, REVIEWER,        PLANNER, STUDY, MATRIX};
    GString *text =
        g_string_new("fleet:\n  agents:\n"
                     "    first: {uses: claude, slots: 2}\n    second: {uses: claude, slots: 1}\n");
    if (one_in(random, 4))
        g_string_append_printf(text, "budget: {tokens: %d}\n", g_rand_int_range(random, 50000, 400000));
    if (one_in(random, 8))
        g_string_append(text, "land: patch\n");
    else if (one_in(random, 6))
        g_string_append(text, "land: branches\n");
    g_string_append(text, "nodes:\n");
    enum shape shapes[MAX_NODES];
    for (int i = 0, count = g_rand_int_range(random, 1, MAX_NODES + 1); i < count; i++) {
        int first_need = -1;
        g_string_append_printf(text, "  n%d:\n    needs: [", i);
        for (int j = 0; j < i; j++) {
            if (one_in(random, 3)) {
                g_string_append_printf(text, "n%d, ", j);
                first_need = first_need < 0 ? j : first_need;
            }
        }
        g_string_append(text, "]\n");
        shapes[i] = choices[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))];
        if ((shapes[i] == REVIEWER && (first_need < 0 || shapes[first_need] != AGENT)) ||
            (shapes[i] == MATRIX && (first_need < 0 || shapes[first_need] != COMMAND)))
            shapes[i] = AGENT;
        add_keys(text, random, shapes[i], first_need);
        if (shapes[i] == COMMAND || shapes[i] == AGENT)
            perhaps(text, random, 10, "allow_failure: true");
        if (shapes[i] == COMMAND)
            perhaps(text, random, 8, "if: always()");
        perhaps(text, random, 6, "lock: shared");
    }
    return g_string_free(text, false);
}
