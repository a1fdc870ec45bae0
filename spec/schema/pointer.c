#include "spec/schema/pointer.h"

void pointer_append(GString *pointer, const char *name) {
    g_string_append_c(pointer, '/');
    for (; *name; name++) {
        if (*name == '~' || *name == '/')
            g_string_append(pointer, *name == '~' ? "~0" : "~1");
        else
            g_string_append_c(pointer, *name);
    }
}

static const json_t *follow_step(const json_t *value, const char *step) {
    if (!json_is_array(value))
        return json_object_get(value, step);
    guint64 index;
    bool padded = step[0] == '0' && step[1];
    return !padded && g_ascii_string_to_unsigned(step, 10, 0, G_MAXINT, &index, NULL)
               ? json_array_get(value, index)
               : NULL;
}

const json_t *pointer_follow(const json_t *value, const char *pointer) {
    g_autoptr(GString) step = g_string_new(NULL);
    while (value && *pointer) {
        g_string_truncate(step, 0);
        for (pointer++; *pointer && *pointer != '/'; pointer++) {
            char c = *pointer;
            if (c == '~' && (pointer[1] == '0' || pointer[1] == '1'))
                c = "~/"[*++pointer - '0'];
            g_string_append_c(step, c);
        }
        value = follow_step(value, step->str);
    }
    return value;
}
