/* `fleetrun listen`: runs a plan for each fact of interest on a bus. */
#include "runner/cli/cli.h"
#include "runner/listen/job.h"
#include "runner/listen/seat.h"
#include "runner/listen/worker.h"
#include "spec/text/path.h"

static bool can_listen(const struct session *session, const char *author) {
    const struct bus_settings *bus = &session->plan->fleet.bus;
    if (!bus->url || !bus->interests.count)
        return !cli_fail(EXIT_USAGE,
                         "the fleet of %s names no %s" HINT
                         "give it `bus: {url: http://HOST:PORT, interests: [TYPE]}`",
                         session->plan_path, bus->url ? "`interests`" : "bus");
    if (author && (!*author || !g_utf8_validate(author, -1, NULL)))
        return !cli_fail(EXIT_USAGE, "the author is empty, or not UTF-8" HINT "give a name, or leave it out");
    return true;
}

int command_listen(int argc, char **argv) {
    g_auto(Session) session = {0};
    g_autofree char *author = NULL;
    const GOptionEntry entries[] = {
        {"author", 0, 0, G_OPTION_ARG_FILENAME, &author, "Go by this name on the bus", "NAME"},
        JOBS_OPTION(session),
        PARAM_OPTION(session),
        FLEET_OPTION(session),
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &session.verbose, "Show each run, and what it prints", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "PLAN", "Claims facts on the fleet's bus, runs the plan for each, and resolves those that pass.", 1,
        1};
    if (!cli_parse(&argc, &argv, entries, usage) || !session_read_options(&session))
        return EXIT_USAGE;
    session.plan_path = g_strdup(argv[1]);
    if (!job_load_plan(&session) || !can_listen(&session, author ?: session.plan->fleet.bus.author))
        return EXIT_USAGE;
    struct bus_settings settings = session.plan->fleet.bus;
    g_autofree char *root = project_root(session.plan->folder);
    g_autoptr(GError) error = NULL;
    g_autoptr(Seat) seat = seat_take(root, author ?: settings.author, &error);
    settings.author = seat ? seat->author : NULL;
    g_autoptr(Bus) bus = seat ? bus_new(&settings, &error) : NULL;
    if (!bus)
        return cli_fail(EXIT_USAGE, "%s", error->message);
    seat_tidy(root);
    return worker_serve(&session, root, bus);
}
