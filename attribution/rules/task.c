/* The signals that an agent's steps give, set beside what it was asked to do. */
#include "attribution/signals.h"

#include <string.h>

enum { MAX_INSTRUCTIONS = 4, READ_OF_A_TASK = 8192, SHORTEST_WORD = 4 };

/* Looks in the task and the opening instructions. A later instruction may lift a rule, so *until is set to
 * the first of those, or to the end. */
static struct quote find_in_brief(const struct findings *findings, enum cue cue, const struct step **until) {
    const struct outline *outline = findings->outline;
    struct quote quote = wording_find(findings->trace->task, cue);
    const struct step *step = outline->begin;
    for (; step < outline->end && step->kind == STEP_INSTRUCTION; step++)
        if (!quote.sentence && step - outline->begin < MAX_INSTRUCTIONS)
            quote = wording_find(step->text, cue);
    while (quote.sentence && step < outline->end && step->kind != STEP_INSTRUCTION)
        step++;
    *until = step;
    return quote;
}

static bool names_file(const char *label, const char *name) {
    const char *found = strstr(label, name);
    return found && found > label && strchr(" /\"", found[-1]) && !g_ascii_isalnum(found[strlen(name)]);
}

/* A shell command may write a scratch file, or only read the one that it names, so only the edit tool counts.
 */
static void find_forbidden_edit(struct findings *findings, enum cue cue, enum mast_code mode) {
    if (!findings->outline->last_edit)
        return;
    const struct step *until;
    struct quote rule = find_in_brief(findings, cue, &until);
    for (const struct step *call = findings->outline->begin; rule.sentence && call < until; call++) {
        if (!call->edits || call->exercises ||
            (cue == CUE_FORBIDS_FILE && !names_file(call->label, rule.name)))
            continue;
        signal_cite(signal_raise(findings, mode, 0.74), call->at,
                    "it made an edit (%s), though told \"%.*s\"", call->label, QUOTED(rule));
        return;
    }
}

void find_broken_instruction(struct findings *findings) {
    find_forbidden_edit(findings, CUE_READ_ONLY, FM_1_2);
    find_forbidden_edit(findings, CUE_FORBIDS_FILE, FM_1_1);
    const struct step *until, *report = findings->outline->report;
    struct quote rule = find_in_brief(findings, CUE_WANTS_JSON, &until);
    if (rule.sentence && step_follows(until, report) && report->size && !strpbrk(report->text, "{["))
        signal_cite(signal_raise(findings, FM_1_1, 0.7), report->at,
                    "its answer holds no JSON, though told \"%.*s\"", QUOTED(rule));
}

/* `task` is in lower case. */
static bool shares_a_word(const char *task, const struct step *call) {
    g_autofree char *argument = g_ascii_strdown(strchr(call->label, ':') ?: "", -1);
    g_auto(GStrv) words = g_strsplit(g_strcanon(argument, G_CSET_a_2_z, ' '), " ", -1);
    for (char **word = words; *word; word++)
        if (strlen(*word) >= SHORTEST_WORD && strstr(task, *word))
            return true;
    return false;
}

/* The task names a file, and the trace ends in edits that have nothing to do with the task's words. */
void find_derailment(struct findings *findings) {
    enum { LEAST_EDITS = 3, MAX_READ = 200 };
    const struct outline *outline = findings->outline;
    if (!outline->last_edit)
        return;
    const struct step *until, *first = NULL, *step = outline->end;
    struct quote target = find_in_brief(findings, CUE_NAMES_FILE, &until);
    if (!target.sentence || until != outline->end)
        return;
    g_autofree char *task =
        g_ascii_strdown(findings->trace->task, (gssize)strnlen(findings->trace->task, READ_OF_A_TASK));
    int edits = 0;
    bool aside = false;
    while (step > outline->begin && outline->end - step < MAX_READ) {
        step--;
        aside |= step_is_speech(step) && outline_has(outline, step, CUE_ASIDE);
        if (step->kind != STEP_CALL)
            continue;
        if (step_runs_tests(step) || strstr(step->text, target.name) || shares_a_word(task, step))
            break;
        if (step->edits && !(first && g_str_equal(first->label, step->label)))
            first = step, edits++;
    }
    if (!first || edits < LEAST_EDITS - aside)
        return;
    bool touched = false;
    for (step = outline->begin; step < first; step++)
        touched |= step->edits && strstr(step->label, target.name);
    double confidence = touched ? 0.4 : failed_run_check(findings) ? 0.82 : 0.57;
    signal_cite(signal_raise(findings, FM_2_3, aside ? MAX(confidence, 0.64) : confidence), first->at,
                "the task is about %s, but its last %d edits share no word with the task (from %s)",
                target.name, edits, first->label);
}
