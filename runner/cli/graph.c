/* `fleetrun graph`: draws a plan. Nodes are named by number, so that an id is only ever a label. */
#include "runner/cli/cli.h"
#include "runner/session/session.h"

#include <stdio.h>
#include <string.h>

/* Mermaid reads HTML, Markdown and directives even inside quotes, so only harmless marks stay as they are. */
static void print_mermaid_node(int index, const char *label, bool is_agent) {
    printf("  n%d%s\"", index, is_agent ? "([" : "[");
    for (const char *p = label; *p; p++) {
        bool joins_words = *p == '_' && p > label && g_ascii_isalnum(p[-1]) && g_ascii_isalnum(p[1]);
        if (g_ascii_ispunct(*p) && !strchr("-./,[]", *p) && !joins_words)
            printf("#%d;", *p);
        else
            putchar(*p);
    }
    printf("\"%s\n", is_agent ? "])" : "]");
}

static void print_dot_node(int index, const char *label, bool is_agent) {
    printf("  n%d [label=\"", index);
    for (const char *p = label; *p; p++) {
        if (*p == '&') /* Graphviz reads entities in any label */
            (void)fputs("&amp;", stdout);
        else
            printf("%s%c", strchr("\"\\", *p) ? "\\" : "", *p);
    }
    printf("\"%s]\n", is_agent ? ", style=rounded" : "");
}

static const struct notation {
    const char *name, *opening, *arrow, *closing;
    void (*print_node)(int index, const char *label, bool is_agent);
} notations[] = {
    {"mermaid", "flowchart LR\n", "-->", "", print_mermaid_node},
    {"dot", "digraph plan {\n  rankdir=LR\n  node [shape=box]\n", "->", "}\n", print_dot_node},
};

static const struct notation *notation_named(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(notations); i++)
        if (g_str_equal(name, notations[i].name))
            return &notations[i];
    return NULL;
}

static void draw(const struct plan *plan, const struct notation *notation, const struct mask *mask) {
    (void)fputs(notation->opening, stdout);
    for (int i = 0; i < plan->n_nodes; i++) {
        g_autofree char *masked = mask_text(mask, plan->nodes[i].id);
        notation->print_node(i, masked ?: plan->nodes[i].id, plan->nodes[i].prompt);
    }
    for (int i = 0; i < plan->n_nodes; i++)
        for (int j = 0; j < plan->nodes[i].n_needs; j++)
            printf("  n%d %s n%d\n", plan->nodes[i].needs[j], notation->arrow, i);
    (void)fputs(notation->closing, stdout);
}

int command_graph(int argc, char **argv) {
    g_auto(Session) session = {.to_inspect = true};
    g_autofree char *format = NULL;
    gboolean dot = false;
    const GOptionEntry entries[] = {
        PARAM_OPTION(session),
        FLEET_OPTION(session),
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "The notation (default: mermaid)", "mermaid|dot"},
        {"dot", 0, 0, G_OPTION_ARG_NONE, &dot, "The same as --format dot", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {"PLAN", "Prints a plan's graph, with agents rounded. Runs nothing.", 1,
                                     1};
    if (!cli_parse(&argc, &argv, entries, usage) || !session_read_options(&session))
        return EXIT_USAGE;
    const struct notation *notation = notation_named(format ?: dot ? "dot" : "mermaid");
    if (!notation)
        return cli_fail(EXIT_USAGE, "unknown format '%s'" HINT "use mermaid or dot", format);
    if (dot && notation != notation_named("dot"))
        return cli_fail(EXIT_USAGE, "--dot and --format disagree" HINT "give one of them");
    session.plan_path = g_strdup(argv[1]);
    if (!session_load(&session))
        return EXIT_USAGE;
    draw(session.plan, notation, session.mask);
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}
