#include "spec/text/fit.h"

#include "spec/text/text.h"

enum { SHORTEST_TEXT = 256, FEWEST_ITEMS = 4, MAX_ITEMS = 256 };

size_t fit_size(const json_t *value) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_put(text, NULL, value);
    return text->len;
}

static json_t *shorten(json_t *value, size_t bytes, size_t items) {
    if (json_string_length(value) > bytes) {
        g_autofree char *excerpt =
            text_excerpt(json_string_value(value), json_string_length(value), bytes / 2, bytes / 2);
        return json_string(excerpt);
    }
    if (json_is_array(value)) {
        json_t *list = json_array();
        for (size_t i = 0; i < MIN(json_array_size(value), items); i++)
            json_array_append_new(list, shorten(json_array_get(value, i), bytes, items));
        return list;
    }
    json_t *copy = json_is_object(value) ? json_object() : json_incref(value), *member;
    const char *key;
    json_object_foreach(value, key, member) {
        json_object_set_new(copy, key, shorten(member, bytes, items));
    }
    return copy;
}

json_t *fit_json(json_t *value, size_t size) {
    json_t *fitted = json_incref(value);
    for (size_t bytes = size, items = G_MAXSIZE; fit_size(fitted) > size;) {
        json_decref(fitted);
        if (bytes > SHORTEST_TEXT)
            bytes = bytes * 2 / 3;
        else if (items > FEWEST_ITEMS)
            items = MIN(items / 2, MAX_ITEMS);
        else
            return NULL;
        fitted = shorten(value, bytes, items);
    }
    return fitted;
}
