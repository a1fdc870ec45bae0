/* relay.h: parts fleetrun from the children that it inherited, as from `server & exec fleetrun` or
 * `> >(tee log)`. A supervisor ends every orphan that it adopts, and could not tell theirs from its own. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

/* If this process has children, it forks, and the call returns in the new process, which has none. The old
 * one stays as a relay: it passes `signals` on and ends as the new one does, and its death kills the new one.
 * Call this before there are other threads or locks. */
bool relay_start(sigset_t signals, GError **error);

/* A signal to the process group, such as Ctrl-C, arrives both directly and by the relay. Starts as {0}. */
struct signal_count {
    int direct, relayed;
};

/* Counts the signal, and returns how many have been sent so far. */
int relay_count_signal(struct signal_count *count, const struct signalfd_siginfo *received);
