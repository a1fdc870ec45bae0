/* How the primary modes are shared out, beside their shares in the MAST paper. */
#include "runner/traces/present.h"

#include "attribution/statistics.h"
#include "spec/text/text.h"

#include <math.h>

enum { SMALL_SAMPLE = 30 };

static const struct signal *primary_of(const struct summary *summary, const struct trace_subject *subject) {
    const struct attribution *labels = summary->of_judge ? subject->attribution->judge : subject->attribution;
    return labels ? labels->primary : NULL;
}

static gint64 *count_for(struct summary *summary, const struct trace_subject *subject) {
    if (subject->node && subject->node->status != STATUS_FAILED)
        return subject->node->status == STATUS_PASSED ? &summary->passed : &summary->unfinished;
    if (subject->cause)
        return &summary->infrastructure;
    return primary_of(summary, subject) ? &summary->classified : &summary->unclassified;
}

void summary_add(struct summary *summary, const struct trace_source *source) {
    for (size_t i = 0; i < source->count; i++) {
        gint64 *count = count_for(summary, &source->subjects[i]);
        summary->subjects++;
        ++*count;
        if (count == &summary->classified)
            summary->modes[primary_of(summary, &source->subjects[i])->mode]++;
    }
}

static char *warning_of(const struct summary *summary) {
    if (summary->classified >= SMALL_SAMPLE)
        return NULL;
    return g_strdup_printf("small sample: %ld trace%s with a mode; with fewer than %d, the shares say little",
                           summary->classified, plural(summary->classified), SMALL_SAMPLE);
}

/* Of the classified traces; NAN if there are none. */
static double share_of(const struct summary *summary, int mode) {
    return summary->classified ? (double)summary->modes[mode] / (double)summary->classified : NAN;
}

void summary_text(GString *out, const struct summary *summary) {
    if (summary->of_judge)
        g_string_append(out, "\nBy the judge, a model:\n");
    g_string_append_printf(
        out,
        "%ld trace%s: %ld with a mode, %ld unclassified, %ld infrastructure, %ld passed, %ld unfinished\n",
        summary->subjects, plural(summary->subjects), summary->classified, summary->unclassified,
        summary->infrastructure, summary->passed, summary->unfinished);
    if (summary->classified)
        g_string_append_printf(out, "\n%-42s %6s %7s %15s %7s\n", "Mode", "Count", "Share", "95% interval",
                               "Paper");
    for (int mode = 0; summary->classified && mode < MAST_MODES; mode++) {
        struct interval interval = wilson_interval(summary->modes[mode], summary->classified);
        g_string_append_printf(out, "%s %-35s %6ld %6.1f%% %5.1f to %5.1f%% %6g%%\n", mast_modes[mode].code,
                               mast_modes[mode].name, summary->modes[mode], 100 * share_of(summary, mode),
                               100 * interval.low, 100 * interval.high, mast_modes[mode].share);
    }
    g_autofree char *warning = warning_of(summary);
    if (warning)
        g_string_append_printf(out, "\nwarning: %s\n", warning);
}

static void put_share(GString *out, const char *key, double share) {
    json_put_real(out, key, round(share * 1e4) / 1e4);
}

void summary_json(GString *out, const struct summary *summary) {
    g_autofree char *warning = warning_of(summary);
    g_string_append_c(out, '{');
    json_put_text(out, "source", summary->of_judge ? "model" : "rule");
    json_put_count(out, "traces", summary->subjects);
    json_put_count(out, "classified", summary->classified);
    json_put_count(out, "unclassified", summary->unclassified);
    json_put_count(out, "infrastructure", summary->infrastructure);
    json_put_count(out, "passed", summary->passed);
    json_put_count(out, "unfinished", summary->unfinished);
    json_put_text(out, "warning", warning);
    json_put_raw(out, "modes", "{");
    for (int mode = 0; mode < MAST_MODES; mode++) {
        struct interval interval = wilson_interval(summary->modes[mode], summary->classified);
        json_put_raw(out, mast_modes[mode].code, "{");
        json_put_text(out, "name", mast_modes[mode].name);
        json_put_count(out, "count", summary->modes[mode]);
        put_share(out, "share", share_of(summary, mode));
        put_share(out, "low", interval.low);
        put_share(out, "high", interval.high);
        put_share(out, "paper", mast_modes[mode].share / 100);
        g_string_append_c(out, '}');
    }
    g_string_append(out, "}}\n");
}
