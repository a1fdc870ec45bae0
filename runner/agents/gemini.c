/* `uses: gemini`: Gemini CLI. Most of its options are settings that no argument reaches, and it ignores a
 * system file of settings that is not root's. So each attempt gets a home of its own, with links to the
 * user's login and the like, and a copy of the user's settings to which ours are added. */
#include "runner/agents/gemini.h"

#include "runner/agents/settings.h"
#include "runner/store/files.h"
#include "spec/text/text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TASK_COMMAND "fleetrun-task"

enum { MAX_TRIES = 3, MAX_INPUT_SIZE = 8 << 20 };

const struct known_tool gemini_tools[] = {
    {"read_file", TOOL_READ},
    {"read_many_files", TOOL_READ},
    {"grep_search", TOOL_SEARCH},
    {"glob", TOOL_SEARCH},
    {"list_directory", TOOL_SEARCH},
    {"replace", TOOL_EDIT},
    {"write_file", TOOL_EDIT},
    {"run_shell_command", TOOL_SHELL},
    {"list_background_processes", TOOL_SHELL},
    {"read_background_output", TOOL_SHELL},
    {"web_fetch", TOOL_WEB},
    {"google_web_search", TOOL_WEB},
    {"invoke_agent", TOOL_DELEGATE},
    {"activate_skill", TOOL_OTHER},
    {"enter_plan_mode", TOOL_OTHER},
    {"exit_plan_mode", TOOL_OTHER},
    {"list_mcp_resources", TOOL_OTHER},
    {"read_mcp_resource", TOOL_OTHER},
    {"write_todos", BOOKKEEPING},
    {"update_topic", BOOKKEEPING},
    {"tracker_add_dependency", BOOKKEEPING},
    {"tracker_create_task", BOOKKEEPING},
    {"tracker_get_task", BOOKKEEPING},
    {"tracker_list_tasks", BOOKKEEPING},
    {"tracker_update_task", BOOKKEEPING},
    {"tracker_visualize", BOOKKEEPING},
    {0},
};

static void link_entry(const char *from, const char *to, const char *name) {
    g_autofree char *target = g_build_filename(from, name, NULL), *link = g_build_filename(to, name, NULL);
    if (access(target, F_OK) == 0 && symlink(target, link) != 0)
        g_debug("cannot link to %s", target); /* the CLI will say what it misses */
}

static bool is_shared(const char *name) {
    static const char *const unshared[] = {"settings.json", "role.toml", "commands", "tmp", "history", NULL};
    return text_index(unshared, name) < 0 && !g_str_has_prefix(name, "projects.json");
}

static void link_user_files(const char *theirs, const char *ours) {
    g_autoptr(GDir) folder = g_dir_open(theirs, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (is_shared(name))
            link_entry(theirs, ours, name);
}

/* Returns the user's own settings. */
static json_t *move_home(struct agent_stream *stream, const struct briefing *briefing,
                         struct startup *startup, GError **error) {
    struct gemini *gemini = stream->own;
    const char *given = invocation_get(startup->invocation, "GEMINI_CLI_HOME");
    given = given && *given ? given : invocation_get(startup->invocation, "HOME") ?: g_get_home_dir();
    g_autofree char *their_home = g_canonicalize_filename(given, startup->invocation->dir),
                    *home = g_build_filename(briefing->temporary, "gemini", NULL);
    char *theirs = g_build_filename(their_home, ".gemini", NULL);
    g_ptr_array_add(startup->writable, theirs); /* a login gets renewed */
    gemini->users_folder = arena_string(stream->arena, theirs);
    gemini->folder = arena_take(stream->arena, g_build_filename(home, ".gemini", NULL));
    g_ptr_array_add(startup->writable, g_strdup(gemini->folder)); /* or it is covered, as any login is */
    g_mkdir_with_parents(theirs, 0700);
    g_mkdir_with_parents(gemini->folder, 0700);
    link_user_files(theirs, gemini->folder);
    link_entry(their_home, home, ".agents");
    link_entry(their_home, home, ".env");
    invocation_set(startup->invocation, "GEMINI_CLI_HOME", home);
    g_autofree char *path = g_build_filename(theirs, "settings.json", NULL), *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return settings_parse(text, path, error);
}

/* With another way to log in, it would ignore both key and address. */
static void set_server(const struct agent *agent, struct startup *startup, json_t *settings) {
    json_t *auth = settings_section(settings, "security", "auth", NULL);
    startup_pass_key(startup, agent, "GEMINI_API_KEY");
    if (agent->base_url)
        invocation_set(startup->invocation, "GOOGLE_GEMINI_BASE_URL", agent->base_url);
    if (agent->base_url ||
        (agent->key_env && text_index(agent_kinds[AGENT_GEMINI].keys, agent->key_env) <= 0))
        json_object_set_new(auth, "selectedType", json_string("gemini-api-key"));
    else if (invocation_get(startup->invocation, "GOOGLE_GEMINI_BASE_URL"))
        settings_default(auth, "selectedType", json_string("gemini-api-key"));
}

static void add_thinking(json_t *overrides, const char *family, const char *key, json_t *value) {
    json_array_append_new(overrides, json_pack("{s{ss} s{s{s{so}}}}", "match", "model", family, "modelConfig",
                                               "generateContentConfig", "thinkingConfig", key, value));
}

/* By family, for each has its own measure, and the CLI may swap the model that it is given. */
static void set_effort(const char *effort, json_t *settings) {
    json_t *configs = settings_section(settings, "modelConfigs", NULL);
    settings_default(configs, "customOverrides", json_array());
    json_t *overrides = json_object_get(configs, "customOverrides");
    int rank = text_index(effort_names, effort), medium = text_index(effort_names, "medium");
    int budget = rank < medium ? 1024 : rank == medium ? 8192 : 24576;
    g_autofree char *level = g_ascii_strup(effort, -1);
    add_thinking(overrides, "chat-base-2.5", "thinkingBudget", json_integer(budget));
    add_thinking(overrides, "chat-base-3", "thinkingLevel", json_string(level));
}

static void add_denial(GString *policy, const char *subject) {
    g_string_append_printf(policy, "[[rule]]\n%s\ndecision = \"deny\"\npriority = 999\n\n", subject);
}

/* A policy outranks the project's settings and binds subagents. It only denies, so the user's own holds. */
static bool restrict_tools(const struct agent_stream *stream, struct startup *startup, GError **error) {
    const struct gemini *gemini = stream->own;
    if (stream->role->tools == TOOLS_ALL)
        return true;
    g_autoptr(GString) policy = g_string_new(NULL);
    for (const struct known_tool *tool = gemini_tools; tool->name; tool++) {
        g_autofree char *subject = g_strdup_printf("toolName = \"%s\"", tool->name);
        if (role_forbids(stream->role, tool))
            add_denial(policy, subject);
    }
    if (!(stream->role->tools & TOOL_OTHER))
        add_denial(policy, "toolName = \"*\"\nmcpName = \"*\"");
    g_autofree char *path = g_build_filename(gemini->folder, "role.toml", NULL);
    startup_add(startup, "--admin-policy", path, NULL);
    return files_write(path, policy->str, policy->len, error);
}

static bool has_starting_hook(const json_t *settings, const char *dir) {
    g_autofree char *path = g_build_filename(dir, ".gemini", "settings.json", NULL), *project = NULL;
    return json_object_get(json_object_get(settings, "hooks"), "SessionStart") ||
           (g_file_get_contents(path, &project, NULL, NULL) && strstr(project, "SessionStart"));
}

/* What follows a custom command reaches the model as it is, with no @file read. But a hook that starts the
 * session may put text before the command, and then only a backslash will do. */
static bool shield_prompt(const struct gemini *gemini, const struct briefing *briefing,
                          const json_t *settings, struct startup *startup, GError **error) {
    const char *prompt = briefing->prompt;
    if (*prompt != '/' && !strchr(prompt, '@'))
        return true;
    GString *input = g_string_new(prompt);
    if (has_starting_hook(settings, briefing->dir))
        g_string_replace(input, "@", "\\@", 0);
    startup->input = g_string_free(g_string_prepend(input, "/" TASK_COMMAND "\n"), false);
    return settings_write(gemini->folder, "commands/" TASK_COMMAND ".toml",
                          "prompt = \"Your task is all that follows the next line.\"\n", error);
}

static bool fits_stdin(const char *input, GError **error) {
    if (strlen(input) <= MAX_INPUT_SIZE)
        return true;
    return fail(error, "the prompt is longer than the %d MiB that Gemini CLI reads", MAX_INPUT_SIZE >> 20);
}

static bool prepare(struct agent_stream *stream, const struct briefing *briefing, struct startup *startup,
                    GError **error) {
    const struct gemini *gemini = stream->own;
    g_autoptr(json_t) settings = move_home(stream, briefing, startup, error);
    if (!settings)
        return false;
    set_server(stream->agent, startup, settings);
    settings_default(settings_section(settings, "general", NULL), "maxAttempts", json_integer(MAX_TRIES));
    if (stream->effort)
        set_effort(stream->effort, settings);
    startup_default(startup, "GEMINI_CLI_NO_RELAUNCH", "true"); /* or a signal leaves its tools running */
    startup_add_program(startup, stream->agent);
    startup_add(startup, "--output-format", "stream-json", "--skip-trust", "--approval-mode", "yolo", NULL);
    if (stream->model)
        startup_add(startup, "--model", stream->model, NULL);
    if (!restrict_tools(stream, startup, error))
        return false;
    startup_add_args(startup, stream->agent);
    g_autofree char *text = settings_encode(settings);
    return settings_write(gemini->folder, "settings.json", text, error) &&
           shield_prompt(gemini, briefing, settings, startup, error) &&
           fits_stdin(startup->input ?: briefing->prompt, error);
}

static void return_file(int ours, const char *theirs, const char *name) {
    g_auto(Descriptor) file = openat(ours, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    g_autoptr(GBytes) content =
        file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? files_read_fd(file) : NULL;
    g_autofree char *path = g_build_filename(theirs, name, NULL);
    if (content)
        g_file_set_contents_full(path, files_subject(content).bytes, (gssize)files_subject(content).size,
                                 G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
}

/* The CLI renews a login by renaming a new file over our link. Such a file goes to the user, and nothing is
 * left for a check to read. The agent could have put a link anywhere on the way, so none is followed. */
static void leave_home(const struct gemini *gemini) {
    g_autofree char *home = g_path_get_dirname(gemini->folder);
    g_auto(Descriptor) parent = files_open_folder(AT_FDCWD, home);
    g_auto(Descriptor) ours = files_open_folder(parent, ".gemini");
    g_autoptr(GDir) theirs = g_dir_open(gemini->users_folder, 0, NULL);
    for (const char *name; theirs && (name = g_dir_read_name(theirs));)
        if (is_shared(name))
            return_file(ours, gemini->users_folder, name);
    files_remove(home, NULL);
}

static void finish(struct agent_stream *stream) {
    const struct gemini *gemini = stream->own;
    if (gemini->folder)
        leave_home(gemini);
    gemini_finish(stream);
}

const struct adapter gemini_adapter = {.own_size = sizeof(struct gemini),
                                       .prepare = prepare,
                                       .translate = gemini_translate,
                                       .overhear = gemini_overhear,
                                       .find_log = gemini_find_log,
                                       .translate_log = gemini_translate_log,
                                       .finish = finish};
