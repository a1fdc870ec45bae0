#include "runner/process/relay.h"

#include "spec/text/failure.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void end_as(int status) {
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    prctl(PR_SET_DUMPABLE, 0); /* our core would replace the one that matters */
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    (void)raise(WTERMSIG(status));
    _exit(128 + WTERMSIG(status)); /* a container's first process cannot kill itself */
}

static _Noreturn void relay(pid_t runner, const sigset_t *awaited) {
    for (;;) {
        int number = sigwaitinfo(awaited, NULL), status;
        if (number > 0 && number != SIGCHLD)
            sigqueue(runner, number, (union sigval){0});
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == runner)
                end_as(status);
    }
}

bool relay_start(sigset_t signals, GError **error) {
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0 && errno == ECHILD)
        return true;
    sigset_t before;
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, &before);
    pid_t parent = getpid(), runner = fork();
    if (runner > 0)
        relay(runner, &signals);
    if (runner < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0)
        return fail_errno(error, "cannot start a process");
    if (getppid() != parent)
        (void)raise(SIGKILL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return true;
}

int relay_count_signal(struct signal_count *count, const struct signalfd_siginfo *received) {
    if (received->ssi_code == SI_QUEUE)
        count->relayed++;
    else
        count->direct++;
    return MAX(count->direct, count->relayed);
}
