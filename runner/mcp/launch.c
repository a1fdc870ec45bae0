#include "runner/mcp/launch.h"

#include "runner/session/allowance.h"
#include "runner/store/files.h"
#include "runner/store/history.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOTICE = STDERR_FILENO + 1 };
#define POLL_INTERVAL (5 * G_TIME_SPAN_MILLISECOND)

/* What a runner tells its parent, once nothing stands in the run's way. */
struct notice {
    char id[NAME_MAX + 1];
    gint64 seq; /* of the journal until then */
};

void launch_bind(struct session *session, const struct plan_bounds *bounds) {
    session->bounds = bounds->fleet ? bounds : NULL;
    session->fleet = g_strdup(bounds->fleet);
}

static int open_within_budget(struct session *session, const char *root) {
    g_autoptr(GError) error = NULL;
    if (session->bounds && allowance_draw(session, root, false, &error) == GRANT_REFUSED)
        return MCP_FAIL(MCP_BUDGET_EXCEEDED, "%s", error->message);
    bool is_open = !error && (session->folder || session_create(session, root, &error));
    return cli_tell(is_open, &error) ? MCP_OK : MCP_FAULT;
}

static int load(struct session *session) {
    if (!session->folder)
        return session_load(session) ? MCP_OK : MCP_INVALID_PLAN;
    int status = session_reopen(session);
    if (status == EXIT_USAGE)
        return session->recorder ? MCP_INVALID_PLAN : MCP_UNDER_WAY;
    return status;
}

static int be_runner(struct session *session, const char *root) {
    int code = load(session) ?: open_within_budget(session, root);
    if (code)
        return code;
    struct notice notice = {.seq = session->recorder->state->seq};
    g_strlcpy(notice.id, session->folder->id, sizeof notice.id);
    files_write_all(NOTICE, &notice, sizeof notice, "the notice", NULL);
    close(NOTICE);
    session->prints_answer = false;
    return session_carry_out(session);
}

static bool has_gone_past(const struct run_folder *folder, gint64 seq) {
    if (!store_has_begun(folder))
        return false;
    g_auto(RunSummary) summary = history_summary(folder);
    return summary.seq > seq;
}

static int await_runner(pid_t runner, int notices, const char *root, bool background, char **id) {
    struct notice notice;
    int status = 0;
    if (read(notices, &notice, sizeof notice) != sizeof notice) {
        waitpid(runner, &status, 0);
        return WIFEXITED(status) ? WEXITSTATUS(status) : MCP_FAIL(MCP_FAULT, "the run's process died");
    }
    *id = g_strdup(notice.id);
    g_autoptr(RunFolder) folder = store_run(root, notice.id);
    while (waitpid(runner, &status, background ? WNOHANG : 0) == 0 && !has_gone_past(folder, notice.seq))
        g_usleep(POLL_INTERVAL);
    return has_gone_past(folder, notice.seq) && WEXITSTATUS(status) != EXIT_FAULT
               ? MCP_OK
               : MCP_FAIL(MCP_FAULT, "run %s could not go on", notice.id);
}

int launch_run(struct session *session, const char *root, bool background, char **id) {
    int ends[2];
    pid_t caller = getpid(), runner = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (runner < 0)
        return MCP_FAIL(MCP_FAULT, "cannot start a process: %s", g_strerror(errno));
    if (runner) {
        close(ends[1]);
        g_auto(Descriptor) notices = ends[0];
        return await_runner(runner, notices, root, background, id);
    }
    bool ready = setsid() >= 0 && dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO) >= 0 &&
                 dup2(ends[1], NOTICE) >= 0 &&
                 (background || (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == caller));
    closefrom(NOTICE + 1);
    int status = ready ? be_runner(session, root) : MCP_FAULT;
    session_clear(session);
    _exit(status);
}
