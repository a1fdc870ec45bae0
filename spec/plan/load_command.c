#include "spec/plan/load_command.h"

#include "spec/plan/script.h"
#include "spec/plan/values.h"
#include "spec/plan/words.h"

static void read_word_list(struct loader *loader, const struct tree *list, struct strings *words) {
    words->items = ARENA_NEW(loader->arena, const char *, list->count);
    for (unsigned i = 0; i < list->count; i++) {
        words->items[words->count] = "?"; /* stands in for a bad word, so that one error gives one message */
        read_template(loader, list->items[i], &words->items[words->count++]);
    }
}

static bool split_words(struct loader *loader, const struct tree *value, const char *remedy,
                        struct strings *words) {
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) split = words_split(value->text, remedy, &error);
    if (!split)
        return complain(loader, value, "%s", error->message);
    words->items = ARENA_NEW(loader->arena, const char *, g_strv_length(split));
    for (char **word = split; *word; word++) {
        template_is_sound(loader, value, *word);
        words->items[words->count++] = arena_string(loader->arena, *word);
    }
    return true;
}

void read_words(struct loader *loader, const struct tree *value, const char *remedy,
                struct command *command) {
    if (value->kind == TREE_MAP) {
        complain(loader, value,
                 "a command must be text or a list of words" HINT "quote a command that holds ': '");
        return;
    }
    if (value->kind == TREE_LIST)
        read_word_list(loader, value, &command->words);
    else if (!split_words(loader, value, remedy, &command->words))
        return;
    if (!command->words.count || !*command->words.items[0])
        complain(loader, value, "the command is empty" HINT "name a program to run");
}

void read_fixed_words(struct loader *loader, const struct tree *value, const char *remedy,
                      struct strings *words) {
    struct command command = {0};
    read_words(loader, value, remedy, &command);
    *words = command.words;
    for (int i = 0; i < words->count; i++)
        words->items[i] = text_of(loader, tree_of_text(loader->arena, words->items[i], value->at)) ?: "?";
}

void read_script(struct loader *loader, const struct tree *value, struct command *command) {
    if (value->kind != TREE_SCALAR || !value->text[strspn(value->text, " \t\n")]) {
        complain(loader, value,
                 "with `shell: true`, `run` must be a script" HINT "write it as one string, not a list");
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct script_value));
    command->written = value->text;
    command->script = arena_take(loader->arena, script_rewrite(value->text, values, &error));
    if (!command->script) {
        complain(loader, value, "%s", error->message);
        return;
    }
    command->values = ARENA_NEW(loader->arena, struct shell_value, values->len);
    for (guint i = 0; i < values->len; i++) {
        const struct script_value *found = &g_array_index(values, struct script_value, i);
        const char *template = arena_take(loader->arena, g_strndup(found->placeholder, found->size));
        template_is_sound(loader, value, template);
        command->values[command->n_values++] = (struct shell_value){template, found->arithmetic};
    }
}
