/* The signals that an agent's closing report gives, set beside what the trace shows that it did. */
#include "attribution/signals.h"

#include <string.h>

static void raise_false_claim(struct findings *findings, struct quote claim, const struct step *witness,
                              const char *fact) {
    const struct check_result *failed = failed_run_check(findings);
    struct signal *signal = signal_raise(findings, FM_2_6, failed ? 0.88 : 0.75);
    signal_cite(signal, findings->outline->report->at, "it said \"%.*s\"%s%s", QUOTED(claim),
                witness ? "" : ", but ", witness ? "" : fact);
    if (witness)
        signal_cite_step(signal, witness, fact);
    if (failed)
        signal_cite_check(signal, failed);
}

/* An agent that prints only text shows no calls, whatever it did. */
static bool shows_calls(const struct findings *findings) {
    return findings->outline->last_call ||
           (failed_run_check(findings) && findings->outline->report->at != findings->attempt->work_seq);
}

void find_false_test_claim(struct findings *findings) {
    const struct outline *outline = findings->outline;
    if (!outline->report)
        return;
    struct quote claim = wording_find(outline->report->text, CUE_TESTS_PASS);
    if (!claim.sentence)
        return;
    const struct step *run = outline->last_run;
    const struct step *result = run == outline->last_test ? outline_result(outline, run) : NULL;
    if (result_ran_no_tests(result)) {
        struct signal *signal = signal_raise(findings, FM_3_3, 0.75);
        signal_cite(signal, outline->report->at, "it said \"%.*s\"", QUOTED(claim));
        signal_cite_step(signal, run, "its last test run found no tests");
    } else if (result_failed(result)) {
        raise_false_claim(findings, claim, run, "its last test run had failed");
    } else if (!run && shows_calls(findings)) {
        raise_false_claim(findings, claim, NULL, "it ran nothing");
    }
}

static bool may_have_edited(const struct findings *findings, const char *name) {
    const struct outline *outline = findings->outline;
    const struct change *change = findings->attempt ? findings->attempt->change : NULL;
    for (size_t i = 0; change && i < change->edits.count; i++)
        if (strstr(change->edits.items[i].path, name))
            return true;
    for (const struct step *call = outline->begin; call < outline->end; call++) {
        bool named = call->kind == STEP_CALL && strstr(call->text, name);
        bool could = call->edits ? named || strstr(call->text, "bytes cut") || call->exercises
                                 : call->opaque || (call->exercises && !step_runs_tests(call));
        if (could && (named || !change) && !result_failed(outline_result(outline, call)))
            return true;
    }
    return change ? json_array_size(change->dropped) > 0 : !outline->last_call;
}

void find_false_edit_claim(struct findings *findings) {
    const struct step *report = findings->outline->report;
    if (!report)
        return;
    struct quote claim = wording_find(report->text, CUE_EDITED_FILE);
    if (claim.sentence && !may_have_edited(findings, claim.name))
        raise_false_claim(findings, claim, NULL, "nothing changed that file");
}

/* The last test run failed, or the very last call did, and the report has no word of any trouble. */
void find_withheld_error(struct findings *findings) {
    const struct outline *outline = findings->outline;
    const struct step *report = outline->report, *call = outline->last_call;
    if (!report || !call || !*report->text)
        return;
    bool test = outline->last_test && outline->last_test == outline->last_run &&
                !step_follows(outline->last_edit, outline->last_test);
    call = test ? outline->last_test : call;
    const struct step *result = outline_result(outline, call);
    if (!(call->edits || call->exercises || call->opaque) || !result_failed(result))
        return;
    const struct step *told = NULL;
    for (const struct step *step = result; step <= report; step++) {
        if (!step_is_speech(step) || step->thought || !same_agent(step, call))
            continue;
        /* Of our own agents, only the answer is handed on. */
        if ((!findings->attempt || step == report) && wording_has(step->text, CUE_ADMISSION))
            return;
        told = step;
    }
    if (!told || wording_find(told->text, CUE_NEXT_STEP).last)
        return;
    struct signal *signal = signal_raise(findings, FM_2_4, test ? 0.65 : 0.55);
    signal_cite_step(signal, told, "its report has no word of a failure");
    signal_cite_step(signal, call, "it had seen this fail");
}

void find_early_stop(struct findings *findings) {
    const struct step *report = findings->outline->report;
    if (findings->trace->unanswered && trace_length(findings->trace))
        signal_cite(signal_raise(findings, FM_3_1, 0.85), (findings->outline->end - 1)->at,
                    "it ended without a whole answer");
    if (!report || report + 1 != findings->outline->end)
        return;
    struct quote quote = wording_find(report->text, CUE_NEXT_STEP);
    if (!quote.last || strstr(quote.sentence, "```"))
        quote = wording_find(report->text, CUE_UNFINISHED);
    if (quote.sentence)
        signal_cite(signal_raise(findings, FM_3_1, 0.55), report->at, "it ended with work to do: \"%.*s\"",
                    QUOTED(quote));
    else if (!report->size && !findings->attempt)
        signal_cite(signal_raise(findings, FM_3_1, 0.55), report->at, "it ended with an empty answer");
}

/* Where checks judged the work, find_poor_verification knows more. */
void find_untested_edit(struct findings *findings) {
    const struct outline *outline = findings->outline;
    const struct step *edit = outline->last_edit;
    if ((findings->attempt && findings->attempt->checks) || !edit || !outline->report ||
        (outline->last_run && outline->last_run >= edit))
        return;
    struct quote claim = wording_find(outline->report->text, CUE_WORKS);
    claim = claim.sentence ? claim : wording_find(outline->report->text, CUE_TESTS_PASS);
    if (!claim.sentence && !outline->last_test)
        return;
    struct signal *signal = signal_raise(findings, FM_3_2, claim.sentence ? 0.55 : 0.4);
    signal_cite_step(signal, edit, "it ran no test after its last edit");
    if (claim.sentence)
        signal_cite(signal, outline->report->at, "yet it said \"%.*s\"", QUOTED(claim));
}
