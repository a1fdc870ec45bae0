/* process_tree.h: finds and signals everything that descends from a command, even what has left its session
 * or lost its parent. It reads /proc, so it costs about a millisecond: for stopping, not for every exit. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct process_tree {
    const pid_t *sessions; /* every process in these belongs; 0 is no session */
    size_t n_sessions;
    const char *tag; /* so does one with a variable that starts like this, if it isn't NULL */
    bool all_ours;   /* so does every child of this process, but for `spared` */
    pid_t spared;
    GHashTable *known; /* members once found, which stay members; NULL at first */
};

/* Sends `signal`, or nothing for 0, to the members and their descendants. Returns how many are alive. */
int process_tree_signal(struct process_tree *tree, int signal);
/* Blocks until the tree is gone: SIGTERM, then SIGKILL after `grace`. Clears it. */
void process_tree_end(struct process_tree *tree, gint64 grace);
void process_tree_clear(struct process_tree *tree);

/* How long to keep sending SIGKILL to a process that is stuck in the kernel. */
#define PROCESS_TREE_KILL_PATIENCE (2 * G_TIME_SPAN_SECOND)
#define PROCESS_TREE_POLL_INTERVAL (5 * G_TIME_SPAN_MILLISECOND)
