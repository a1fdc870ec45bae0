/* `fleetrun doctor`: which protections this machine gives a project, and which agents can start. */
#include "runner/agents/checkup.h"
#include "runner/cli/cli.h"
#include "runner/job/remote/launcher.h"
#include "runner/sandbox/sandbox.h"
#include "runner/session/session.h"
#include "spec/text/text.h"

#include <stdio.h>

static void put_finding(GString *out, bool json, const char *name, const char *obstacle,
                        const char *benefit) {
    g_autofree char *detail = g_utf8_make_valid(obstacle ?: benefit, -1);
    if (!json) {
        g_string_append_printf(out, "%-10s %-3s  %s\n", name, obstacle ? "no" : "yes", detail);
        return;
    }
    json_put_raw(out, name, "{");
    json_put_raw(out, "ok", obstacle ? "false" : "true");
    json_put_text(out, "detail", detail);
    g_string_append_c(out, '}');
}

static void put_choice(GString *out, const struct project *project, enum backend_kind chosen) {
    g_autofree char *lacks = sandbox_describe_lacks(project->sandbox);
    g_string_append_printf(out, "\nAgents work on %s, and write elsewhere only where the fleet allows.\n",
                           chosen == BACKEND_COPY ? "copies" : "overlays");
    if (lacks)
        g_string_append_printf(out, "But %s.\n", lacks);
}

static bool put_agents(GString *out, bool json, const struct plan *plan) {
    bool ok = true;
    if (json)
        json_put_raw(out, "agents", "{");
    for (guint i = 0; i < plan->fleet.agents->len; i++) {
        const struct agent *agent = plan->fleet.agents->pdata[i];
        g_autoptr(GError) error = NULL;
        g_autofree char *found = checkup_agent(plan, agent, &error);
        g_string_append(out, json || i ? "" : "\nAgents:\n");
        put_finding(out, json, agent->name, found ? NULL : error->message, found);
        ok &= found != NULL;
    }
    g_string_append(out, json ? "}" : "");
    return ok;
}

static bool put_launcher(GString *out, bool json, const struct launcher *launcher) {
    g_autoptr(Invocation) invocation = launcher_invocation(launcher, &(struct node){0}, "");
    const char *program = invocation->argv->pdata[0];
    g_autofree char *path = invocation_find(invocation, program),
                    *found =
                        g_strconcat(path ?: "", ", not tried; all else here is about this machine", NULL),
                    *missing = g_strconcat(program, " is not on PATH", NULL);
    put_finding(g_string_append(out, json ? "" : "\n"), json, "launcher", path ? NULL : missing, found);
    return path;
}

static bool put_project(GString *out, bool json, const struct project *project) {
    g_autoptr(GError) error = NULL;
    enum backend_kind chosen = sandbox_choose(project, BACKEND_AUTO, &error);
    g_autofree char *shown = g_utf8_make_valid(project->root, -1);
    g_autoptr(json_t) name = chosen ? json_string(backend_names[chosen]) : NULL;
    if (json) {
        json_put_text(out, "project", shown);
        json_put(out, "workspace", name);
    } else {
        g_string_printf(out, "project    %s (%s)\nscratch    %s\n", shown,
                        project->git_dir ? "a git checkout" : "a plain folder", project->scratch_base);
    }
    put_finding(out, json, "overlay", project->sandbox->no_overlay,
                project->sandbox->needs_user_namespace ? "mounts in a user namespace" : "mounts as root");
    const char *no_namespace = project->sandbox->no_namespace;
    put_finding(out, json, "private", no_namespace ?: project->sandbox->no_private,
                "each job has its own /tmp and tools' caches");
    put_finding(out, json, "processes", no_namespace ?: project->sandbox->no_own_processes,
                "each job sees only its own");
    put_finding(out, json, "landlock", project->sandbox->no_landlock,
                "stands in for mounts where there can be none");
    put_finding(out, json, "git", project->no_git, "reads ignore rules and makes patches");
    if (!json && chosen)
        put_choice(out, project, chosen);
    else if (!json)
        g_string_append_printf(out, "\n%s\n", error->message);
    return chosen;
}

int command_doctor(int argc, char **argv) {
    g_auto(Session) session = {0};
    gboolean json = false;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the findings as JSON", NULL},
        {"project", 'C', 0, G_OPTION_ARG_FILENAME, &session.project, "Examine the project at this folder",
         "DIR"},
        FLEET_OPTION(session),
        PARAM_OPTION(session),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "[PLAN]",
        "Says which protections this machine gives the project, and whether each agent of\n"
        "the plan or fleet can start. It calls no model.",
        0, 1};
    if (!cli_parse(&argc, &argv, entries, usage) || !session_read_options(&session))
        return EXIT_USAGE;
    g_autofree char *made_up = g_build_filename(session.project ?: ".", "(doctor)", NULL);
    if (argv[1])
        session.plan_path = g_strdup(argv[1]);
    else
        session_idle(&session, made_up);
    if (!session_load(&session))
        return EXIT_USAGE;
    g_autofree char *store = g_build_filename(session.plan->project, STORE_FOLDER, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Project) project =
        project_new(&(struct project_request){.root = session.plan->project, .store = store}, &error);
    if (!project)
        return cli_fail(EXIT_FAULT, "%s", error->message);
    sandbox_probe(project, &(struct policy){0});
    g_autoptr(GString) out = g_string_new(json ? "{" : NULL);
    bool ok = put_project(out, json, project);
    ok &= !session.plan->fleet.launcher || put_launcher(out, json, session.plan->fleet.launcher);
    ok &= put_agents(out, json, session.plan);
    g_autofree char *masked = mask_text(session.mask, g_string_append(out, json ? "}\n" : "")->str);
    (void)fputs(masked ?: out->str, stdout);
    if (!cli_flush())
        return EXIT_FAULT;
    return ok ? EXIT_PASSED : EXIT_FAILED;
}
