"""A role's contract is enforced on the live stream."""

import pytest

from support import HANG, answer, call, eventually, usage


def reads(count):
    return [call("read", path=f"file{number}") for number in range(count)]


def repeats(count):
    return [call("shell", output="1 failed", command="make test") for _ in range(count)]


# The role, the steps whose last one breaks it, and the clause that the error names.
BREACHES = {
    "tool": ({"tools": ["read"]}, [reads(1), call("shell", command="ls")[0]], "shell"),
    "no tools": ({"tools": []}, [call("read")[0]], "read"),
    "calls": ({"max_tool_calls": 3}, [reads(3), call("search")[0]], "max_tool_calls"),
    "tokens": ({"max_tokens": 100}, [usage(40, 20), usage(40, 1)], "max_tokens"),
    "repeats": ({"max_repeats": 2}, repeats(2), "max_repeats"),
    "repeats with reads between": ({"max_repeats": 2}, [repeats(1), reads(2), repeats(1)], "max_repeats"),
    "repeats by default": ({"tools": ["shell"]}, repeats(4), "max_repeats"),
    "repeats with no role": (None, repeats(4), "max_repeats"),
    "built-in role": ("planner", [call("edit", path="widget")[0]], "edit"),
}

WITHIN = {
    "tools": ({"tools": ["read", "shell"]}, [reads(1), repeats(1)]),
    "calls": ({"max_tool_calls": 3}, reads(3)),
    "tokens": ({"max_tokens": 100}, [usage(40, 20), usage(40)]),
    "repeats": ({"max_repeats": 3}, repeats(2)),
    "repeats with no role": (None, repeats(3)),
    "other input": ({"max_repeats": 2}, reads(5)),
    "other result": ({"max_repeats": 2}, [call("shell", output=f"{n} failed") for n in (3, 2, 1)]),
    "edit between": ({"max_repeats": 2}, [repeats(1), call("edit", path="widget"), repeats(1)]),
    "built-in role": ("worker", [reads(5), call("edit", path="widget"), repeats(1)]),
}


def with_role(role):
    return {} if role is None else {"role": role}


@pytest.mark.parametrize("role, steps, clause", BREACHES.values(), ids=BREACHES)
def test_breach_stops_the_agent_at_once(project, role, steps, clause):
    result = project.run_agent([steps, HANG, answer()], **with_role(role))
    assert (result.status, result.error()) == (1, "ROLE_CONTRACT_VIOLATION")
    assert clause in result.node["error"]["message"]
    assert result.stopped_early
    assert eventually(lambda: not project.processes())


@pytest.mark.parametrize("role, steps, clause", BREACHES.values(), ids=BREACHES)
def test_breach_counts_though_the_agent_finishes_and_its_checks_pass(project, role, steps, clause):
    result = project.run_agent([steps, answer()], verify=[{"run": "true"}], **with_role(role))
    assert result.error() == "ROLE_CONTRACT_VIOLATION"
    assert clause in result.node["error"]["message"]


@pytest.mark.parametrize("role, steps", WITHIN.values(), ids=WITHIN)
def test_work_up_to_the_limit_passes(project, role, steps):
    assert project.run_agent([steps, answer("done")], **with_role(role)).output() == "done"


@pytest.mark.parametrize(
    "steps, error",
    [
        (reads(2), None),
        (reads(3), "ROLE_CONTRACT_VIOLATION"),
        (repeats(1), "ROLE_CONTRACT_VIOLATION"),
    ],
    ids=["within both", "own clause", "inherited clause"],
)
def test_role_of_the_fleet_keeps_the_clauses_that_it_extends(project, steps, error):
    plan = project.agent_plan([steps, answer()], role="brief")
    plan["fleet"]["roles"] = {
        "brief": {"extends": "reader", "max_tool_calls": 2},
        "reader": {"tools": ["read"]},
    }
    assert project.run(plan).error() == error


def test_limits_start_afresh_with_each_attempt(project):
    result = project.run_agent(
        [reads(2), usage(80), answer("wrong")],
        [reads(2), usage(80), answer("right")],
        role={"max_tool_calls": 2, "max_tokens": 100, "max_repeats": 2},
        verify=[{"matches": "right"}],
        repair=2,
    )
    assert result.output() == "right"


@pytest.mark.parametrize("tool", [{}, {"tool": 7}, {"tool": "Shell"}], ids=str)
def test_call_of_no_known_tool_does_not_slip_past_a_list(project, tool):
    result = project.run_agent([{"type": "tool_call", **tool}, answer()], role={"tools": ["read"]})
    assert result.error() == "ROLE_CONTRACT_VIOLATION"
