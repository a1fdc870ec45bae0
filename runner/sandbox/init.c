#include "runner/sandbox/init.h"

#include "runner/process/process_tree.h"
#include "runner/process/spawn.h"
#include "runner/sandbox/landlock.h"
#include "runner/sandbox/mounts.h"
#include "runner/sandbox/renames.h"
#include "runner/store/files.h"
#include "spec/text/text.h"

#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_START = 127 };

const char *const sandbox_init_deferred_variables[] = {"LD_PRELOAD", "LD_LIBRARY_PATH", NULL};

struct ending {
    int status;
    bool alone; /* nothing is left, so the reaper is about to go too */
};

static GPtrArray *values_of(char **options, const char *name) {
    GPtrArray *values = g_ptr_array_new_null_terminated(1, NULL, true);
    size_t size = strlen(name);
    for (; *options && strcmp(*options, "--") != 0; options++)
        if (strncmp(*options, name, size) == 0 && (*options)[size] == '=')
            g_ptr_array_add(values, *options + size + 1);
    return values;
}

static const char *value_of(char **options, const char *name) {
    g_autoptr(GPtrArray) values = values_of(options, name);
    return values->len ? values->pdata[0] : "/";
}

static bool join_namespaces(char **options, GError **error) {
    g_autoptr(GPtrArray) paths = values_of(options, INIT_JOIN);
    int namespaces[3] = {-1, -1, -1};
    /* Once in the first, we could no longer look into the runner for the second. */
    for (guint i = 0; i < MIN(paths->len, G_N_ELEMENTS(namespaces)); i++)
        namespaces[i] = open(paths->pdata[i], O_RDONLY | O_CLOEXEC);
    for (guint i = 0; i < MIN(paths->len, G_N_ELEMENTS(namespaces)); i++)
        if (namespaces[i] < 0 || setns(namespaces[i], 0) != 0)
            return fail_errno(error, "cannot enter the workspace");
    return true;
}

/* The children that we have from now on are in it. */
static bool enter_sandbox(char **options, GError **error) {
    const char *isolation = value_of(options, INIT_ISOLATE);
    unshare(CLONE_FS); /* from any thread of a sanitizer's */
    if (!join_namespaces(options, error))
        return false;
    unshare(CLONE_NEWIPC); /* or a killed server's shared memory would outlast it */
    return (*isolation == '/' ||
            unshare(CLONE_NEWNS | (g_str_equal(isolation, INIT_PROCESSES) ? CLONE_NEWPID : 0)) == 0 ||
            fail_errno(error, "cannot make the sandbox"));
}

static bool arrange_mounts(char **options, GError **error) {
    g_autoptr(GArray) rules = g_array_new(false, false, sizeof(struct mount_rule));
    const char *source = NULL;
    for (char **option = options; *option && strcmp(*option, "--") != 0; option++) {
        g_autofree char *name = g_strndup(*option, strcspn(*option, "="));
        const char *value = *option + MIN(strlen(name) + 1, strlen(*option));
        int kind = text_index((const char *[]){INIT_WRITE, INIT_READ, INIT_DENY, INIT_OWN, NULL}, name);
        struct mount_rule rule = {kind > MOUNT_COVERED ? MOUNT_WRITABLE : (unsigned)kind, value, source};
        if (kind >= 0)
            g_array_append_val(rules, rule);
        source = g_str_equal(name, INIT_FROM) ? value : NULL;
    }
    return mounts_arrange(rules, g_str_equal(value_of(options, INIT_ISOLATE), INIT_PROCESSES), error);
}

static bool confine(char **options, struct invocation *invocation, GError **error) {
    /* With these, root could undo the mounts, read around them, alter the network, or read the runner's
     * variables. */
    static const int dropped[] = {
        CAP_SYS_ADMIN, CAP_SYS_PTRACE, CAP_PERFMON, CAP_CHECKPOINT_RESTORE, CAP_DAC_READ_SEARCH, CAP_MKNOD,
        CAP_SYS_RAWIO, CAP_SYS_MODULE, CAP_BPF,     CAP_NET_ADMIN};
    for (size_t i = 0; i < G_N_ELEMENTS(dropped); i++)
        prctl(PR_CAPBSET_DROP, dropped[i]);
    if (*value_of(options, INIT_ISOLATE) != '/')
        return arrange_mounts(options, error);
    g_autoptr(GPtrArray) writable = values_of(options, INIT_WRITE);
    g_autoptr(GPtrArray) denied = values_of(options, INIT_DENY);
    g_autoptr(GPtrArray) owned = values_of(options, INIT_OWN);
    g_autoptr(GPtrArray) readable = values_of(options, INIT_READ);
    if (!owned->len)
        return true;
    g_ptr_array_add(readable, "/proc/self/fd/0"); /* the prompt, for a program that opens /dev/stdin */
    g_ptr_array_add(readable, "/proc/self/exe");
    invocation->ruleset =
        landlock_ruleset(&(struct landlock_rules){writable, denied, owned, readable}, error);
    return invocation->ruleset >= 0;
}

static pid_t start_program(char **options, GError **error) {
    for (const char *const *name = sandbox_init_deferred_variables; *name; name++) {
        g_autofree char *deferred = g_strconcat(INIT_DEFERRED, *name, NULL);
        if (g_getenv(deferred))
            g_setenv(*name, g_getenv(deferred), true);
        g_unsetenv(deferred);
    }
    g_autoptr(Invocation) invocation = invocation_new(value_of(options, INIT_DIR), environ);
    char **word = options;
    while (*word && strcmp(*word++, "--") != 0) {
    }
    for (; *word; word++)
        invocation_add(invocation, *word);
    if (!(invocation->argv->len ? confine(options, invocation, error) : fail(error, "no program was named")))
        return -1;
    if (*value_of(options, INIT_RENAMES) != '/')
        renames_serve();
    return spawn(invocation, (int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, 3, error);
}

static _Noreturn void reap(pid_t program, int runner, int report) {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    struct pollfd watched[] = {{signalfd(-1, &children, SFD_CLOEXEC), POLLIN, 0}, {runner, POLLIN, 0}};
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    for (;;) {
        struct ending ending = {0};
        bool ended = false;
        pid_t child;
        for (int status; (child = waitpid(-1, &status, WNOHANG)) > 0; ended |= child == program)
            ending.status = child == program ? status : ending.status;
        ending.alone = child < 0;
        if (ended || ending.alone)
            renames_settle();
        if (ended)
            (void)!write(report, &ending, sizeof ending);
        if (ending.alone)
            _exit(0);
        poll(watched, G_N_ELEMENTS(watched), -1);
        if (watched[1].revents)
            process_tree_end(&(struct process_tree){.all_ours = true}, 0);
        (void)!read(watched[0].fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
    }
}

/* `error` is why the sandbox could not be entered, or NULL. */
static _Noreturn void keep(char **options, int runner, int report, int failure, GError *error) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t program = error ? -1 : start_program(options, &error);
    if (program >= 0)
        reap(program, runner, report);
    (void)!write(failure, error->message, strlen(error->message));
    (void)!write(report, &(struct ending){W_EXITCODE(CANNOT_START, 0), true}, sizeof(struct ending));
    _exit(0);
}

static _Noreturn void end_like(int status) {
    if (WIFSIGNALED(status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(status));
        prctl(PR_SET_DUMPABLE, 0);
        (void)signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
        (void)raise(WTERMSIG(status));
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : CANNOT_START);
}

int sandbox_init_main(G_GNUC_UNUSED int argc, char **argv) {
    /* The runner signals the program itself; we stay to say how it took that. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_NAME, "sandbox-init");
    int runner = pidfd_open(getppid(), 0), report[2];
    int failure = open(value_of(argv + 1, INIT_FAILURE), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    GError *error = NULL;
    enter_sandbox(argv + 1, &error);
    pid_t reaper = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (reaper < 0)
        return CANNOT_START;
    if (reaper == 0)
        keep(argv + 1, runner, report[1], failure, error);
    close(report[1]);
    struct ending ending = {W_EXITCODE(0, SIGKILL), true};
    (void)!read(report[0], &ending, sizeof ending);
    if (ending.alone)
        waitpid(reaper, NULL, 0);
    end_like(ending.status);
}
