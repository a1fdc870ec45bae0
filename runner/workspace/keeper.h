/* keeper.h: the hidden subcommand that starts a program in a view.
 *
 *   fleetrun __keep OPTION=PATH… -- PROGRAM ARGUMENT…
 *
 * It ends as the program does. A second process stays for as long as anything that the program started
 * lives, so that those remain findable, and kills them if the runner dies. */
#pragma once

#define KEEPER_COMMAND "__keep"

#define KEEPER_FAILURE "failure" /* a file in which to say why the program could not start */
#define KEEPER_JOIN "join"       /* a namespace */
#define KEEPER_DIR "dir"
/* With any of the next four, Landlock refuses every write that they don't allow. */
#define KEEPER_WRITE "write" /* allowed, but for what is denied below it */
#define KEEPER_DENY "deny"   /* can be neither read nor written */
#define KEEPER_OWN "own"     /* allowed even below what is denied */
#define KEEPER_READ "read"   /* may be read even there */

/* A variable in this list reaches the program from the one of its name with this before it. */
#define KEEPER_DEFERRED "FLEETRUN_DEFERRED_"
extern const char *const keeper_deferred_variables[];

int keeper_main(int argc, char **argv);
