#include "verify/results/reader.h"

#include <string.h>

enum { DOUBTFUL_LIMIT = 16 << 20, ENTRY_OVERHEAD = 200 };
#define LARGEST_COUNT G_GINT64_CONSTANT(1000000000)

static void free_notes(void *queue) {
    g_queue_free_full(queue, entry_free);
}

void reader_init(struct reader *reader, const struct dialect *dialect) {
    *reader = (struct reader){.dialect = dialect,
                              .patterns = g_ptr_array_new(),
                              .account = account_new(&dialect->runner),
                              .notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_notes),
                              .backlog = json_object(),
                              .mode = IDLE,
                              .entries = g_ptr_array_new_with_free_func(entry_free),
                              .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

/* Most outputs wake no reader, so a pattern is compiled only when it is first needed. */
static const struct regex *pattern_of(struct reader *reader, guint rule) {
    if (rule >= reader->patterns->len)
        g_ptr_array_set_size(reader->patterns, (int)rule + 1);
    if (!reader->patterns->pdata[rule]) {
        g_autofree char *anchored = g_strdup_printf("\\A(?:%s)", reader->dialect->rules[rule].pattern);
        reader->patterns->pdata[rule] = (void *)regex_constant(anchored);
    }
    return reader->patterns->pdata[rule];
}

static void apply(struct reader *reader, const struct rule *rule, const struct subject *found) {
    reader->mode = rule->next ?: reader->mode;
    if (!rule->read)
        return;
    char *groups[REGEX_GROUPS], none[] = "";
    for (int i = 0; i < REGEX_GROUPS; i++)
        groups[i] = found[i].size ? g_strndup(found[i].bytes, found[i].size) : none;
    rule->read(reader, groups);
    for (int i = 0; i < REGEX_GROUPS; i++)
        if (found[i].size)
            g_free(groups[i]);
}

void reader_feed(struct reader *reader, struct subject line) {
    const struct rule *rules = reader->dialect->rules;
    struct subject found[REGEX_GROUPS];
    for (guint i = 0; rules[i].pattern; i++) {
        if (!(rules[i].modes & reader->mode) || !regex_capture(pattern_of(reader, i), line, found))
            continue;
        apply(reader, &rules[i], found);
        reader->doubtful += reader->has_begun || !rules[i].read ? 0 : line.size + ENTRY_OVERHEAD;
        break;
    }
    if (reader->doubtful > DOUBTFUL_LIMIT && !reader->has_begun) {
        reader_discard(reader);
        g_hash_table_remove_all(reader->notes);
        reader->doubtful = 0;
    }
}

void reader_discard(struct reader *reader) {
    reader->mode = IDLE;
    reader->has_begun = reader->has_counts = false;
    reader->current = NULL;
    reader->repeats = 0;
    memset(reader->counts, 0, sizeof reader->counts);
    memset(reader->state, 0, sizeof reader->state);
    g_ptr_array_set_size(reader->entries, 0);
    g_hash_table_remove_all(reader->by_name);
    reader_set(&reader->suite, NULL);
    reader_set(&reader->title, NULL);
    reader_set_heading(reader, 0, NULL);
}

void reader_finish(struct reader *reader, G_GNUC_UNUSED char **groups) {
    account_add_run(reader->account, reader->entries, reader->has_counts ? reader->counts : NULL,
                    reader->repeats);
    reader->doubtful = 0;
    reader_discard(reader);
}

void reader_restart(struct reader *reader) {
    unsigned mode = reader->mode;
    if (reader->dialect->close)
        reader->dialect->close(reader);
    if (reader->has_begun) {
        reader->account->unfinished++;
        reader_finish(reader, NULL);
    }
    reader_discard(reader);
    reader->mode = mode;
}

void reader_begin(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader_restart(reader);
    reader->has_begun = true;
}

struct account *reader_end(struct reader *reader) {
    reader_restart(reader);
    g_ptr_array_unref(reader->patterns);
    g_ptr_array_unref(reader->entries);
    g_hash_table_unref(reader->by_name);
    g_hash_table_unref(reader->notes);
    json_decref(reader->backlog);
    return reader->account;
}

static char *key_of(const struct reader *reader, const char *name) {
    return g_strconcat(reader->suite ?: "", "\n", name, NULL);
}

struct entry *reader_add(struct reader *reader, const char *name, enum test_status status) {
    struct entry *entry = entry_new(name, status);
    entry->suite = g_strdup(reader->suite);
    reader->doubtful += reader->has_begun ? 0 : strlen(name) + strlen(reader->suite ?: "");
    g_ptr_array_add(reader->entries, entry);
    g_hash_table_insert(reader->by_name, key_of(reader, name), entry);
    return reader->current = entry;
}

void reader_keep_first(struct reader *reader, guint count) {
    for (guint i = count; i < reader->entries->len; i++) {
        g_autofree char *key = key_of(reader, ((struct entry *)reader->entries->pdata[i])->name);
        g_hash_table_remove(reader->by_name, key);
    }
    g_ptr_array_set_size(reader->entries, (int)MIN(count, reader->entries->len));
    reader->current = NULL;
}

struct entry *reader_find(struct reader *reader, const char *name) {
    g_autofree char *key = key_of(reader, name);
    return reader->current = g_hash_table_lookup(reader->by_name, key);
}

struct entry *reader_merge(struct reader *reader, const char *name, enum test_status status) {
    struct entry *entry = reader_find(reader, name) ?: reader_add(reader, name, status);
    if (status == TEST_FAILED)
        entry->status = status;
    return entry;
}

void reader_note(struct reader *reader, const char *title) {
    GQueue *queue = g_hash_table_lookup(reader->notes, title);
    if (!queue)
        g_hash_table_insert(reader->notes, g_strdup(title), queue = g_queue_new());
    g_queue_push_tail(queue, reader->current = entry_new(title, TEST_FAILED));
}

void reader_apply_note(struct reader *reader, const char *title, struct entry *entry) {
    GQueue *queue = g_hash_table_lookup(reader->notes, title);
    struct entry *note = queue ? g_queue_pop_head(queue) : NULL;
    if (!note)
        return;
    if (note->message)
        reader_set(&entry->message, note->message);
    if (note->file) {
        reader_set(&entry->file, note->file);
        entry->line = note->line;
    }
    reader->current = NULL;
    entry_free(note);
}

void reader_set(char **field, const char *text) {
    char *copy = g_strdup(text);
    g_free(*field);
    *field = copy;
}

void reader_set_heading(struct reader *reader, size_t depth, const char *text) {
    enum { LONGEST_HEADING = 200 }; /* each is copied into the name of every test under it */
    for (size_t i = depth; i < MAX_DEPTH; i++)
        g_clear_pointer(&reader->headings[i], g_free);
    if (text && depth < MAX_DEPTH)
        reader->headings[depth] = g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), LONGEST_HEADING));
}

char *reader_nested_name(const struct reader *reader, size_t depth, const char *separator, const char *name) {
    GString *nested = g_string_new(NULL);
    for (size_t i = 0; i < MIN(depth, MAX_DEPTH); i++)
        if (reader->headings[i])
            g_string_append(g_string_append(nested, reader->headings[i]), separator);
    return g_string_free(g_string_append(nested, name), false);
}

gint64 reader_number(const char *digits) {
    gint64 number = g_ascii_strtoll(digits, NULL, 10);
    return CLAMP(number, 0, LARGEST_COUNT);
}

gint64 reader_tally(const char *summary, const char *words) {
    g_autofree char *pattern = g_strdup_printf("(?<!\\d)\\d+ (?:%s)\\b", words);
    const struct regex *regex = regex_constant(pattern);
    struct subject found[REGEX_GROUPS];
    gint64 sum = 0;
    for (; regex_capture(regex, (struct subject){summary, strlen(summary), false}, found);
         summary = found[0].bytes + found[0].size)
        sum += reader_number(found[0].bytes);
    return sum;
}

void reader_set_counts(struct reader *reader, gint64 passed, gint64 failed, gint64 skipped) {
    reader->has_counts = true;
    reader->counts[TEST_PASSED] = MAX(passed, 0);
    reader->counts[TEST_FAILED] = failed;
    reader->counts[TEST_SKIPPED] = skipped;
}

gint64 reader_count_load_errors(const struct reader *reader) {
    gint64 count = 0;
    for (guint i = 0; i < reader->entries->len; i++)
        count += ((struct entry *)reader->entries->pdata[i])->is_load_error;
    return count;
}

void read_message(struct reader *reader, char **groups) {
    entry_explain(reader->current, groups[1]);
}

void read_place(struct reader *reader, char **groups) {
    entry_locate(reader->current, groups[1], groups[2], INNERMOST_FIRST);
}

void read_frame(struct reader *reader, char **groups) {
    entry_locate_in(reader->current, groups[1]);
}

void read_nothing_more(struct reader *reader, G_GNUC_UNUSED char **groups) {
    reader->current = NULL;
}
