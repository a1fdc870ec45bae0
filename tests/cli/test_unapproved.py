"""No command runs on a change that a reviewer has not approved, unless it needs that change's node."""

import json

import pytest

from changes import Meeting, agent, plan_of
from support import say, shell


def verdict(approve):
    return say(json.dumps({"approve": approve, "findings": [] if approve else [{"text": "Unsafe."}]}))


@pytest.fixture
def meeting(project):
    project.write("src/a", "")
    project.write("src/b", "")
    return Meeting(project)


def tickets(meeting, *reviews, second="echo B >> src/b", **keys):
    """Ticket b is made on top of ticket a, and is approved before a's reviewer has answered."""
    wait = [meeting.wait_for("b-approved"), "sleep 0.2"]
    return {
        "a": agent([meeting.tell("a"), "echo A$FLEETRUN_ATTEMPT >> src/a"], writes=["src"]),
        "later": shell(meeting.wait_for("a")),
        "b": agent(second, writes=["src"], needs=["later"]),
        "review_a": agent(*([wait, verdict(each)] for each in reviews), role="reviewer", needs=["a"], **keys),
        "review_b": agent([meeting.tell("b-approved"), verdict(True)], role="reviewer", needs=["b"]),
        "publish": shell(f"cat src/* >> {meeting.folder}/published", needs=["review_b"]),
    }


def published(meeting):
    return (meeting.folder / "published").read_text().split() if meeting.heard("published") else None


@pytest.mark.parametrize("land", ["tree", "patch"])
@pytest.mark.parametrize(
    "keys", [{}, {"writes": ["out"]}, {"if": "always()"}], ids=["plain", "view", "always"]
)
def test_a_rejected_change_is_not_published_with_another(project, meeting, land, keys):
    nodes = tickets(meeting, False)
    nodes["publish"].update(keys)
    result = project.run(plan_of(project, "auto", nodes, land=land))
    assert (result.status, result.error("publish"), published(meeting)) == (1, "CONFLICT", None)
    assert "'a'" in result.nodes["publish"]["error"]["message"]


@pytest.mark.parametrize("land", ["tree", "patch"])
def test_the_command_waits_for_the_approval(project, meeting, land):
    result = project.run(plan_of(project, "auto", tickets(meeting, True), land=land))
    assert (result.status, published(meeting)) == (0, ["A1", "B"])


def test_it_waits_through_a_revision(project, meeting):
    result = project.run(plan_of(project, "auto", tickets(meeting, False, True, revise=1)))
    # Either ticket may be the first to be done again.
    assert result.status == 0 and published(meeting) in (["A1", "A2", "B"], ["B"])


def test_a_command_with_writes_of_its_own_runs_without_the_rejected_change(project, meeting):
    nodes = {
        "a": agent([meeting.tell("a"), "echo A >> src/a"], writes=["src"]),
        "later": shell(meeting.wait_for("a")),
        "review": agent(["sleep 0.3", verdict(False)], role="reviewer", needs=["a"]),
        "task": shell("cat src/a; echo formatted > src/b", writes=["src"], needs=["later"]),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert (result.output(), project.read("src/a"), project.read("src/b")) == ("", "", "formatted\n")


@pytest.mark.parametrize("second, seen", [("echo B >> src/b", ["B"]), ("echo B >> src/a", None)])
def test_a_command_that_the_review_waits_for_sees_only_what_it_needs(project, meeting, second, seen):
    nodes = tickets(meeting, True, second=second)
    nodes["review_a"]["needs"] = ["a", "publish"]
    result = project.run(plan_of(project, "auto", nodes))
    assert (result.status, published(meeting)) == (0 if seen else 1, seen)
    assert seen or "`needs`" in json.dumps(result.nodes["publish"]["error"])
