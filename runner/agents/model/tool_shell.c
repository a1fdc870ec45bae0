/* The tool that runs a command. What that leaves in the background lives until the attempt ends. */
#include "runner/agents/model/tools.h"

#include "runner/process/spawn.h"
#include "runner/store/files.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USUAL_SECONDS = 120, MAX_SECONDS = 600, HALF = TOOL_OUTPUT_LIMIT / 2, PIPE_SIZE = 64 << 10 };

struct capture {
    GString *ends; /* the first and last HALF bytes */
    size_t cut;
};

/* False at the end of the output. */
static bool capture_more(struct capture *capture, int from) {
    char bytes[PIPE_SIZE];
    ssize_t size = read(from, bytes, sizeof bytes);
    if (size <= 0)
        return false;
    g_string_append_len(capture->ends, bytes, size);
    size_t excess = capture->ends->len - MIN(capture->ends->len, TOOL_OUTPUT_LIMIT);
    if (excess)
        g_string_erase(capture->ends, HALF, (gssize)excess);
    capture->cut += excess;
    return true;
}

/* Waits for the shell, not for the pipe, which a background job may hold open. False if time ran out. */
static bool follow(pid_t shell, int from, gint64 seconds, struct capture *capture) {
    g_auto(Descriptor) ending = pidfd_open(shell, 0);
    struct pollfd watched[] = {{from, POLLIN, 0}, {ending, POLLIN, 0}};
    gint64 deadline = g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
    for (gint64 left; (left = deadline - g_get_monotonic_time()) > 0;) {
        if (poll(watched, G_N_ELEMENTS(watched), (int)(left / G_TIME_SPAN_MILLISECOND) + 1) <= 0)
            continue;
        if (watched[0].revents && !capture_more(capture, from))
            watched[0].fd = -1;
        if (watched[1].revents) {
            if (poll(watched, 1, 0) > 0) /* it may have written between the two looks */
                capture_more(capture, from);
            return true;
        }
    }
    return false;
}

static pid_t start_shell(const char *command, int *from, GError **error) {
    g_autoptr(Invocation) invocation = invocation_new(".", environ);
    invocation_add(invocation, "bash");
    invocation_add(invocation, "-c");
    invocation_add(invocation, command);
    g_auto(Descriptor) nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int ends[2];
    if (nothing < 0 || pipe2(ends, O_CLOEXEC) != 0) {
        fail_errno(error, "cannot start a shell");
        return -1;
    }
    g_auto(Descriptor) to = ends[1];
    *from = ends[0];
    return spawn(invocation, (int[]){nothing, to, to}, 3, error);
}

static bool run_shell(const json_t *input, GString *output, GError **error) {
    gint64 asked = json_count(input, "timeout_seconds");
    gint64 seconds = asked > 0 ? MIN(asked, MAX_SECONDS) : USUAL_SECONDS;
    g_auto(Descriptor) from = -1;
    pid_t shell = start_shell(json_text(input, "command"), &from, error);
    if (shell < 0)
        return false;
    struct capture capture = {output, 0};
    bool in_time = follow(shell, from, seconds, &capture);
    if (!in_time)
        kill(-shell, SIGKILL);
    int status = 0;
    waitpid(shell, &status, 0);
    g_autofree char *note = g_strdup_printf("\n[… %zu bytes cut …]\n", capture.cut);
    if (capture.cut)
        g_string_insert(output, HALF, note);
    if (!in_time)
        return fail(error, "stopped at its time limit of %ld s", seconds);
    if (WIFSIGNALED(status))
        return fail(error, "ended by signal %d", WTERMSIG(status));
    return !WEXITSTATUS(status) || fail(error, "exit status %d", WEXITSTATUS(status));
}

const struct model_tool shell_tool = {
    .name = "shell",
    .kind = "shell",
    .description = "Run a command in a new bash, in the working folder and with no input, and show what it "
                   "prints. Send the output of a background job to a file.",
    .parameters = {{"command", "string", "The command.", true},
                   {"timeout_seconds", "integer", "When to stop it: by default 120, at most 600.", false}},
    .run = run_shell,
};
