#include "runner/agents/checkup.h"

#include "runner/process/spawn.h"
#include "runner/store/files.h"
#include "spec/text/text.h"
#include "verify/policy.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { VERSION_MILLISECONDS = 20 * 1000, MAX_VERSION_SIZE = 120, MAX_FIRST_LINE_SIZE = 256 };

static char *ask_version(struct invocation *invocation, GError **error) {
    g_auto(Descriptor) input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    g_auto(Descriptor) output = memfd_create("version", MFD_CLOEXEC);
    invocation_add(invocation, "--version");
    pid_t pid = spawn(invocation, (int[]){input, output, output}, 3, error);
    if (pid < 0)
        return NULL;
    g_auto(Descriptor) exit = pidfd_open(pid, 0);
    poll(&(struct pollfd){exit, POLLIN, 0}, 1, VERSION_MILLISECONDS);
    kill(-pid, SIGKILL);
    int status = -1;
    waitpid(pid, &status, 0);
    char said[2 * MAX_VERSION_SIZE] = "";
    (void)!pread(output, said, sizeof said - 1, 0);
    g_autofree char *line = text_one_line(said, MAX_VERSION_SIZE);
    if (status != 0)
        fail(error, "`%s --version` failed: %s", (const char *)invocation->argv->pdata[0],
             *line ? line : "it printed nothing");
    return status == 0 ? g_steal_pointer(&line) : NULL;
}

static bool can_execute(const char *path) {
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) && access(path, X_OK) == 0;
}

/* Whether the kernel, and `env` if the first line names that, would find something to run it with. */
static bool has_interpreter(const char *path, const char *name, const struct invocation *invocation,
                            GError **error) {
    char start[MAX_FIRST_LINE_SIZE] = "";
    g_auto(Descriptor) file = open(path, O_RDONLY | O_CLOEXEC);
    if (read(file, start, sizeof start - 1) < 0 || g_str_has_prefix(start, "\177ELF"))
        return true;
    if (!g_str_has_prefix(start, "#!"))
        return fail(error, "%s does not start with #! and an interpreter", name);
    start[strcspn(start, "\n")] = '\0';
    if (strchr(start, '\r'))
        return fail(error, "the first line of %s ends in CRLF, not LF", name);
    char *rest;
    const char *interpreter = strtok_r(start + 2, " \t", &rest) ?: "",
               *argument = strtok_r(NULL, " \t", &rest);
    g_autofree char *absolute = g_canonicalize_filename(interpreter, invocation->dir);
    bool is_looked_up = argument && *argument != '-' && g_str_has_suffix(interpreter, "/env");
    g_autofree char *found = is_looked_up ? invocation_find(invocation, argument) : NULL;
    const char *absent = !can_execute(absolute) ? interpreter : is_looked_up && !found ? argument : NULL;
    g_autofree char *shown = absent ? text_one_line(absent, MAX_FIRST_LINE_SIZE) : NULL;
    return !absent || fail(error, "the interpreter of %s, '%s', is not installed", name, shown);
}

static bool describe_program(GString *found, const struct agent *agent, struct invocation *invocation,
                             GError **error) {
    for (int i = 0; i < MAX(agent->run.words.count, 1); i++)
        invocation_add(invocation,
                       agent->run.words.count ? agent->run.words.items[i] : agent_kinds[agent->uses].name);
    const char *name = invocation->argv->pdata[0];
    g_autofree char *path = invocation_find(invocation, name);
    g_autofree char *absolute = path ? g_canonicalize_filename(path, invocation->dir) : NULL;
    if (!path || !can_execute(absolute))
        return fail(error, "%s %s", name, path ? "is missing, or not executable" : "is not on PATH");
    if (!has_interpreter(absolute, name, invocation, error))
        return false;
    /* A command of the user's might take any argument for a task, so it is not run. */
    g_autofree char *version = agent->uses == AGENT_COMMAND ? NULL : ask_version(invocation, error);
    g_string_append_printf(found, "%s%s%s", path, version ? ", version " : "", version ?: "");
    return version || agent->uses == AGENT_COMMAND;
}

static bool describe_key(GString *found, const struct agent *agent, const struct invocation *invocation,
                         GError **error) {
    const char *const *names =
        agent->key_env ? (const char *const[]){agent->key_env, NULL} : agent_kinds[agent->uses].keys;
    for (const char *const *name = names; name && *name; name++) {
        if (*(invocation_get(invocation, *name) ?: "")) {
            g_string_append_printf(found, "; key in %s", *name);
            return true;
        }
    }
    if (agent->uses != AGENT_COMMAND)
        g_string_append(found, agent_kinds[agent->uses].is_cli ? "; no key is set, so it must be logged in"
                                                               : "; no key");
    return !agent->key_env || fail(error, "its key, %s, is not set", agent->key_env);
}

char *checkup_agent(const struct plan *plan, const struct agent *agent, GError **error) {
    g_autoptr(Invocation) invocation = invocation_new(plan->dir, environ);
    const struct variables *layers[] = {&plan->env, &agent->env};
    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++)
        for (int j = 0; j < layers[i]->count; j++)
            invocation_set(invocation, layers[i]->items[j].name, layers[i]->items[j].value);
    g_autoptr(GString) found = g_string_new(NULL);
    if (agent->uses != AGENT_COMMAND && !agent_kinds[agent->uses].is_cli)
        g_string_printf(found, "%s at %s, not contacted", agent->model, agent->base_url ?: "its provider");
    else if (!describe_program(found, agent, invocation, error))
        return NULL;
    g_autofree char *denied =
        invocation->argv->len ? policy_denies_program(&plan->fleet.policy, invocation->argv->pdata[0]) : NULL;
    if (denied) {
        fail(error, "%s", denied);
        return NULL;
    }
    if (!describe_key(found, agent, invocation, error))
        return NULL;
    g_string_append(found, agent_has_known_cost(agent) ? "" : "; its cost is unknown");
    return g_string_free(g_steal_pointer(&found), false);
}
