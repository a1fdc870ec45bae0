#include "spec/plan/load_launcher.h"

#include "spec/plan/load_command.h"
#include "spec/plan/values.h"
#include "spec/text/quantity.h"

static void read_kind(struct loader *loader, const struct tree *value, void *field) {
    int kind = choice_of(loader, value, "launcher", (const char *[]){"slurm", "command", NULL});
    *(int *)field = MAX(kind, 0);
}

static void read_prefix(struct loader *loader, const struct tree *value, void *field) {
    read_fixed_words(loader, value, "quote it to pass it as text, or move it into a script", field);
}

#define FIELD(name) offsetof(struct launcher, name)
static const struct key keys[] = {
    {"uses", read_kind, FIELD(uses), 0},
    {"run", read_prefix, FIELD(run), 1 << LAUNCHER_COMMAND},
    {"shell", read_flag, FIELD(shell), 1 << LAUNCHER_COMMAND},
    {"partition", read_text, FIELD(partition), 1 << LAUNCHER_SLURM},
    {"account", read_text, FIELD(account), 1 << LAUNCHER_SLURM},
    {"args", read_strings, FIELD(args), 0},
    {"program", read_text, FIELD(program), 0},
    {"slots", read_positive, FIELD(slots), 0},
};

/* Each would run an attempt several times, take its stdin or stdout, or hide its job from a cancel. */
static void refuse_own_options(struct loader *loader, const struct tree *args, struct strings words) {
    static const char *const globs[] = {"-n*",     "--ntasks*", "-N*", "--nodes",     "--nodes=*",
                                        "-o*",     "--output*", "-i*", "--input*",    "-l",
                                        "--label", "--pty*",    "-J*", "--job-name*", "--multi-prog"};
    for (int i = 0; i < words.count; i++)
        for (size_t j = 0; j < G_N_ELEMENTS(globs); j++)
            if (g_pattern_match_simple(globs[j], words.items[i]))
                complain(loader, args,
                         "fleetrun cannot work with srun's %s" HINT
                         "remove it: each attempt is one task, whose name, input and output are fleetrun's",
                         words.items[i]);
}

void read_launcher(struct loader *loader, const struct tree *value, void *field) {
    struct launcher *launcher = ARENA_NEW(loader->arena, struct launcher, 1);
    if (!form_read(loader, &(struct form)FORM("a launcher", keys), value, launcher) ||
        diagnostics_any(loader->diagnostics))
        return;
    if (!tree_get(value, "uses") || (launcher->uses == LAUNCHER_COMMAND && !launcher->run.count))
        complain(loader, value,
                 "the launcher doesn't say how to start a node" HINT
                 "write {uses: slurm}, or {uses: command, run: [ssh, HOST]}");
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (tree_get(value, "uses") && keys[i].flags && !(keys[i].flags & 1U << launcher->uses) &&
            tree_get(value, keys[i].name))
            complain(loader, tree_get(value, keys[i].name),
                     "`%s` has no meaning for this launcher" HINT "remove it", keys[i].name);
    for (int i = 0; !tree_get(value, "shell") && i < launcher->run.count; i++)
        launcher->shell |=
            g_str_equal(launcher->run.items[i], "ssh") || g_str_has_suffix(launcher->run.items[i], "/ssh");
    if (launcher->uses == LAUNCHER_SLURM)
        refuse_own_options(loader, tree_get(value, "args"), launcher->args);
    launcher->slots = launcher->slots ?: launcher->uses == LAUNCHER_SLURM ? DEFAULT_SLURM_SLOTS : 0;
    launcher->folder = arena_take(loader->arena, g_path_get_dirname(value->at.source->path));
    *(const struct launcher **)field = launcher;
}

static void read_gpus(struct loader *loader, const struct tree *value, void *field) {
    number_of(loader, value, 0, G_MAXINT, field);
}

/* Slurm's users write 4G for 4GiB, and a job given less than they meant is killed. */
static void read_memory(struct loader *loader, const struct tree *value, void *field) {
    const char *text = text_of(loader, value);
    g_autofree char *binary = g_strconcat(text ?: "", "iB", NULL);
    if (text && !size_parse(binary, field))
        read_size(loader, value, field);
}

void read_resources(struct loader *loader, const struct tree *value, void *field) {
    static const struct key resource_keys[] = {
        {"cpus", read_positive, offsetof(struct resources, cpus), 0},
        {"memory", read_memory, offsetof(struct resources, memory), 0},
        {"gpus", read_gpus, offsetof(struct resources, gpus), 0},
    };
    struct resources *resources = *(struct resources **)field = ARENA_NEW(loader->arena, struct resources, 1);
    form_read(loader, &(struct form)FORM("resources", resource_keys), value, resources);
}
