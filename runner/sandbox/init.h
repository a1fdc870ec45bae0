/* init.h: the hidden subcommand that starts a program in a workspace.
 *
 *   fleetrun __init OPTION=PATH… -- PROGRAM ARGUMENT…
 *
 * It ends as the program does. A second process stays for as long as anything that the program started
 * lives, so that those remain findable, and kills them if the runner dies. */
#pragma once

#define INIT_COMMAND "__init"

#define INIT_FAILURE "failure" /* a file in which to say why the program could not start */
#define INIT_JOIN "join"       /* a namespace */
#define INIT_DIR "dir"
#define INIT_RENAMES "renames" /* with any value: its overlays need help to rename a folder */
/* Mounts enforce the rules that follow, and not Landlock. With the value INIT_PROCESSES, it sees only its
 * own. */
#define INIT_ISOLATE "isolate"
#define INIT_PROCESSES "processes"
#define INIT_FROM "from" /* under mounts, what is to appear at the path of the next rule */
/* With any of the next four, every write that they don't allow is refused. */
#define INIT_WRITE "write" /* allowed, but for what is denied below it */
#define INIT_DENY "deny"   /* can be neither read nor written */
#define INIT_OWN "own"     /* allowed even below what is denied */
#define INIT_READ "read"   /* may be read even there */

/* A variable in this list reaches the program from the one of its name with this before it. */
#define INIT_DEFERRED "FLEETRUN_DEFERRED_"
extern const char *const sandbox_init_deferred_variables[];

int sandbox_init_main(int argc, char **argv);
