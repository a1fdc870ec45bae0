/* `fleetrun ask`: one task with no plan. It makes up a plan of one node, so all else is as in any run. */
#include "runner/cli/cli.h"
#include "runner/session/session.h"

#include "spec/plan/template.h"

#include <unistd.h>

/* The flags are text, and stay so even where they look like a value. */
static json_t *literal(const char *text) {
    g_autofree char *escaped = text ? template_escape(text) : NULL;
    return json_string(escaped);
}

static json_t *list_of(GStrv texts, const char *key) {
    json_t *list = texts ? json_array() : NULL;
    for (; texts && *texts; texts++)
        json_array_append_new(list, key ? json_pack("{so}", key, literal(*texts)) : literal(*texts));
    return list;
}

static char *read_stdin(void) {
    GString *text = g_string_new(NULL);
    char block[4096];
    for (ssize_t size; (size = read(STDIN_FILENO, block, sizeof block)) > 0;)
        g_string_append_len(text, block, size);
    g_autofree char *bytes = g_string_free(text, false);
    return g_utf8_make_valid(bytes, -1);
}

int command_ask(int argc, char **argv) {
    static const struct {
        const char *key, *placeholder, *help;
    } flags[] = {
        {"agent", "NAME", "An agent of the fleet, or claude, codex, gemini, opencode or dsh"},
        {"role", "NAME", "The role to hold it to"},
        {"model", "NAME", "The model to use"},
        {"effort", "LEVEL", "The effort to ask for"},
        {"repair", "N", "Attempts in all, if checks fail"},
        {"tests", "fixed|editable",
         "Whether changing tests is the task; by default the original ones must pass"},
        {"timeout", "TIME", "The limit on each attempt"},
        {"setup", "COMMAND", "A command to run first in each workspace, such as npm ci"},
        {"branch", "NAME", "Put the change on a new branch, and leave your files alone"},
        {"commit", "MESSAGE", "The message of that branch's commit"},
    };
    g_auto(Session) session = {.prints_answer = true};
    g_auto(GStrv) checks = NULL;
    g_auto(GStrv) writes = NULL;
    g_autofree char *cost = NULL, *tokens = NULL;
    gboolean wants_approval = false;
    char *values[G_N_ELEMENTS(flags)] = {0};
    const GOptionEntry rest[] = {
        {"check", 0, 0, G_OPTION_ARG_STRING_ARRAY, &checks, "A command that must pass; may be repeated",
         "COMMAND"},
        {"writes", 0, 0, G_OPTION_ARG_STRING_ARRAY, &writes, "What it may change; may be repeated", "GLOB"},
        {"budget", 0, 0, G_OPTION_ARG_STRING, &cost, "The most that all its attempts may cost", "COST"},
        {"budget-tokens", 0, 0, G_OPTION_ARG_STRING, &tokens, "The most tokens that they may use", "N"},
        {"approval", 0, 0, G_OPTION_ARG_NONE, &wants_approval, "Hold the change until a person approves it",
         NULL},
        FLEET_OPTION(session),
        CONSOLE_OPTIONS(session),
        OUTPUT_OPTIONS(session.outputs),
        G_OPTION_ENTRY_NULL,
    };
    GOptionEntry entries[G_N_ELEMENTS(flags) + G_N_ELEMENTS(rest)];
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        entries[i] = i < G_N_ELEMENTS(flags) ? (GOptionEntry){flags[i].key,        0,          0,
                                                              G_OPTION_ARG_STRING, &values[i], flags[i].help,
                                                              flags[i].placeholder}
                                             : rest[i - G_N_ELEMENTS(flags)];
    const struct usage_text usage = {
        "TASK", "Gives one task to an agent, and prints its answer. A TASK of - is read from stdin.", 1, 1};
    bool parsed = cli_parse(&argc, &argv, entries, usage);
    g_autoptr(json_t) node =
        json_pack("{so* so*}", "verify", list_of(checks, "run"), "writes", list_of(writes, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        if (values[i])
            json_object_set_new(node, flags[i].key, literal(values[i]));
        g_free(values[i]);
    }
    if (!parsed || !session_read_options(&session))
        return EXIT_USAGE;
    if (!session.fleet && !json_object_get(node, "agent"))
        return cli_fail(EXIT_USAGE,
                        "no agent is named" HINT "pass --agent claude, for example, or --fleet FILE");
    g_autofree char *task = g_str_equal(argv[1], "-") ? read_stdin() : g_utf8_make_valid(argv[1], -1);
    if (wants_approval && !checks)
        json_object_set_new(node, "verify", json_array());
    if (wants_approval)
        json_array_append_new(json_object_get(node, "verify"),
                              json_pack("{ss}", "approval", "Is this what you asked for?"));
    g_autoptr(json_t) settings = json_pack(
        "{ss* so*}", "land", json_object_get(node, "branch") ? "branches" : NULL, "budget",
        cost || tokens ? json_pack("{so* so*}", "cost", literal(cost), "tokens", literal(tokens)) : NULL);
    session_ask(&session, task, node, settings);
    return session_start(&session);
}
