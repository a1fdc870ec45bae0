"""No agent's change may break a check that has passed in the run."""

import pytest
from calculator import BREAK_ZERO, FIX, PYTEST, UNIT, calculator, failure, told
from changes import Meeting, agent, check, plan_of
from support import shell
from teams import APPROVE, attempts, prompt_of, reviewer
from test_launcher import behind
from workspaces import checkout

GOOD = [check("cat a; grep -q good a")]
SPOIL = "echo spoilt > a; touch b"
MEND = "echo good > a"
OWNERS = {
    "an agent": lambda: agent("echo good > a; touch own", verify=GOOD),
    "an agent that made no edit": lambda: agent("true", verify=GOOD),
    "a baseline": lambda: agent("false", verify=GOOD, baseline="skip"),
    "a plain command": lambda: {"run": "true", "verify": GOOD},
    "a file": lambda: {"run": "true", "verify": [{"file": "a", "matches": "good"}]},
}


@pytest.fixture(autouse=True)
def sources(project):
    project.write("a", "good\n")
    calculator(project)
    checkout(project)


@pytest.fixture
def meeting(project):
    return Meeting(project)


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize("needs, error", [(["first"], "VERIFY_FAILED"), ([], "CONFLICT")])
def test_the_agent_that_breaks_one_fails(project, backend, owner, needs, error):
    nodes = {"first": OWNERS[owner](), "second": agent(SPOIL, needs=needs)}
    result = project.run(plan_of(project, backend, nodes, concurrency=1))
    assert (result.error("first"), result.error("second"), project.read("a")) == (None, error, "good\n")
    assert failure(result, "second")["owner"] == "first"


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize("land", ["tree", "patch"])
def test_it_is_repaired_from_that_evidence(project, backend, owner, land):
    nodes = {"first": OWNERS[owner](), "second": agent(SPOIL, MEND, needs="first", repair=2)}
    result = project.run(plan_of(project, backend, nodes, land=land))
    assert (result.status, attempts(result)["second"], project.has("b")) == (0, 2, land == "tree")
    assert "spoilt" in prompt_of(result, "second", 2)


def test_a_launcher_judges_alike(project):
    nodes = {"first": OWNERS["a plain command"](), "second": agent(SPOIL, MEND, needs="first", repair=2)}
    result = project.run(behind(plan_of(project, "auto", nodes)))
    assert (result.status, attempts(result)["second"]) == (0, 2)


def test_a_repair_sees_the_work_of_a_node_that_ran_beside_it(project, backend):
    nodes = {
        "first": agent("touch user", writes=["user"], verify=GOOD),
        "second": agent(SPOIL, f"test -e user; {MEND}", writes=["a", "b"], repair=2),
    }
    result = project.run(plan_of(project, backend, nodes))
    assert (result.status, attempts(result)) == (0, {"first": 1, "second": 2})


def test_what_rests_on_the_repaired_node_runs_again_and_a_command_only_afterwards(project, meeting):
    nodes = {
        "first": OWNERS["a plain command"](),
        "second": agent(SPOIL, MEND, needs="first", repair=2),
        "third": agent("cp a copy", needs="second"),
        "review": reviewer(APPROVE, needs="third"),
        "ship": shell(f"cat copy >> {meeting.folder}/shipped", needs="review"),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert (result.status, (meeting.folder / "shipped").read_text()) == (0, "good\n")


@pytest.mark.parametrize("second, status", [(SPOIL, 1), (MEND, 0)])
def test_work_that_only_began_after_it_is_kept(project, meeting, second, status):
    nodes = {
        "first": OWNERS["a plain command"](),
        "second": agent([meeting.tell("begun"), SPOIL], second),
        "wait": shell(meeting.wait_for("begun")),
        "third": agent("touch c", needs="wait", verify=[{"file": "c"}]),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert (result.statuses["third"], attempts(result)["third"], project.has("c")) == ("passed", 1, True)
    assert result.status == status


def test_under_a_shared_check_only_the_later_of_two_that_clash_fails(project):
    verify = [check("! test -e x -a -e y")]
    nodes = {name: agent(f"touch {name}", writes=[name], verify=verify) for name in "xyz"}
    result = project.run(plan_of(project, "auto", nodes))
    assert project.has("z") and project.has("x") != project.has("y")
    assert sorted(result.statuses.values()) == ["failed", "passed", "passed"]


@pytest.mark.parametrize(
    "hide", ["rm tests/test_zero.py", "sed -i 's/return 1/import pytest; pytest.skip()/' src/calc.py"]
)
def test_it_cannot_hide_the_breakage_from_that_check(project, hide):
    nodes = {"first": agent(FIX, verify=[UNIT]), "second": agent([BREAK_ZERO, hide], needs="first")}
    assert project.run(plan_of(project, "auto", nodes)).statuses == {"first": "passed", "second": "failed"}


def test_a_check_that_needs_an_earlier_ones_build_still_finds_the_culprit(project):
    verify = [check("cp a built"), check("grep -q good built")]
    nodes = {"first": agent("true", verify=verify), "second": agent(SPOIL, needs="first")}
    assert project.run(plan_of(project, "auto", nodes)).statuses == {"first": "passed", "second": "failed"}


def test_no_agent_is_to_blame_for_what_a_command_cleaned_up(project):
    nodes = {
        "first": OWNERS["a plain command"](),
        "clean": {"needs": "first", "run": "rm a"},
        "second": agent("touch b", needs="clean"),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert (result.status, project.has("b")) == (0, True) and "no longer passes" in told(result, "first")


@pytest.mark.parametrize("red", [{"run": PYTEST, "exit": 1}, check(f"! {PYTEST}", lasting=False)])
def test_a_test_may_be_written_to_fail_and_then_be_fixed(project, red):
    nodes = {
        "red": agent("sed -i 's/== 0/== 1/' tests/test_zero.py", tests="editable", verify=[red]),
        "green": agent([FIX, BREAK_ZERO], needs="red", verify=[UNIT]),
        "gate": {"needs": "green", "run": PYTEST},
    }
    assert project.run(plan_of(project, "auto", nodes)).status == 0


def test_a_check_that_fails_once_among_the_changes_is_flaky_and_blames_nobody(project, meeting):
    once = f"! test -e b || test -e {meeting.folder}/once || {{ {meeting.tell('once')}; exit 1; }}"
    nodes = {"first": {"run": "true", "verify": [check(once)]}, "second": agent("touch b", needs="first")}
    result = project.run(plan_of(project, "auto", nodes))
    assert (result.status, result.nodes["first"]["flaky"]) == (0, True)


@pytest.mark.parametrize("land", ["tree", "patch"])
def test_a_command_on_unlanded_changes_waits_for_their_checks(project, meeting, land):
    nodes = {
        "first": OWNERS["an agent"](),
        "second": agent(SPOIL, MEND, needs="first", repair=2),
        "ship": shell(f"cat a >> {meeting.folder}/shipped", needs="second"),
        "review": reviewer(APPROVE, needs="ship"),
    }
    result = project.run(plan_of(project, "auto", nodes, land=land))
    assert (result.status, (meeting.folder / "shipped").read_text()) == (0, "good\n")


def test_a_test_that_one_agent_silenced_still_binds_the_next(project):
    nodes = {
        "first": agent([FIX, "rm tests/test_zero.py"], verify=[UNIT]),
        "second": agent(BREAK_ZERO, needs="first", verify=[UNIT]),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert result.statuses == {"first": "passed", "second": "failed"}
    assert "1 of them will no longer run, as the change deleted tests/test_zero.py" in told(result, "first")
