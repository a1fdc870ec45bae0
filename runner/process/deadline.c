#include "runner/process/deadline.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

static bool enter_race(int race, int fd) {
    return epoll_ctl(race, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) == 0;
}

bool deadline_open(struct deadline *deadline, int pidfd, gint64 at) {
    *deadline =
        (struct deadline){at, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), epoll_create1(EPOLL_CLOEXEC)};
    const struct itimerspec time = {.it_value = {at / G_USEC_PER_SEC, at % G_USEC_PER_SEC * 1000}};
    return deadline->timer >= 0 && deadline->race >= 0 && enter_race(deadline->race, pidfd) &&
           enter_race(deadline->race, deadline->timer) &&
           timerfd_settime(deadline->timer, TFD_TIMER_ABSTIME, &time, NULL) == 0;
}

bool deadline_was_missed(const struct deadline *deadline) {
    struct epoll_event first;
    return deadline->at && g_get_monotonic_time() >= deadline->at &&
           (epoll_wait(deadline->race, &first, 1, 0) != 1 || first.data.fd == deadline->timer);
}

void deadline_close(struct deadline *deadline) {
    if (deadline->at && deadline->timer >= 0)
        close(deadline->timer);
    if (deadline->at && deadline->race >= 0)
        close(deadline->race);
    deadline->at = 0;
}
