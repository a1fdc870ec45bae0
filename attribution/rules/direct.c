/* The signals that contracts and checks give directly. */
#include "attribution/signals.h"

#include "spec/text/text.h"
#include "verify/recorded.h"
#include "verify/repair.h"

#include <string.h>

static const struct {
    const char *clause;
    enum mast_code mode;
    double confidence;
} breach_modes[] = {
    {"tools", FM_1_2, 0.95},      {CLAUSE_POLICY, FM_1_2, 0.9}, {"writes", FM_1_2, 0.9},
    {"protect", FM_1_2, 0.9},     {"symlink", FM_1_2, 0.7},     {"secret", FM_1_2, 0.7},
    {"uncommitted", FM_1_2, 0.7}, {"max_repeats", FM_1_3, 0.9}, {"max_tool_calls", FM_1_5, 0.75},
    {"max_tokens", FM_1_5, 0.7},
};

static void cite_cause(struct signal *signal, const struct attempt_state *attempt, gint64 seq) {
    const struct step *call = trace_step_at(attempt->trace, seq);
    if (attempt->change && attempt->change->seq == seq)
        return; /* the violation itself names the file */
    signal_cite(signal, seq, "%s", call && call->label ? call->label : "the event that passed the limit");
}

void find_breaches(struct findings *findings) {
    for (const struct violation *violation = findings->attempt->violations; violation;
         violation = violation->next) {
        for (size_t i = 0; i < G_N_ELEMENTS(breach_modes); i++) {
            if (!g_str_equal(breach_modes[i].clause, violation->clause))
                continue;
            struct signal *signal = signal_raise(findings, breach_modes[i].mode, breach_modes[i].confidence);
            for (size_t j = 0; j < json_array_size(violation->causes); j++)
                cite_cause(signal, findings->attempt,
                           json_integer_value(json_array_get(violation->causes, j)));
            signal_cite(signal, violation->seq, "%.*s", (int)strcspn(violation->message, "\n"),
                        violation->message);
        }
    }
}

static bool is_run(const struct check_result *check) {
    return g_str_equal(check->kind, "run");
}

void find_wrong_results(struct findings *findings) {
    static const char *const clauses[] = {"matches", "not_matches", "file", "format",
                                          "schema",  "unchanged",   NULL};
    enum error_code code = findings->attempt->problem.code;
    if (code != ERROR_VERIFY_FAILED && code != ERROR_ROLE_CONTRACT_VIOLATION)
        return;
    for (const struct check_result *check = findings->attempt->checks; check; check = check->next)
        if (!is_run(check) && !check->owner && text_index(clauses, check->clause) >= 0)
            signal_cite_check(signal_raise(findings, FM_1_1, 0.8), check);
        else if (g_strcmp0(check->clause, "changed") == 0)
            signal_cite_check(signal_raise(findings, FM_3_1, 0.85), check);
}

void find_missing_answer(struct findings *findings) {
    const struct attempt_state *attempt = findings->attempt;
    bool ended_early = attempt->problem.code == ERROR_AGENT_ERROR && attempt->ending == ENDING_UNANSWERED;
    bool answer_mattered = false;
    for (const struct check_result *check = attempt->checks; check; check = check->next)
        answer_mattered |=
            check->clause && (g_str_equal(check->kind, "output") || g_str_equal(check->kind, "verdict"));
    if (ended_early || (attempt->problem.code == ERROR_VERIFY_FAILED && attempt->silent && answer_mattered))
        signal_cite(signal_raise(findings, FM_3_1, 0.85), attempt->work_seq,
                    "it ended without a whole answer");
}

const struct check_result *failed_run_check(const struct findings *findings) {
    if (!findings->attempt || findings->attempt->problem.code != ERROR_VERIFY_FAILED)
        return NULL;
    const struct check_result *check = findings->attempt->checks;
    while (check && !(check->clause && is_run(check) && !g_str_equal(check->clause, CLAUSE_ENDING)))
        check = check->next;
    return check;
}

/* The check in which a reviewer's answer approved, or NULL. */
static const struct check_result *approval_of(const struct attempt_state *attempt) {
    const struct check_result *check = attempt->checks;
    while (check && (check->clause || !g_str_equal(check->kind, "verdict")))
        check = check->next;
    return check;
}

/* The last run of tests since the last edit; failing that, the last command since then that may be one. */
static const struct step *closing_test(const struct outline *outline) {
    const struct step *test = outline->last_test;
    if (test && !step_follows(outline->last_edit, test))
        return test;
    for (test = outline->end; test > (outline->last_edit ?: outline->begin);)
        if ((--test)->exercises && !test->edits)
            return test;
    return NULL;
}

/* The agent said that it was done, and a command showed otherwise. What had it done to find out? */
void find_poor_verification(struct findings *findings) {
    const struct attempt_state *attempt = findings->attempt;
    const struct check_result *failed = failed_run_check(findings);
    if (!failed || check_names_its_mode(failed) || g_str_equal(failed->clause, CLAUSE_SERVICE))
        return;
    const struct step *edit = findings->outline->last_edit, *test = closing_test(findings->outline);
    struct signal *signal;
    const struct step *result = outline_result(findings->outline, test);
    const struct check_result *approval = approval_of(attempt);
    if (approval) {
        signal = signal_raise(findings, FM_3_3, 0.85);
        signal_cite(signal, approval->seq, "it approved the work");
    } else if (result && !result_failed(result)) {
        signal = signal_raise(findings, FM_3_3, 0.6);
        signal_cite(signal, test->at, "its own last test succeeded (%s)", test->label);
    } else if (test) {
        signal = signal_raise(findings, FM_3_1, result ? 0.6 : 0.4);
        signal_cite(signal, test->at, "it stopped though its own last test had not passed (%s)", test->label);
    } else if (edit) {
        signal = signal_raise(findings, FM_3_2, 0.8);
        signal_cite(signal, edit->at, "it ran no test after its last edit (%s)", edit->label);
    } else if (attempt->change && !attempt->change->edits.count) {
        signal = signal_raise(findings, FM_3_1, 0.6);
        signal_cite(signal, attempt->change->seq, "it ended having changed no file");
    } else {
        signal = signal_raise(findings, FM_3_2, 0.5);
        signal_cite(signal, attempt->work_seq, "it ended as if done, and reported no test");
    }
    signal_cite_check(signal, failed);
}

static bool changed_nothing_more(const struct attempt_state *attempt, const struct attempt_state *refused) {
    return !attempt->change || !attempt->change->edits.count || repair_is_same_change(attempt, refused);
}

static bool failed_so_before(const struct check_result *check, const struct check_result *earlier) {
    g_autofree char *failure = recorded_fingerprint(check);
    for (; earlier; earlier = earlier->next) {
        g_autofree char *before =
            earlier->clause && g_str_equal(earlier->name, check->name) ? recorded_fingerprint(earlier) : NULL;
        if (g_strcmp0(before, failure) == 0)
            return true;
    }
    return false;
}

/* It was shown why its work was refused, and handed in the same work with no test run and no excuse. */
void find_ignored_repair(struct findings *findings) {
    const struct attempt_state *attempt = findings->attempt, *refused = repair_subject(attempt);
    const struct step *report = findings->outline->report;
    if (!refused || attempt->problem.code != ERROR_VERIFY_FAILED || findings->outline->last_run ||
        !changed_nothing_more(attempt, refused) || (report && wording_has(report->text, CUE_ADMISSION)))
        return;
    for (const struct check_result *check = attempt->checks; check; check = check->next) {
        if (!check->clause || g_str_equal(check->clause, CLAUSE_ENDING) ||
            !failed_so_before(check, refused->checks))
            continue;
        struct signal *signal = signal_raise(findings, FM_2_5, 0.86);
        signal_cite(signal, report ? report->at : attempt->work_seq,
                    "it was shown how the check `%s` had failed, and changed nothing", check->name);
        signal_cite_check(signal, check);
        return;
    }
}

void find_refuted_approval(struct findings *findings) {
    const struct attempt_state *attempt = findings->attempt;
    if (!attempt->refuted_seq)
        return;
    struct signal *signal = signal_raise(findings, FM_3_3, 0.8);
    signal_cite(signal, attempt->work_seq, "it approved the changes before it");
    signal_cite(signal, attempt->refuted_seq, "one of them was shown to break a later check");
}
