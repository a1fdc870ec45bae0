"""`baseline` runs a node's checks before its agent: to save the call, or to prove that they can fail."""

import pytest

from changes import Meeting, agent, check, fate, files, plan_of, task_plan
from support import missing
from workspaces import checkout, run_and_compare, run_leaving_untouched

MEND = "echo good > state"
IS_GOOD = check('echo "the state is $(cat state)"; grep -qx good state', name="is good")
CHECKS = {"run": IS_GOOD, "file": {"file": "state", "matches": "good"}}


@pytest.fixture(autouse=True)
def sources(project):
    project.write("state", "bad\n")
    checkout(project)


@pytest.fixture
def meeting(project):
    return Meeting(project)


@pytest.mark.parametrize("passing", CHECKS.values(), ids=CHECKS)
def test_skip_calls_no_agent_if_the_checks_pass(project, backend, meeting, passing):
    project.write("state", "good\n")
    nodes = {
        "task": agent(meeting.tell("called"), baseline="skip", verify=[passing]),
        "next": {"run": "true", "needs": ["task"]},
    }
    result = run_leaving_untouched(project, plan_of(project, backend, nodes))
    assert (result.status, result.statuses) == (0, {"task": "passed", "next": "passed"})
    assert not meeting.heard("called") and not result.archive.under("prompts") and files(result) == {}


def test_skip_leaves_aside_the_checks_that_need_an_attempt(project, backend, meeting):
    project.write("state", "good\n")
    verify = [{"matches": "mended"}, {"changed": ["state"]}, IS_GOOD]
    result = project.run(task_plan(project, backend, meeting.tell("called"), baseline="skip", verify=verify))
    assert result.status == 0 and not meeting.heard("called")


def test_skip_gives_the_first_prompt_the_evidence(project, backend):
    plan = task_plan(project, backend, MEND, baseline="skip", verify=[{"run": "true"}, IS_GOOD])
    result = project.run(plan)
    assert (result.status, result.node["attempts"], project.read("state")) == (0, 1, "good\n")
    (prompt,) = result.archive.under("prompts")
    assert not missing(prompt.decode(), "Mend the widget.", "is good", "the state is bad")


def test_baseline_uses_up_no_attempt(project, backend):
    plan = task_plan(project, backend, "echo fair > state", MEND, baseline="skip", verify=[IS_GOOD], repair=2)
    result = project.run(plan)
    assert (result.status, result.node["attempts"], project.read("state")) == (0, 2, "good\n")


@pytest.mark.parametrize("passing", CHECKS.values(), ids=CHECKS)
def test_must_fail_refuses_checks_that_pass_already(project, backend, meeting, passing):
    project.write("state", "good\n")
    keys = {"baseline": "must_fail", "verify": [passing], "repair": 3}
    result = run_leaving_untouched(project, task_plan(project, backend, meeting.tell("called"), **keys))
    assert (result.status, result.error()) == (1, "CHECK_VACUOUS") and not meeting.heard("called")


def test_must_fail_accepts_work_that_turns_the_checks(project, backend):
    plan = task_plan(project, backend, MEND, baseline="must_fail", verify=[{"run": "true"}, IS_GOOD])
    result = project.run(plan)
    assert (result.status, fate(result), project.read("state")) == (0, "landed", "good\n")


@pytest.mark.parametrize("baseline", ["skip", "must_fail"])
def test_checks_still_judge_the_work(project, backend, baseline):
    plan = task_plan(project, backend, "echo worse > state", baseline=baseline, verify=[IS_GOOD])
    assert run_leaving_untouched(project, plan).error() == "VERIFY_FAILED"


@pytest.mark.parametrize("baseline", ["skip", "must_fail"])
def test_check_that_cannot_start_is_no_failing_baseline(project, backend, meeting, baseline):
    keys = {"baseline": baseline, "verify": [{"run": "no-such-program"}]}
    result = project.run(task_plan(project, backend, meeting.tell("called"), **keys))
    assert result.error() == "CHECK_BROKEN" and not meeting.heard("called")


def test_what_the_baseline_writes_is_thrown_away(project, backend):
    verify = [check("test ! -e litter; touch litter; grep -qx good state")]
    plan = task_plan(project, backend, ["test ! -e litter", MEND], baseline="skip", verify=verify)
    result, changed = run_and_compare(project, plan)
    assert (result.status, changed) == (0, ["state"])


def test_baseline_sees_the_changes_of_needs_and_the_setup(project, backend, meeting):
    keys = {"needs": ["first"], "setup": "touch ready", "verify": [IS_GOOD, {"file": "ready"}]}
    nodes = {"first": agent(MEND), "task": agent(meeting.tell("called"), baseline="skip", **keys)}
    result, changed = run_and_compare(project, plan_of(project, backend, nodes))
    assert (result.status, changed) == (0, ["state"]) and not meeting.heard("called")


@pytest.mark.parametrize("recheck, error", [(True, "CONFLICT"), (False, None)])
def test_skipped_node_is_checked_again_with_the_others_changes(project, backend, recheck, error):
    nodes = {
        "task": agent("true", writes=["docs/**"], baseline="skip", verify=[check("grep -x bad state")]),
        "other": agent(MEND, writes=["state"]),
    }
    result = project.run(plan_of(project, backend, nodes, recheck=recheck))
    assert (result.status, result.error(), result.error("other")) == (int(recheck), None, error)
    assert project.read("state").strip() == ("bad" if recheck else "good")


def test_only_the_changes_that_break_a_skipped_node_are_withheld(project, backend):
    nodes = {name: agent(f"touch {name}", writes=[name]) for name in "abcde"}
    nodes["task"] = agent("true", writes=["docs"], baseline="skip", verify=[check("test ! -e b -a ! -e d")])
    result = project.run(plan_of(project, backend, nodes))
    assert [name for name in nodes if result.error(name)] == ["b", "d"]
    assert [name for name in nodes if project.has(name)] == ["a", "c", "e"]
    assert "it would break 'task'" in result.nodes["b"]["error"]["message"]
    assert project.fleetrun("replay", result.report["archive"], "--recheck").status == 0


def test_skipped_node_that_no_change_broke_fails_itself(project, backend, meeting):
    once = check(f"test ! -e {meeting.folder}/seen; {meeting.tell('seen')}")
    nodes = {
        "task": agent("true", writes=["docs"], baseline="skip", verify=[once]),
        "other": agent("touch a", writes=["a"]),
    }
    result = project.run(plan_of(project, backend, nodes))
    assert (result.error(), result.error("other"), project.has("a")) == ("CONFLICT", None, True)
