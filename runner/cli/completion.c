/* `fleetrun completion`: prints one of the scripts in completions/. */
#include "runner/cli/cli.h"

#include "spec/text/embed.h"
#include "spec/text/text.h"

#include <stdio.h>

EMBED(bash_script, "runner/cli/completions/fleetrun.bash");
EMBED(zsh_script, "runner/cli/completions/fleetrun.zsh");
EMBED(fish_script, "runner/cli/completions/fleetrun.fish");

int command_completion(int argc, char **argv) {
    static const char *const shells[] = {"bash", "zsh", "fish", NULL};
    const char *const scripts[] = {bash_script, zsh_script, fish_script};
    const struct usage_text usage = {
        "bash|zsh|fish",
        "Prints a script that lets a shell complete commands, options, run ids and node names.", 1, 1};
    if (!cli_parse(&argc, &argv, (const GOptionEntry[]){G_OPTION_ENTRY_NULL}, usage))
        return EXIT_USAGE;
    int shell = text_index(shells, argv[1]);
    if (shell < 0)
        return cli_fail(EXIT_USAGE, "unknown shell '%s'" HINT "use one of: bash, zsh, fish", argv[1]);
    (void)fputs(scripts[shell], stdout);
    return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
}
