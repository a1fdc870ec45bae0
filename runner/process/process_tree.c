#include "runner/process/process_tree.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct relative {
    pid_t pid, parent, session;
    gint64 identity; /* pid and start time, so that a reused pid is someone else */
    bool dead, member;
};

static bool read_relative(const char *pid, struct relative *relative) {
    enum { STATE, PARENT, SESSION = 3, THREADS = 17, START_TIME = 19, FIELDS };
    char path[64], line[1024];
    g_snprintf(path, sizeof path, "/proc/%s/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, line, sizeof line - 1);
    close(fd);
    line[MAX(size, 0)] = '\0';
    char *p = strrchr(line, ')');
    if (!p || strlen(p) < 4)
        return false;
    char state = p[2];
    gint64 fields[FIELDS] = {0};
    p += 3;
    for (int i = PARENT; i < FIELDS; i++)
        fields[i] = g_ascii_strtoll(p, &p, 10);
    pid_t id = (pid_t)g_ascii_strtoll(pid, NULL, 10);
    *relative = (struct relative){.pid = id,
                                  .parent = (pid_t)fields[PARENT],
                                  .session = (pid_t)fields[SESSION],
                                  .identity = fields[START_TIME] << 22 | id,
                                  .dead = state == 'Z' && fields[THREADS] <= 1};
    return true;
}

/* NULL if it cannot be read. */
static char *read_about(const char *pid, const char *name, gsize *size) {
    g_autofree char *path = g_build_filename("/proc", pid, name, NULL);
    char *content = NULL;
    *size = 0;
    return g_file_get_contents(path, &content, size, NULL) ? content : NULL;
}

/* In the middle of an exec, a process shows neither words nor variables. One of our own is waited for. */
static char *read_variables(const struct relative *relative, gsize *size) {
    enum { TRIES = 200, PAUSE = 500 };
    g_autofree char *pid = g_strdup_printf("%d", relative->pid);
    gsize size_of_words = 0;
    for (int tries = relative->parent == getpid() ? TRIES : 0;; tries--) {
        g_autofree char *variables = read_about(pid, "environ", size);
        struct relative now;
        if (!variables || *size || size_of_words || !tries || !read_relative(pid, &now) || now.dead)
            return g_steal_pointer(&variables);
        g_free(read_about(pid, "cmdline", &size_of_words));
        g_usleep(PAUSE);
    }
}

static bool bears_tag(const struct relative *relative, const char *tag) {
    gsize size;
    g_autofree char *variables = read_variables(relative, &size);
    for (const char *p = variables; p && p < variables + size; p += strlen(p) + 1)
        if (strncmp(p, tag, strlen(tag)) == 0)
            return true;
    return false;
}

static bool belongs(const struct process_tree *tree, const struct relative *relative) {
    if (relative->pid == getpid() || relative->pid == tree->spared || !relative->parent)
        return false;
    for (size_t i = 0; i < tree->n_sessions; i++)
        if (tree->sessions[i] && tree->sessions[i] == relative->session)
            return true;
    return (tree->all_ours && relative->parent == getpid()) ||
           g_hash_table_contains(tree->known, &relative->identity) ||
           (tree->tag && relative->session && bears_tag(relative, tree->tag));
}

static void add_descendants(GArray *everyone) {
    g_autoptr(GHashTable) members = g_hash_table_new(g_int_hash, g_int_equal);
    for (bool grew = true; grew;) {
        grew = false;
        for (guint i = 0; i < everyone->len; i++) {
            struct relative *relative = &g_array_index(everyone, struct relative, i);
            relative->member |=
                g_hash_table_contains(members, &relative->parent) && relative->pid != getpid();
            grew |= relative->member && g_hash_table_add(members, &relative->pid);
        }
    }
}

int process_tree_signal(struct process_tree *tree, int signal) {
    tree->known = tree->known ?: g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GArray) everyone = g_array_new(false, false, sizeof(struct relative));
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    for (const char *name; proc && (name = g_dir_read_name(proc));) {
        struct relative relative;
        if (!g_ascii_isdigit(*name) || !read_relative(name, &relative) || relative.dead)
            continue;
        relative.member = belongs(tree, &relative);
        g_array_append_val(everyone, relative);
    }
    add_descendants(everyone);
    int alive = 0;
    for (guint i = 0; i < everyone->len; i++) {
        const struct relative *relative = &g_array_index(everyone, struct relative, i);
        if (!relative->member || kill(relative->pid, signal) != 0)
            continue;
        if (signal == SIGTERM)
            kill(relative->pid, SIGCONT); /* a stopped process would not see it */
        g_hash_table_add(tree->known, g_memdup2(&relative->identity, sizeof relative->identity));
        alive++;
    }
    return alive;
}

void process_tree_end(struct process_tree *tree, gint64 grace) {
    gint64 kill_at = g_get_monotonic_time() + grace;
    for (int alive = process_tree_signal(tree, SIGTERM); alive;) {
        g_usleep(PROCESS_TREE_POLL_INTERVAL);
        gint64 now = g_get_monotonic_time();
        if (now > kill_at + PROCESS_TREE_KILL_PATIENCE)
            break;
        alive = process_tree_signal(tree, now >= kill_at ? SIGKILL : 0);
    }
    process_tree_clear(tree);
}

void process_tree_clear(struct process_tree *tree) {
    g_clear_pointer(&tree->known, g_hash_table_unref);
}
