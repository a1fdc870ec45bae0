#include "runner/agents/adapter.h"

#include "spec/text/path.h"

#include <string.h>

static void add_all(struct startup *startup, struct strings words) {
    for (int i = 0; i < words.count; i++)
        invocation_add(startup->invocation, words.items[i]);
}

void startup_add_program(struct startup *startup, const struct agent *agent) {
    add_all(startup, agent->run.words);
    if (!agent->run.words.count)
        invocation_add(startup->invocation, agent_kinds[agent->uses].name);
}

void startup_add(struct startup *startup, ...) {
    va_list words;
    va_start(words, startup);
    for (const char *word; (word = va_arg(words, const char *));)
        invocation_add(startup->invocation, word);
    va_end(words);
}

void startup_add_args(struct startup *startup, const struct agent *agent) {
    add_all(startup, agent->args);
}

char *startup_find_package(const struct startup *startup) {
    g_autofree char *program = invocation_find(startup->invocation, startup->invocation->argv->pdata[0]);
    g_autofree char *folder = program ? path_resolve(program, startup->invocation->dir) : NULL;
    while (folder && strstr(folder, "/node_modules/")) {
        *strrchr(folder, '/') = '\0';
        g_autofree char *path = g_build_filename(folder, "package.json", NULL), *text = NULL;
        gsize size = 0;
        g_autoptr(json_t) package =
            g_file_get_contents(path, &text, &size, NULL) ? json_parse(text, size, NULL) : NULL;
        if (json_text(package, "name") && json_text(package, "version"))
            return g_strjoin(" ", json_text(package, "name"), json_text(package, "version"), NULL);
    }
    return NULL;
}

void startup_default(struct startup *startup, const char *name, const char *value) {
    if (!invocation_get(startup->invocation, name))
        invocation_set(startup->invocation, name, value);
}

void startup_pass_key(struct startup *startup, const struct agent *agent, const char *name) {
    g_autofree char *key =
        agent->key_env ? g_strdup(invocation_get(startup->invocation, agent->key_env)) : NULL;
    if (key)
        invocation_set(startup->invocation, name, key);
}

const char *startup_keep_state(struct startup *startup, const char *variable, const char *usual) {
    const char *given = variable ? invocation_get(startup->invocation, variable) : NULL;
    const char *home = invocation_get(startup->invocation, "HOME") ?: g_get_home_dir();
    char *path = given && *given ? g_canonicalize_filename(given, startup->invocation->dir)
                                 : g_build_filename(home, usual, NULL);
    g_mkdir_with_parents(path, 0700);
    g_ptr_array_add(startup->writable, path);
    return path;
}
