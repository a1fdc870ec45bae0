/* The signals that contracts and checks give directly. */
#include "attribution/signals.h"

#include "spec/text/text.h"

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

static void cite_check(struct signal *signal, const struct check_result *check) {
    signal_cite(signal, check->seq, "the check `%s` failed: %s", check->name, check->message);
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
        if (!is_run(check) && text_index(clauses, check->clause) >= 0)
            cite_check(signal_raise(findings, FM_1_1, 0.8), check);
        else if (g_strcmp0(check->clause, "changed") == 0)
            cite_check(signal_raise(findings, FM_3_1, 0.85), check);
}

void find_missing_answer(struct findings *findings) {
    const struct attempt_state *attempt = findings->attempt;
    bool ended_early =
        attempt->problem.code == ERROR_AGENT_ERROR && g_strcmp0(attempt->ending, ENDING_UNANSWERED) == 0;
    bool answer_mattered = false;
    for (const struct check_result *check = attempt->checks; check; check = check->next)
        answer_mattered |=
            check->clause && (g_str_equal(check->kind, "output") || g_str_equal(check->kind, "verdict"));
    if (ended_early || (attempt->problem.code == ERROR_VERIFY_FAILED && attempt->silent && answer_mattered))
        signal_cite(signal_raise(findings, FM_3_1, 0.85), attempt->work_seq,
                    "it ended without a whole answer");
}

/* The agent said that it was done, and a command showed otherwise. What had it done to find out? */
void find_poor_verification(struct findings *findings) {
    const struct attempt_state *attempt = findings->attempt;
    const struct check_result *failed = attempt->checks;
    while (failed && !(failed->clause && is_run(failed) && !g_str_equal(failed->clause, CLAUSE_ENDING)))
        failed = failed->next;
    if (!failed || attempt->problem.code != ERROR_VERIFY_FAILED)
        return;
    const struct step *edit = NULL, *test = NULL;
    for (int i = 0; i < trace_length(findings->trace); i++) {
        const struct step *call = trace_step(findings->trace, i);
        edit = call->edits ? call : edit;
        if (call->edits || call->exercises)
            test = call->edits ? NULL : call;
    }
    struct signal *signal;
    const struct step *result = test && test->pair >= 0 ? trace_step(findings->trace, test->pair) : NULL;
    if (result && !result->failed) {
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
    cite_check(signal, failed);
}
