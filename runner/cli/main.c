#include "runner/cli/cli.h"

#include "runner/report/github.h"
#include "spec/version.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Undoes what a parent may have left us, and makes a closed pipe or a full quota an error we can report. */
static void prepare_process(void) {
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR);
    (void)signal(SIGCHLD, SIG_DFL);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)setlocale(LC_CTYPE, "C.UTF-8");
}

int main(int argc, char **argv) {
    prepare_process();
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("fleetrun " FLEETRUN_VERSION) < 0;
    /* The hidden commands and `mcp` speak to a program, not to a log. */
    if (argc > 1 && !g_str_has_prefix(argv[1], "__") && !g_str_equal(argv[1], "mcp"))
        github_guard_streams();
    return cli_dispatch(argc, argv);
}
