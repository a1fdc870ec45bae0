/* deadline.h: whether a process exited before its time was up, however late we come to ask. The kernel dates
 * no exit, but epoll lists descriptors in the order in which they became ready. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct deadline {
    gint64 at; /* on the monotonic clock; 0 while it is not open */
    int timer, race;
};

/* False with errno set. */
bool deadline_open(struct deadline *deadline, int pidfd, gint64 at);
/* For a process that has exited, while its pidfd is still open. */
bool deadline_was_missed(const struct deadline *deadline);
void deadline_close(struct deadline *deadline);
