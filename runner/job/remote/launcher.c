#include "runner/job/remote/launcher.h"

#include "runner/job/remote/protocol.h"
#include "spec/text/regex.h"

#include <unistd.h>

enum { MEBIBYTE = 1 << 20 };

G_GNUC_PRINTF(2, 3) static void add(struct invocation *invocation, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(invocation->argv, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void add_srun(struct invocation *invocation, const struct launcher *launcher,
                     struct resources resources, const char *run_id) {
    bool is_step = g_getenv("SLURM_JOB_ID");
    invocation_add(invocation, "srun");
    add(invocation, "--job-name=fleetrun-%s", run_id);
    invocation_add(invocation, "--nodes=1");
    invocation_add(invocation, "--ntasks=1");
    add(invocation, "--cpus-per-task=%ld", MAX(resources.cpus, 1));
    /* Without these a step holds all of its node's share of the allocation. A memory of 0 holds none. */
    if (is_step)
        invocation_add(invocation, "--exact");
    if (is_step || resources.memory)
        add(invocation, "--mem=%ldM", (resources.memory + MEBIBYTE - 1) / MEBIBYTE);
    if (resources.gpus)
        add(invocation, "--gpus=%ld", resources.gpus);
    else if (is_step) /* or it asks its one node for all of the allocation's */
        invocation_add(invocation, "--gres=none");
    if (!is_step && launcher->partition)
        add(invocation, "--partition=%s", launcher->partition);
    if (!is_step && launcher->account)
        add(invocation, "--account=%s", launcher->account);
}

/* A step ends with its srun. A job may stay in the queue. */
static GStrv cancel_jobs(const char *run_id) {
    g_autofree char *name = g_strconcat("--name=fleetrun-", run_id, NULL),
                    *user = g_strdup_printf("--user=%u", getuid());
    return g_strdupv((char *[]){"timeout", "20", "scancel", "--quiet", name, user, NULL});
}

/* srun exits with 1 whatever went wrong. A full queue or a controller that is down is not among these. */
static const char slurm_refusals[] =
    "srun: (?:unrecognized option|error: (?:.*: )?(?:"
    "Invalid (?:--|(?:partition|node) name|account|qos|feature|generic resource)|"
    "Requested (?:node configuration is not available|(?:reservation|time limit) is invalid)|"
    "More processors requested than permitted|Memory required by task is not available))";

static void add_prefix(struct invocation *invocation, const struct launcher *launcher,
                       G_GNUC_UNUSED struct resources resources, G_GNUC_UNUSED const char *run_id) {
    for (int i = 0; i < launcher->run.count; i++)
        invocation_add(invocation, launcher->run.items[i]);
}

static const struct {
    void (*add_words)(struct invocation *invocation, const struct launcher *launcher,
                      struct resources resources, const char *run_id);
    GStrv (*sweeper)(const char *run_id);
    const char *refusals; /* matches what it says of a request that it will never take; or NULL */
} kinds[] = {
    [LAUNCHER_SLURM] = {add_srun, cancel_jobs, slurm_refusals},
    [LAUNCHER_COMMAND] = {add_prefix, NULL, NULL},
};

struct invocation *launcher_invocation(const struct launcher *launcher, const struct node *node,
                                       const char *run_id) {
    g_autofree char *own = g_file_read_link("/proc/self/exe", NULL);
    const char *program = launcher->program ?: own ?: "fleetrun";
    struct invocation *invocation = invocation_new(launcher->folder, environ);
    kinds[launcher->uses].add_words(invocation, launcher,
                                    node->resources ? *node->resources : (struct resources){0}, run_id);
    for (int i = 0; i < launcher->args.count; i++)
        invocation_add(invocation, launcher->args.items[i]);
    g_ptr_array_add(invocation->argv, launcher->shell ? g_shell_quote(program) : g_strdup(program));
    invocation_add(invocation, REMOTE_COMMAND);
    return invocation;
}

bool launcher_refused(const struct launcher *launcher, const char *said) {
    const char *refusals = kinds[launcher->uses].refusals;
    return refusals && regex_constant_matches(refusals, said);
}

GStrv launcher_sweeper(const struct launcher *launcher, const char *run_id) {
    return launcher && kinds[launcher->uses].sweeper ? kinds[launcher->uses].sweeper(run_id) : NULL;
}

void launcher_sweep(GStrv sweeper) {
    if (sweeper)
        g_spawn_sync(NULL, sweeper, NULL,
                     G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                     NULL, NULL, NULL, NULL, NULL);
}
