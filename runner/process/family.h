/* family.h: finds and signals everything that descends from a command, even what has left its session
 * or lost its parent. It reads /proc, so it costs about a millisecond: for stopping, not for every exit. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct family {
    const pid_t *sessions; /* every process in these belongs; 0 is no session */
    size_t n_sessions;
    const char *mark; /* so does one with a variable that starts like this, if it isn't NULL */
    bool all_ours;    /* so does every child of this process, but for `spared` */
    pid_t spared;
    GHashTable *known; /* members once found, which stay members; NULL at first */
};

/* Sends `signal`, or nothing for 0, to the members and their descendants. Returns how many are alive. */
int family_signal(struct family *family, int signal);
/* Blocks until the family is gone: SIGTERM, then SIGKILL after `grace`. Clears it. */
void family_end(struct family *family, gint64 grace);
void family_clear(struct family *family);

/* How long to keep sending SIGKILL to a process that is stuck in the kernel. */
#define FAMILY_KILL_PATIENCE (2 * G_TIME_SPAN_SECOND)
#define FAMILY_POLL_INTERVAL (5 * G_TIME_SPAN_MILLISECOND)
