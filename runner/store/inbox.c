#include "runner/store/inbox.h"

#include "runner/store/files.h"
#include "spec/text/text.h"

#include <unistd.h>

#define INBOX "inbox"
#define SUFFIX ".json"

char *inbox_leave(const struct run_folder *folder, const struct event *answer, GError **error) {
    g_autofree char *path =
        g_strdup_printf("%s/" INBOX "/%ld-%d" SUFFIX, folder->path, g_get_real_time(), getpid());
    g_autoptr(GString) line = g_string_new(NULL);
    event_encode(answer, line);
    return files_replace(path, line->str, line->len, error) ? g_steal_pointer(&path) : NULL;
}

static bool take(const char *path, struct recorder *recorder) {
    g_autoptr(GBytes) line = files_read(path);
    struct event event;
    g_autoptr(json_t) object =
        line ? event_parse(files_subject(line).bytes, files_subject(line).size, &event) : NULL;
    const struct node_state *node =
        object && event.type == EVENT_APPROVAL_ANSWERED ? state_node(recorder->state, event.node) : NULL;
    bool is_wanted = node && state_awaits_answer(node) &&
                     !g_strcmp0(node->approval.subject, event.approval_answered.subject);
    if (is_wanted)
        record(recorder, &event);
    if (recorder_commit(recorder, NULL))
        unlink(path);
    return is_wanted;
}

bool inbox_take(const struct run_folder *folder, struct recorder *recorder) {
    g_autofree char *inbox = g_build_filename(folder->path, INBOX, NULL);
    g_autoptr(DIR) listing = files_list(AT_FDCWD, inbox);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; listing && (entry = files_next(listing));)
        if (g_str_has_suffix(entry->d_name, SUFFIX))
            g_ptr_array_add(paths, g_build_filename(inbox, entry->d_name, NULL));
    g_ptr_array_sort(paths, text_compare);
    bool has_any = false;
    for (guint i = 0; i < paths->len; i++)
        has_any |= take(paths->pdata[i], recorder);
    return has_any;
}
