#include "runner/process/watchdog.h"

#include "runner/process/process_tree.h"
#include "spec/text/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RESERVED = -1, MAX_SESSIONS = 4096, SESSIONS_SIZE = MAX_SESSIONS * sizeof(pid_t) };

struct watchdog {
    pid_t pid;
    int lifeline;    /* closes when we die, however we do */
    pid_t *sessions; /* memory shared with it; 0 is a free place */
};

static _Noreturn void keep_watch(int lifeline, const pid_t *sessions, const char *tag,
                                 char *const *cleanup_argv) {
    setsid(); /* out of reach of a signal to our process group */
    prctl(PR_SET_NAME, "watchdog");
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    while (read(STDIN_FILENO, &(char){0}, 1) < 0 && errno == EINTR) {
    }
    process_tree_end(&(struct process_tree){.sessions = sessions, .n_sessions = MAX_SESSIONS, .tag = tag}, 0);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    if (cleanup_argv)
        execvp(cleanup_argv[0], cleanup_argv);
    _exit(0);
}

struct watchdog *watchdog_start(const char *tag, char *const *cleanup_argv, GError **error) {
    int ends[2];
    pid_t *sessions = mmap(NULL, SESSIONS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t pid = sessions != MAP_FAILED && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0) {
        fail_errno(error, "cannot start the watchdog");
        return NULL;
    }
    if (pid == 0)
        keep_watch(ends[0], sessions, tag, cleanup_argv);
    close(ends[0]);
    return g_memdup2(&(struct watchdog){pid, ends[1], sessions}, sizeof(struct watchdog));
}

void watchdog_dismiss(struct watchdog *watchdog) {
    kill(watchdog->pid, SIGKILL);
    waitpid(watchdog->pid, NULL, 0);
    close(watchdog->lifeline);
    munmap(watchdog->sessions, SESSIONS_SIZE);
    g_free(watchdog);
}

pid_t watchdog_pid(const struct watchdog *watchdog) {
    return watchdog->pid;
}

pid_t *watchdog_reserve(struct watchdog *watchdog) {
    pid_t *place = watchdog->sessions;
    while (*place && place < watchdog->sessions + MAX_SESSIONS - 1) /* any more share the last */
        place++;
    *place = RESERVED;
    return place;
}
