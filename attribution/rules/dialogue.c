/* The signals that what is said along the way gives, set beside what happens next. */
#include "attribution/signals.h"

#include <string.h>

/* Each of these rules reads on from a cue, so it tries only so many of them. */
enum { MAX_TRIED = 8 };

/* The latest step before `step` with this cue, or NULL. */
static const struct step *cue_before(const struct outline *outline, const struct step *step, enum cue cue) {
    while (step > outline->begin)
        if (outline_has(outline, --step, cue))
            return step;
    return NULL;
}

typedef void cue_judge(struct findings *findings, const struct step *step);

static void judge_latest(struct findings *findings, enum cue cue, cue_judge *judge) {
    const struct step *step = findings->outline->end;
    for (int tried = 0; tried < MAX_TRIED && (step = cue_before(findings->outline, step, cue)); tried++)
        judge(findings, step);
}

static void judge_guess(struct findings *findings, const struct step *guess) {
    if (!step_is_speech(guess) || wording_has(guess->text, CUE_QUESTION))
        return;
    const struct step *stated = guess;
    struct quote lack = wording_find(guess->text, CUE_LACK);
    if (!lack.sentence && guess > findings->outline->begin && step_is_speech(--stated) &&
        same_agent(stated, guess))
        lack = wording_find(stated->text, CUE_LACK);
    if (!lack.sentence)
        return;
    struct quote quote = wording_find(guess->text, CUE_GUESS);
    struct signal *signal = signal_raise(findings, FM_2_2, 0.62);
    signal_cite(signal, guess->at, "it guessed, and asked nobody: \"%.*s\"", QUOTED(quote));
    if (lack.sentence != quote.sentence)
        signal_cite(signal, stated->at, "it knew that something was missing: \"%.*s\"", QUOTED(lack));
}

void find_guess(struct findings *findings) {
    judge_latest(findings, CUE_GUESS, judge_guess);
}

/* Work that follows a new request, an objection or a failure has a reason. */
static void judge_overrun(struct findings *findings, const struct step *done) {
    enum { LEAST_CALLS = 4 };
    const struct outline *outline = findings->outline;
    int calls = 0;
    const struct step *first = NULL, *step = done + 1;
    for (; step_is_speech(done) && step < outline->end && calls < LEAST_CALLS; step++) {
        if (step->kind == STEP_INSTRUCTION || (step_is_speech(step) && !same_agent(step, done)) ||
            (step->kind == STEP_RESULT && result_failed(step)))
            return;
        if (step->kind == STEP_CALL && !calls++)
            first = step;
    }
    if (!first || calls < LEAST_CALLS)
        return;
    struct quote quote = wording_find(done->text, CUE_DONE);
    struct signal *signal = signal_raise(findings, FM_1_5, 0.6);
    signal_cite_step(signal, first, "it went on, unasked, for several more calls");
    signal_cite(signal, done->at, "it had said \"%.*s\"", QUOTED(quote));
}

/* Its tests passed after its last edit, and it kept running them. */
static void find_needless_tests(struct findings *findings) {
    enum { LEAST_RUNS = 4, MAX_READ = 200 };
    const struct outline *outline = findings->outline;
    const struct step *step = outline->last_test, *passed = NULL;
    int runs = 0;
    for (; step_follows(step, outline->last_edit) && outline->last_test - step < MAX_READ; step--) {
        bool test = step->kind == STEP_CALL && step->hash == outline->last_test->hash;
        if (step->kind == STEP_INSTRUCTION || (test && result_failed(outline_result(outline, step))))
            break;
        if (test && step->pair >= 0)
            passed = step, runs++;
    }
    if (!passed || runs < LEAST_RUNS)
        return;
    struct signal *signal = signal_raise(findings, FM_1_5, 0.6);
    signal_cite(signal, outline->last_test->at, "it ran the same tests %d times, with no edit between", runs);
    signal_cite_step(signal, passed, "they had passed here");
}

void find_overrun(struct findings *findings) {
    judge_latest(findings, CUE_DONE, judge_overrun);
    find_needless_tests(findings);
}

/* The agent that was corrected said the same again, or went on with no word about what was named. */
static void judge_objection(struct findings *findings, const struct step *objection) {
    const struct outline *outline = findings->outline;
    const struct step *before = objection;
    while (before > outline->begin && !(step_is_agents(before) && !same_agent(before, objection)))
        before--;
    if (!step_is_agents(before) || same_agent(before, objection))
        return;
    struct quote quote = wording_find(objection->text, CUE_OBJECTION);
    g_autofree char *sentence = g_strndup(quote.sentence, (size_t)quote.size);
    struct quote named = wording_find(sentence, CUE_NAMES_CODE);
    const struct step *reply = NULL;
    for (const struct step *step = objection + 1; step < outline->end; step++) {
        if (!step_is_agents(step) || same_agent(step, objection))
            continue;
        if (!reply && step_is_speech(step) && step->hash == before->hash) {
            reply = step;
            break;
        }
        if (!named.sentence || step->edits || strstr(step->text, named.name) || strstr(step->text, "```"))
            return;
        reply = reply ?: step_is_speech(step) && same_agent(step, before) ? step : NULL;
    }
    if (!reply || (reply->hash != before->hash && wording_has(reply->text, CUE_ADMISSION)))
        return;
    bool repeats = reply->hash == before->hash;
    struct signal *signal = signal_raise(findings, FM_2_5, repeats ? 0.7 : 0.58);
    signal_cite_step(signal, reply, repeats ? "it said the same again" : "it never took the point up");
    signal_cite(signal, objection->at, "it had been told \"%s\"", sentence);
}

void find_ignored_objection(struct findings *findings) {
    judge_latest(findings, CUE_OBJECTION, judge_objection);
}

/* Work was approved, and the next test of that very work failed. */
static void judge_approval(struct findings *findings, const struct step *approval) {
    const struct outline *outline = findings->outline;
    if (!step_is_speech(approval))
        return;
    const struct step *edit = approval, *test = approval;
    while (edit > outline->begin && !edit->edits)
        edit--;
    while (test < outline->end && !test->edits && !(test->kind == STEP_CALL && step_runs_tests(test)))
        test++;
    /* An author who likes its own edit, and then tests it, is doing its job. */
    if (!edit->edits || same_agent(edit, approval) || test == outline->end || test->edits ||
        same_agent(test, approval) || !result_failed(outline_result(outline, test)))
        return;
    struct quote quote = wording_find(approval->text, CUE_APPROVAL);
    struct signal *signal = signal_raise(findings, FM_3_3, 0.68);
    signal_cite(signal, approval->at, "it approved the work: \"%.*s\"", QUOTED(quote));
    signal_cite_step(signal, test, "the same work then failed a test");
}

void find_wrong_approval(struct findings *findings) {
    judge_latest(findings, CUE_APPROVAL, judge_approval);
}
