"""A failed attempt gets another only if there is evidence to correct it with."""

import pytest

from support import HANG, answer, call, missing, say, usage

# The check prints what the agent left in `state`, so that each test decides whether the failure changes.
CHECK = [{"name": "state is good", "run": ["sh", "-c", "cat state; grep -qx good state"]}]
GOOD = ["echo good > state", say("done")]
SAME = ["echo bad > state", say("done")]
DIFFERENT = ["echo bad | tr b $(echo vwxyz | cut -c $FLEETRUN_ATTEMPT) > state", say("done")]
CRASH = ["exit 3"]


def leaves(text):
    return [say(text) + " > state", say("done")]


def spends(tokens):
    return [DIFFERENT[0], usage(tokens), answer()]


# The attempts and the node's keys; then the stop reason, the attempts made and the error.
STOPS = {
    "right at once": ([GOOD], {"repair": 3}, "ok", 1, None),
    "rescued": ([SAME, GOOD], {"repair": 3}, "ok", 2, None),
    "rescued at the last": ([DIFFERENT] * 4 + [GOOD], {"repair": 5}, "ok", 5, None),
    "out of attempts": ([DIFFERENT], {"repair": 3}, "max_attempts", 3, "VERIFY_FAILED"),
    "same failure": ([SAME], {"repair": 5}, "no_progress", 2, "VERIFY_FAILED"),
    "same but for timings": (
        [leaves("1 failed in 0.52s"), leaves("1 failed in 1.07s")], {"repair": 5},
        "no_progress", 2, "VERIFY_FAILED",
    ),
    "same but for temporary paths": (
        [leaves("see /tmp/tmpab12cd/log"), leaves("see /tmp/tmpzy98xw/log")], {"repair": 5},
        "no_progress", 2, "VERIFY_FAILED",
    ),
    "fewer failures are progress": (
        [leaves("3 failed"), leaves("2 failed"), GOOD], {"repair": 5}, "ok", 3, None,
    ),
    "crash": ([CRASH, GOOD], {"repair": 3}, "not_governed", 1, "EXIT_NONZERO"),
    "crash in a repair": ([SAME, CRASH, GOOD], {"repair": 3}, "not_governed", 2, "EXIT_NONZERO"),
    "time-out": ([[HANG], GOOD], {"repair": 3, "timeout": "200ms"}, "not_governed", 1, "TIMEOUT"),
    "crash under mode all": ([CRASH, GOOD], {"repair": {"attempts": 3, "mode": "all"}}, "ok", 2, None),
    "broken check": (
        [GOOD], {"repair": 3, "verify": [{"run": "no-such-program"}]}, "no_judgement", 1, "CHECK_BROKEN",
    ),
    "broken check under mode all": (
        [GOOD], {"repair": {"attempts": 3, "mode": "all"}, "verify": [{"run": "no-such-program"}]},
        "no_judgement", 1, "CHECK_BROKEN",
    ),
    "out of tokens": (
        [spends(600)], {"repair": {"attempts": 5, "max_tokens": 1000}}, "budget", 2, "VERIFY_FAILED",
    ),
}


@pytest.mark.parametrize("attempts, keys, reason, made, error", STOPS.values(), ids=STOPS)
def test_stop_reason(project, attempts, keys, reason, made, error):
    result = project.run_agent(*attempts, **{"verify": CHECK, **keys})
    repair = result.node["repair"]
    assert (repair["stop_reason"], result.node["attempts"], result.error()) == (reason, made, error)
    assert repair["rescued"] == (error is None and made > 1)
    assert reason == "ok" or repair["hint"]
    assert result.status == (1 if error else 0)


def test_there_is_one_attempt_by_default(project):
    result = project.run_agent(SAME, GOOD, verify=CHECK)
    assert (result.error(), result.node["attempts"]) == ("VERIFY_FAILED", 1)


def test_next_prompt_gives_the_goal_the_evidence_and_the_last_answer(project):
    project.write("test.sh", "test -e mended || { echo expected 4, got 5; echo at line 12 >&2; exit 1; }")
    project.write("lint.sh", "echo nothing to complain of")
    result = project.run_agent(
        [say("I tightened the bolt.")],
        ["touch mended notes.md", "cat"],
        verify=[{"name": "unit tests", "run": "sh test.sh"}, {"run": "sh lint.sh"}, {"file": "notes.md"}],
        repair=2,
    )
    prompt = result.output()
    wanted = ["unit tests", "expected 4, got 5", "at line 12", "I tightened the bolt.", "notes.md"]
    assert missing(prompt, *wanted) == []
    assert prompt.index("Mend the widget.") < prompt.index("expected 4, got 5")
    assert "nothing to complain of" not in prompt


def test_evidence_from_a_long_log_is_the_relevant_part(project):
    project.write("test.sh", """
        test -e mended && exit
        seq -f 'case %g ok' 40000
        echo 'FAILED: test_hinge: expected 4, got 5'
        seq -f 'case %g ok' 40000
        exit 1
    """)
    result = project.run_agent([say("done")], ["touch mended; cat"], verify=[{"run": "sh test.sh"}], repair=2)
    assert "test_hinge: expected 4, got 5" in result.output()
    assert len(result.output()) < 64 * 1024


def test_breach_is_repaired_with_the_broken_clause(project):
    result = project.run_agent(
        [call("web", url="widget manual"), HANG],
        ["cat > prompt.txt", answer()],
        role={"tools": ["read", "edit"]},
        repair=2,
    )
    assert result.node["repair"]["rescued"]
    assert "web" in project.read("prompt.txt")


def test_next_attempt_keeps_the_edits_of_the_last(project):
    checks = [{"file": "one"}, {"file": "two"}]
    result = project.run_agent(["touch one", say("half")], ["touch two", say("all")], verify=checks, repair=2)
    assert result.output() == "all"
    assert project.has("one") and project.has("two")


def test_usage_counts_failed_attempts(project):
    result = project.run_agent(spends(100), verify=CHECK, repair=3)
    assert result.report["usage"]["input_tokens"] == 300


def test_dependent_gets_only_the_accepted_answer(project):
    plan = project.agent_plan([say("wrong")], [say("right")], verify=[{"matches": "right"}], repair=2)
    plan["nodes"]["use"] = {"run": "echo ${{ needs.task.output }}", "needs": ["task"]}
    result = project.run(plan)
    assert result.output("use") == "right"
    assert result.report["root_causes"] == []
