#include "runner/process/signals.h"

#include <stddef.h>
#include <sys/signalfd.h>

sigset_t signals_stopping(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

void signals_hold(void) {
    sigset_t signals = signals_stopping();
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

int signals_open(void) {
    sigset_t signals = signals_stopping();
    signals_hold();
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}
