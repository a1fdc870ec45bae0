#include "tests/unit/unit.h"

#include "verify/evidence.h"
#include "verify/repair.h"

/* How one attempt ended. `detail` is what tells two failures of one kind apart. */
struct ending {
    enum error_code code;
    const char *detail;
};

#define PASS                                                                                                 \
    { ERROR_NONE, "" }
#define WRONG(detail)                                                                                        \
    { ERROR_VERIFY_FAILED, detail }
#define BREACH(detail)                                                                                       \
    { ERROR_ROLE_CONTRACT_VIOLATION, detail }
#define CRASH(detail)                                                                                        \
    { ERROR_AGENT_ERROR, detail }

/* Each attempt uses 100 tokens. */
static const struct attempt_state *history(struct arena *arena, const struct ending *endings) {
    struct attempt_state *last = NULL;
    for (const struct ending *ending = endings; ending->detail; ending++) {
        struct attempt_state *attempt = ARENA_NEW(arena, struct attempt_state, 1);
        *attempt = (struct attempt_state){.previous = last,
                                          .index = ending - endings + 1,
                                          .number = ending - endings + 1,
                                          .usage = {.input_tokens = 70, .output_tokens = 30},
                                          .problem = {ending->code, ending->detail}};
        struct check_result check = {
            .name = "tests", .kind = "run", .clause = "exit", .message = "exit 1", .digest = ending->detail};
        struct violation violation = {.clause = "tools", .message = ending->detail};
        if (ending->code == ERROR_VERIFY_FAILED)
            attempt->checks = arena_copy(arena, &check, sizeof check);
        if (ending->code == ERROR_ROLE_CONTRACT_VIOLATION)
            attempt->violations = arena_copy(arena, &violation, sizeof violation);
        last = attempt;
    }
    return last;
}

TEST(decides_whether_to_go_on) {
    static const struct {
        const char *label;
        struct repair policy;
        struct ending endings[REPAIR_ATTEMPT_LIMIT + 1];
        enum stop_reason reason;
    } rows[] = {
        {"passed", {3, REPAIR_GOVERNED, 0}, {PASS}, STOP_OK},
        {"passed at both limits", {2, REPAIR_GOVERNED, 150}, {WRONG("a"), PASS}, STOP_OK},
        {"a failed check", {2, REPAIR_GOVERNED, 0}, {WRONG("a")}, STOP_NOT_YET},
        {"a breach", {2, REPAIR_GOVERNED, 0}, {BREACH("web")}, STOP_NOT_YET},
        {"a new failure", {3, REPAIR_GOVERNED, 0}, {WRONG("a"), WRONG("b")}, STOP_NOT_YET},
        {"a new breach", {3, REPAIR_GOVERNED, 0}, {BREACH("web"), BREACH("edit")}, STOP_NOT_YET},
        {"one attempt", {1, REPAIR_GOVERNED, 0}, {WRONG("a")}, STOP_MAX_ATTEMPTS},
        {"the last attempt", {2, REPAIR_GOVERNED, 0}, {WRONG("a"), WRONG("b")}, STOP_MAX_ATTEMPTS},
        {"the same failure", {5, REPAIR_GOVERNED, 0}, {WRONG("a"), WRONG("a")}, STOP_NO_PROGRESS},
        {"the same breach", {5, REPAIR_GOVERNED, 0}, {BREACH("web"), BREACH("web")}, STOP_NO_PROGRESS},
        {"going in circles", {5, REPAIR_GOVERNED, 0}, {WRONG("a"), WRONG("b"), WRONG("a")}, STOP_NO_PROGRESS},
        {"a crash", {3, REPAIR_GOVERNED, 0}, {CRASH("a")}, STOP_NOT_GOVERNED},
        {"a time-out", {3, REPAIR_GOVERNED, 0}, {WRONG("a"), {ERROR_TIMEOUT, ""}}, STOP_NOT_GOVERNED},
        {"no start", {3, REPAIR_GOVERNED, 0}, {{ERROR_SPAWN_FAILED, ""}}, STOP_NOT_GOVERNED},
        {"a crash, mode all", {3, REPAIR_ALL, 0}, {CRASH("a")}, STOP_NOT_YET},
        {"the same crash, mode all", {3, REPAIR_ALL, 0}, {CRASH("a"), CRASH("a")}, STOP_NO_PROGRESS},
        {"a broken check", {3, REPAIR_GOVERNED, 0}, {{ERROR_CHECK_BROKEN, ""}}, STOP_NO_JUDGEMENT},
        {"a broken check, mode all", {3, REPAIR_ALL, 0}, {{ERROR_CHECK_BROKEN, ""}}, STOP_NO_JUDGEMENT},
        {"aborted, mode all", {3, REPAIR_ALL, 0}, {{ERROR_ABORTED, ""}}, STOP_NO_JUDGEMENT},
        {"tokens left", {5, REPAIR_GOVERNED, 201}, {WRONG("a"), WRONG("b")}, STOP_NOT_YET},
        {"tokens spent", {5, REPAIR_GOVERNED, 200}, {WRONG("a"), WRONG("b")}, STOP_BUDGET},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Arena) arena = arena_new();
        enum stop_reason reason = repair_decide(&rows[i].policy, history(arena, rows[i].endings));
        EXPECT(reason == rows[i].reason, "row '%s' gave '%s'", rows[i].label, or_null(stop_names[reason]));
    }
}

TEST(has_a_hint_for_each_reason) {
    assert_null(repair_hint(STOP_NOT_YET));
    for (enum stop_reason reason = STOP_OK; stop_names[reason]; reason++)
        EXPECT(repair_hint(reason) && *repair_hint(reason), "none for %s", stop_names[reason]);
}

static struct digest digest_of_text(const char *text) {
    return evidence_digest((struct subject){.bytes = text, .size = strlen(text)});
}

TEST(sets_aside_timings_and_temporary_paths) {
    static const struct {
        const char *before, *after;
        bool same;
    } rows[] = {
        {"1 failed in 0.52s", "1 failed in 12.07s", true},
        {"not ok 3 (15 ms)", "not ok 3 (240 ms)", true},
        {"2031-05-06T07:08:09.123 bad", "2031-05-07T17:18:19.456 bad", true},
        {"/tmp/build-a1/x.c: bad", "/tmp/build-z9/x.c: bad", true},
        {"object at 0x7f00deadbeef", "object at 0x7f11cafef00d", true},
        {"2 failed in 0.52s", "1 failed in 0.52s", false},
        {"expected 4, got 5", "expected 4, got 6", false},
        {"x.c:12:5: error", "x.c:14:5: error", false},
        {"3 suites failed", "2 suites failed", false},
        {"src/a.c: bad", "src/b.c: bad", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct digest before = digest_of_text(rows[i].before), after = digest_of_text(rows[i].after);
        EXPECT(g_str_equal(before.hex, after.hex) == rows[i].same, "<%s> and <%s>", rows[i].before,
               rows[i].after);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decides_whether_to_go_on),
        cmocka_unit_test(has_a_hint_for_each_reason),
        cmocka_unit_test(sets_aside_timings_and_temporary_paths),
    };
    return cmocka_run_group_tests_name("repair", tests, NULL, NULL);
}
