/* `fleetrun doctor`: which protections this machine gives a project, found by trying them. */
#include "runner/cli/lookup.h"
#include "runner/report/report.h"
#include "runner/workspace/site.h"
#include "spec/text/path.h"
#include "spec/text/text.h"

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

static const char *describe_choice(const struct site *site, enum workspace chosen) {
    if (chosen == WORKSPACE_COPY)
        return "Agents work on copies, with the project itself out of their reach.";
    return site->no_landlock
               ? "Agents work on overlays. Without Landlock, they can write elsewhere as you can."
               : "Agents work on overlays, and write elsewhere only where the fleet allows.";
}

int command_doctor(int argc, char **argv) {
    g_autofree char *project = NULL;
    gboolean json = false;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the findings as JSON", NULL},
        {"project", 'C', 0, G_OPTION_ARG_FILENAME, &project, "Examine the project at this folder", "DIR"},
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "", "Says which protections this machine gives the project, and why not.", 0, 0};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    g_autofree char *folder = path_resolve(project ?: ".", NULL), *root = project_root(folder);
    g_autofree char *store = g_build_filename(root, STORE_FOLDER, NULL), *shown = g_utf8_make_valid(root, -1);
    g_autoptr(GError) error = NULL;
    g_autoptr(Site) site = site_new(&(struct site_request){.root = root, .store = store}, &error);
    if (!site)
        return cli_fail(EXIT_FAULT, "%s", error->message);
    enum workspace chosen = site_choose(site, WORKSPACE_AUTO, &error);
    g_autoptr(GString) out = g_string_new(json ? "{" : NULL);
    if (json) {
        json_put_text(out, "project", shown);
        g_autoptr(json_t) name = chosen ? json_string(workspace_names[chosen]) : NULL;
        json_put(out, "workspace", name);
    } else {
        g_string_printf(out, "project    %s (%s)\nviews in   %s\n", shown,
                        site->git_dir ? "a git checkout" : "a plain folder", site->scratch_base);
    }
    put_finding(out, json, "overlay", site->no_overlay,
                site->needs_user_namespace ? "mounts in a user namespace" : "mounts as root");
    put_finding(out, json, "landlock", site->no_landlock, "limits where a node in a view may write");
    put_finding(out, json, "git", site->no_git, "reads ignore rules and makes patches");
    if (json)
        g_string_append(out, "}\n");
    else
        g_string_append_printf(out, "\n%s\n", chosen ? describe_choice(site, chosen) : error->message);
    report_flush(out, stdout);
    if (!cli_flush())
        return EXIT_FAULT;
    return chosen ? EXIT_PASSED : EXIT_FAILED;
}
