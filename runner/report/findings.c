#include "runner/report/findings.h"

#include "attribution/root_cause.h"
#include "spec/text/text.h"

#include <math.h>

enum { MAX_CITATION_SIZE = 400 };

static const char *place_name(const struct signal *signal) {
    return signal->attempt ? "event" : "step";
}

static void put_signal(GString *out, const char *key, const struct signal *signal) {
    const struct mast_mode *mode = &mast_modes[signal->mode];
    json_put_raw(out, key, "{");
    json_put_text(out, "code", mode->code);
    json_put_text(out, "name", mode->name);
    json_put_real(out, "confidence", signal->confidence);
    json_put_text(out, "source", signal->by_model ? "model" : "rule");
    json_put_text(out, "hint", mode->remedy);
    json_put_raw(out, "evidence", "[");
    for (guint i = 0; i < signal->evidence->len; i++) {
        const struct citation *citation = &g_array_index(signal->evidence, struct citation, i);
        json_put_raw(out, NULL, "{");
        json_put_count(out, place_name(signal), citation->at);
        if (signal->attempt)
            json_put_count(out, "attempt", signal->attempt);
        json_put_text(out, "text", citation->text);
        g_string_append_c(out, '}');
    }
    g_string_append(out, "]}");
}

/* Leaves the object open. */
static void put_suspect(GString *out, const char *key, const struct suspect *suspect) {
    json_put_raw(out, key, "{");
    json_put_text(out, "agent", suspect->step->agent);
    json_put_count(out, "step", suspect->step->at);
    json_put_real(out, "confidence", round(suspect->confidence * 100) / 100);
    json_put_raw(out, "reasons", "[");
    for (int i = 0; i < MAX_REASONS; i++)
        json_put_text(out, NULL, suspect->reasons[i]);
    g_string_append_c(out, ']');
}

static void put_blame(GString *out, const struct blame *blame) {
    if (!blame->count) {
        json_put_raw(out, "blame", "null");
        return;
    }
    put_suspect(out, "blame", &blame->suspects[0]);
    json_put_raw(out, "runners_up", "[");
    for (int i = 1; i < blame->count; i++) {
        put_suspect(out, NULL, &blame->suspects[i]);
        g_string_append_c(out, '}');
    }
    g_string_append(out, "]}");
}

static void put_labels(GString *out, const struct attribution *attribution) {
    put_blame(out, &attribution->blame);
    if (attribution->primary)
        put_signal(out, "primary", attribution->primary);
    else
        json_put_raw(out, "primary", "null");
    json_put_raw(out, "signals", "[");
    for (guint i = 0; i < attribution->signals->len; i++)
        put_signal(out, NULL, attribution->signals->pdata[i]);
    g_string_append_c(out, ']');
}

void findings_put(GString *out, const struct attribution *attribution) {
    put_labels(out, attribution);
    if (!attribution->judge)
        return;
    json_put_raw(out, "judge", "{");
    json_put_text(out, "source", "model");
    json_put_text(out, "agent", json_text(attribution->judge->opinion, "agent"));
    json_put_text(out, "model", json_text(attribution->judge->opinion, "model"));
    put_labels(out, attribution->judge);
    g_string_append_c(out, '}');
}

void findings_describe_judge(GString *out, const struct attribution *attribution) {
    const struct attribution *judge = attribution->judge;
    if (!judge)
        return;
    g_autofree char *name = text_one_line(json_text(judge->opinion, "agent") ?: "", MAX_CITATION_SIZE),
                    *title = g_strdup_printf("judge %s (a model)", name);
    if (judge->blame.count)
        g_string_append_printf(out, "%s: it went wrong at step %ld\n", title,
                               judge->blame.suspects->step->at);
    if (!judge->signals->len)
        g_string_append_printf(out, "%s: no mode\n", title);
    for (guint i = 0; i < judge->signals->len; i++)
        findings_describe(out, title, judge->signals->pdata[i]);
}

void findings_describe(GString *out, const char *title, const struct signal *signal) {
    const struct mast_mode *mode = &mast_modes[signal->mode];
    g_string_append_printf(out, "%s: %s %s (confidence %.2f)\n", title, mode->code, mode->name,
                           signal->confidence);
    for (guint i = 0; i < signal->evidence->len; i++) {
        const struct citation *citation = &g_array_index(signal->evidence, struct citation, i);
        g_autofree char *text = text_one_line(citation->text, MAX_CITATION_SIZE);
        g_string_append_printf(out, "  %s %ld: %s\n", place_name(signal), citation->at, text);
    }
}

void findings_put_root_causes(GString *out, const struct run_state *state) {
    g_autoptr(GPtrArray) roots = root_causes(state, false);
    json_put_raw(out, "root_causes", "[");
    for (guint i = 0; i < roots->len; i++)
        json_put_text(out, NULL, ((const struct node_state *)roots->pdata[i])->id);
    g_string_append_c(out, ']');
}
