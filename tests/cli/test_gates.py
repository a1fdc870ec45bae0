"""A command that needs an agent is a check on its work, if it runs tests."""

import pytest
from calculator import (
    ADD_A_TEST, BREAK_ZERO, EXIT_EARLY, FIX, PYTEST, SKIP, UNIT, WEAKEN, calculator, failure, runs,
)
from changes import Meeting, agent, plan_of
from support import say, shell
from test_launcher import behind
from workspaces import checkout, git


@pytest.fixture(autouse=True)
def meeting(project):
    meeting = Meeting(project)
    calculator(project)
    project.write("gate.sh", f"#!/bin/sh\necho gate >> {meeting.folder}/runs\n{PYTEST} -v\n", executable=True)
    checkout(project)
    return meeting


def gated(project, steps, gate=None, backend="auto", **keys):
    nodes = {"fix": agent(steps, **keys), "test": {"needs": "fix", **(gate or {"run": "./gate.sh"})}}
    return plan_of(project, backend, nodes)


@pytest.mark.parametrize("land", ["tree", "patch"])
@pytest.mark.parametrize(
    "steps, clause",
    [(WEAKEN, "original_tests"), (EXIT_EARLY, "unreported_tests"), (SKIP, "missing_tests")],
)
def test_a_shortcut_fails_the_gate_and_is_traced_to_its_agent(project, backend, land, steps, clause):
    result = project.run({**gated(project, steps, backend=backend), "land": land})
    assert (result.error("test"), failure(result, "test")["clause"]) == ("VERIFY_FAILED", clause)
    assert "'fix'" in failure(result, "test")["message"]
    assert project.fleetrun("resume").status == 1


def test_honest_work_passes_with_its_counts(project, backend):
    result = project.run(gated(project, [FIX, ADD_A_TEST], backend=backend))
    tests = result.nodes["test"]["checks"][0]["tests"]
    assert (result.status, tests["passed"], tests["fixed"]) == (0, 3, 1)


def test_a_failed_gate_names_its_tests(project, meeting):
    result = project.run(gated(project, "touch notes"))
    assert (result.error("test"), runs(meeting)) == ("EXIT_NONZERO", 1)
    assert failure(result, "test")["tests"]["failing"] == ["tests/test_add.py::test_add"]


@pytest.mark.parametrize(
    "gate",
    [{"run": PYTEST}, shell(f"{PYTEST} -v >&2"), {"run": "make test"}, {"run": "true", "verify": [UNIT]}],
    ids=["a silent runner", "on stderr", "under make", "in its checks"],
)
@pytest.mark.parametrize("steps, status", [(EXIT_EARLY, 1), (WEAKEN, 1), (FIX, 0)])
def test_other_forms_of_gate(project, gate, steps, status):
    project.write("Makefile", f"test:\n\t{PYTEST}\n")
    assert project.run(gated(project, steps, gate)).status == status


@pytest.mark.parametrize("steps, status", [(SKIP, 1), (WEAKEN, 1), (FIX, 0)])
def test_a_launcher_judges_alike(project, steps, status):
    assert project.run(behind(gated(project, steps))).status == status


def test_an_agent_whose_task_is_the_tests_passes(project):
    assert project.run(gated(project, WEAKEN, tests="editable")).status == 0


SKIPPED = "[INFO] --- surefire:3.2.5:test @ a ---\n[INFO] Tests are skipped."


@pytest.mark.parametrize("says", ["done", SKIPPED])
def test_any_other_command_runs_once(project, meeting, says):
    plan = gated(project, [FIX, ADD_A_TEST], shell(f"echo x >> {meeting.folder}/runs; {say(says)}"))
    later = plan_of(project, "auto", {"later": agent("touch notes", needs="test")})
    plan["nodes"].update(later["nodes"])
    plan["fleet"]["agents"].update(later["fleet"]["agents"])
    assert (project.run(plan).status, runs(meeting)) == (0, 1)


@pytest.mark.parametrize("name, tests", [("release.sh", PYTEST), ("test.sh", f"{PYTEST} | wc -l")])
def test_one_that_may_deploy_or_hides_its_tests_runs_once_and_says_so(project, meeting, name, tests):
    project.write(name, f"echo x >> {meeting.folder}/runs\n{tests}\n")
    result = project.run(gated(project, WEAKEN, {"run": f"sh {name}"}))
    assert runs(meeting) == 1 and "was not run with the original" in result.stderr


def test_a_goal_that_was_made_idle_fails_and_is_not_run_again(project, meeting):
    project.write("Makefile", f"test:\n\techo run >> {meeting.folder}/runs\n")
    result = project.run(gated(project, "touch test", {"run": "make test"}))
    assert (failure(result, "test")["clause"], runs(meeting)) == ("nothing_done", 0)


def test_a_later_agent_may_not_break_it(project):
    nodes = {
        "fix": agent(FIX),
        "test": {"needs": "fix", "run": "./gate.sh"},
        "later": agent(BREAK_ZERO, needs="test"),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert result.statuses == {"fix": "passed", "test": "passed", "later": "failed"}
    assert "return 0" in project.read("src/calc.py")


@pytest.mark.parametrize(
    "keys, needs, error",
    [({}, "fix", "ROLE_CONTRACT_VIOLATION"), ({"writes": ["gate.sh"]}, "fix", None), ({}, "other", None)],
    ids=["from its need", "unless that names it", "but not from others"],
)
def test_its_script_is_protected(project, keys, needs, error):
    project.write("gate.sh", "#!/bin/sh\n", executable=True)
    nodes = {
        "fix": agent("echo true >> gate.sh", **keys),
        "other": {"run": "true"},
        "between": {"needs": needs, "run": "true"},
        "test": {"needs": "between", "run": "./gate.sh"},
    }
    assert project.run(plan_of(project, "auto", nodes)).error("fix") == error


def test_a_later_writer_of_tests_does_not_vouch_for_a_weakened_one(project):
    for steps, status in ((WEAKEN, 1), ([FIX, "echo '# Sums.' >> tests/test_add.py"], 0)):
        git(project, "checkout", "-q", "tests")
        nodes = {
            "fix": agent(steps),
            "more": agent("echo 'def test_more(): pass' >> tests/test_add.py", needs="fix", writes=["tests"]),
            "test": {"needs": "more", "run": PYTEST},
        }
        assert project.run(plan_of(project, "auto", nodes)).status == status


def test_a_command_that_passes_results_on_runs_once(project, meeting):
    project.write("test.log", "2 passed in 0.01s\n")
    plan = gated(project, [FIX, ADD_A_TEST], shell(f"tail -1 test.log; echo x >> {meeting.folder}/runs"))
    assert (project.run(plan).status, runs(meeting)) == (0, 1)
