#include "spec/text/quantity.h"

#include <string.h>

static const struct unit {
    const char *name;
    gint64 size;
} units[] = {
    {"ms", G_TIME_SPAN_MILLISECOND}, {"s", G_TIME_SPAN_SECOND}, {"m", G_TIME_SPAN_MINUTE},
    {"min", G_TIME_SPAN_MINUTE},     {"h", G_TIME_SPAN_HOUR},   {"d", G_TIME_SPAN_DAY},
};

static gint64 unit_size(const char *name, size_t length) {
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (strlen(units[i].name) == length && strncmp(units[i].name, name, length) == 0)
            return units[i].size;
    return 0;
}

bool duration_parse(const char *text, gint64 *duration) {
    double total = 0;
    while (*text) {
        char *end;
        double count = g_ascii_strtod(text, &end);
        if (end == text || end != text + strspn(text, "0123456789."))
            return false;
        end += strspn(end, " ");
        size_t length = strspn(end, "abcdefghijklmnopqrstuvwxyz");
        gint64 size = unit_size(end, length);
        if (!size)
            return false;
        total += count * (double)size;
        text = end + length + strspn(end + length, " ");
    }
    if (total < 1 || total > 3650.0 * G_TIME_SPAN_DAY)
        return false;
    *duration = (gint64)total;
    return true;
}

struct short_text duration_format(gint64 duration) {
    struct short_text out;
    long seconds = duration / G_TIME_SPAN_SECOND, milliseconds = duration / G_TIME_SPAN_MILLISECOND;
    if (seconds < 1)
        g_snprintf(out.text, sizeof out.text, "%ldms", milliseconds);
    else if (seconds < 60)
        g_snprintf(out.text, sizeof out.text, "%ld.%lds", seconds, milliseconds % 1000 / 100);
    else if (seconds < 3600)
        g_snprintf(out.text, sizeof out.text, "%ldm%02lds", seconds / 60, seconds % 60);
    else
        g_snprintf(out.text, sizeof out.text, "%ldh%02ldm", seconds / 3600, seconds / 60 % 60);
    return out;
}

struct budget budget_lower(struct budget a, struct budget b) {
    return (struct budget){a.cost > 0 && b.cost > 0 ? MIN(a.cost, b.cost) : MAX(a.cost, b.cost),
                           a.tokens && b.tokens ? MIN(a.tokens, b.tokens) : MAX(a.tokens, b.tokens)};
}

json_t *budget_encode(struct budget budget) {
    if (budget.cost <= 0 && !budget.tokens)
        return NULL;
    return json_pack("{so* so*}", "cost", budget.cost > 0 ? json_real(budget.cost) : NULL, "tokens",
                     budget.tokens ? json_integer(budget.tokens) : NULL);
}

struct budget budget_decode(const json_t *object) {
    return (struct budget){json_number_value(json_object_get(object, "cost")),
                           CLAMP(json_count(object, "tokens"), 0, (gint64)1e15)};
}

bool size_parse(const char *text, gint64 *size) {
    char *end;
    double bytes = g_ascii_strtod(text, &end);
    g_autofree char *unit = g_ascii_strup(end + strspn(end, " "), -1);
    const char *prefixes = "KMGT", *prefix = *unit ? strchr(prefixes, *unit) : NULL,
               *rest = unit + (prefix != NULL);
    for (const char *each = prefixes; prefix && each <= prefix; each++)
        bytes *= *rest == 'I' ? 1024 : 1000;
    bool known = g_str_equal(rest, "B") || (prefix && (!*rest || g_str_equal(rest, "IB")));
    if (!known || !g_ascii_isdigit(*text) || !(bytes >= 1 && bytes < 1e18))
        return false;
    *size = (gint64)bytes;
    return true;
}
