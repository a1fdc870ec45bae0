/* `fleetrun serve`: the dashboard, until a signal ends it. */
#include "runner/cli/cli.h"
#include "runner/serve/dashboard.h"
#include "runner/session/lookup.h"

#include <signal.h>
#include <stdio.h>

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT "8377"

static int serve(const char *root, const char *host, int port) {
    g_autoptr(GError) error = NULL;
    g_auto(Listener) listener = {0};
    if (!listener_open(&listener, host, port, &error))
        return cli_fail(EXIT_FAULT, "%s", error->message);
    struct access access = {.host = host, .is_loopback = listener.is_loopback};
    g_autoptr(Dashboard) dashboard = dashboard_new(root, &access);

    /* Blocked before the server's thread starts, so that only sigwait gets them. */
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    struct server *server = access_draw_token(&access, &error)
                                ? server_start(&listener, dashboard_answer, dashboard, &error)
                                : NULL;
    if (!server)
        return cli_fail(EXIT_FAULT, "%s", error->message);

    (void)fprintf(stderr, "serving the runs of %s; stop with Ctrl-C\n", root);
    if (!listener.is_loopback)
        (void)fputs("fleetrun: warning: the token and the runs cross the network unencrypted\n", stderr);
    printf("%s#token=%s\n", listener.url, access.token);
    bool told = cli_flush();
    if (told)
        sigwait(&endings, &(int){0});
    server_stop(server);
    return told ? EXIT_PASSED : EXIT_FAULT;
}

int command_serve(int argc, char **argv) {
    g_autofree char *project = NULL, *host = NULL, *port = NULL;
    const GOptionEntry entries[] = {
        {"host", 0, 0, G_OPTION_ARG_FILENAME, &host, "Listen on this address (default: " DEFAULT_HOST ")",
         "HOST"},
        {"port", 0, 0, G_OPTION_ARG_FILENAME, &port,
         "Listen on this port, or 0 for any (default: " DEFAULT_PORT ")", "PORT"},
        PROJECT_OPTION(project),
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {"", "Serves a live dashboard of the project's runs, and prints its URL.",
                                     0, 0};
    if (!cli_parse(&argc, &argv, entries, usage))
        return EXIT_USAGE;
    guint64 number;
    if (!g_ascii_string_to_unsigned(port ?: DEFAULT_PORT, 10, 0, G_MAXUINT16, &number, NULL))
        return cli_fail(EXIT_USAGE, "'%s' is not a port" HINT "give a number up to 65535, or 0 for any",
                        port);
    if (host && !*host)
        return cli_fail(EXIT_USAGE, "--host is empty" HINT "give an address of this machine");
    g_autofree char *root = lookup_root(project);
    return serve(root, host ?: DEFAULT_HOST, (int)number);
}
