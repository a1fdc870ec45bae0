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
    """Ticket b begins after ticket a, and is approved before a's reviewer has answered."""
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
    assert (result.status, result.error("publish"), published(meeting)) == (1, None, ["B"])


@pytest.mark.parametrize("land", ["tree", "patch"])
def test_nor_is_one_that_still_waits(project, meeting, land):
    result = project.run(plan_of(project, "auto", tickets(meeting, True), land=land))
    assert (result.status, published(meeting)) == (0, ["B"])


def test_nor_one_that_is_being_revised(project, meeting):
    result = project.run(plan_of(project, "auto", tickets(meeting, False, True, revise=1)))
    assert (result.status, published(meeting), project.read("src/a")) == (0, ["B"], "A1\nA2\n")


def test_a_command_with_writes_of_its_own_runs_without_the_rejected_change(project, meeting):
    nodes = {
        "a": agent([meeting.tell("a"), "echo A >> src/a"], writes=["src"]),
        "later": shell(meeting.wait_for("a")),
        "review": agent(["sleep 0.3", verdict(False)], role="reviewer", needs=["a"]),
        "task": shell("cat src/a; echo formatted > src/b", writes=["src"], needs=["later"]),
    }
    result = project.run(plan_of(project, "auto", nodes))
    assert (result.output(), project.read("src/a"), project.read("src/b")) == ("", "", "formatted\n")


@pytest.mark.parametrize("second, seen", [("echo B >> src/b", ["B"]), ("echo B >> src/a", ["B", "A1", "B"])])
def test_a_command_that_the_review_waits_for_sees_only_what_it_needs(project, meeting, second, seen):
    """If b then conflicts with the approved change, it is done again on top of that, as is the command."""
    nodes = tickets(meeting, True, second=second)
    nodes["review_a"]["needs"] = ["a", "publish"]
    result = project.run(plan_of(project, "auto", nodes))
    assert (result.status, published(meeting)) == (0, seen)
