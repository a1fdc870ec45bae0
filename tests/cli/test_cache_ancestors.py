"""The files of all of a node's ancestors are in its key, and must lie untouched for it to be stored."""

import pytest

from changes import Meeting, agent, check, plan_of
from support import shell

GEN = {"run": "cp src header", "inputs": "src", "outputs": "header"}


def chain(length, first=GEN, script="cp header app"):
    """`task` reads what `n0` made. The nodes between always make the same."""
    between = {f"n{n}": {"run": f"touch lib{n}", "needs": f"n{n - 1}", "inputs": [], "outputs": f"lib{n}"}
               for n in range(1, length)}
    task = shell(script, needs=f"n{length - 1}", inputs=[], outputs="app")
    return {"n0": first, **between, "task": task}


@pytest.mark.parametrize("length", [2, 150])
def test_an_output_further_up_is_in_the_key(project, length):
    plan = {"nodes": chain(length)}
    for text, cached in (("one", False), ("one", True), ("two", False), ("one", True)):
        project.write("src", text)
        assert (project.run(plan).node["cached"], project.read("app")) == (cached, text)
        assert project.run(plan, "--dry-run").node["action"] == "cached"


def test_an_agents_change_further_up_is_in_the_key(project):
    plan = plan_of(project, "auto", chain(2, agent("cp src header"), "cp header app; cat app"), land="patch")
    for text, cached in (("one", False), ("one", True), ("two", False)):
        project.write("src", text)
        result = project.run(plan)
        assert (result.node["cached"], result.output()) == (cached, text)


def test_a_refused_change_further_up_is_not_taken_for_an_accepted_one(project):
    first = agent("echo new > header", verify=[check("test -e ok")], allow_failure=True)
    plan = plan_of(project, "auto", chain(2, first, "cp header app; cat app"), land="patch")
    project.write("header", "old")
    flag = project.write("ok", "")
    assert project.run(plan).output() == "new"
    flag.unlink()
    assert project.run(plan).output() == "old"


def test_an_ancestor_that_is_left_out_counts_by_what_the_tree_holds(project):
    plan = {"nodes": chain(3)}
    project.write("src", "one")
    project.run(plan)
    assert project.run(plan, "--from", "task").node["cached"]
    project.write("header", "two")
    assert project.run(plan, "--from", "task", "--dry-run").node["action"] == "run"
    assert (project.run(plan, "--from", "task").status, project.read("app")) == (0, "two")
    assert (project.run(plan, "--only", "task").status, project.read("app")) == (0, "one")


def test_a_resume_keys_on_outputs_further_up(project):
    plan = {"nodes": chain(3, script="test -e ok; cp header app")}
    flag = project.write("ok", "")
    project.write("src", "one")
    project.run(plan)
    flag.unlink()
    project.write("src", "two")
    assert project.run(plan).status == 1
    flag.touch()
    assert (project.fleetrun("resume").status, project.read("app")) == (0, "two")
    assert project.run(plan).node["cached"]


@pytest.mark.parametrize("length", [2, 300])
def test_nothing_is_kept_if_an_output_further_up_was_edited_and_put_back(project, length):
    project.write("src", "good")
    meeting = Meeting(project)
    plan = {"nodes": chain(length, script=f"{meeting.pause}; cp header app; cp src header")}
    with meeting.paused(plan):
        project.write("header", "junk")
    assert project.read("app") == "junk"
    assert "header changed after 'n0' made it" in project.run(plan, "--dry-run").node["reason"]


def test_a_later_node_may_remove_outputs(project):
    plan = {"nodes": chain(30) | {"clean": {"run": "rm header", "needs": "task"}}}
    project.write("src", "one")
    assert [project.run(plan).node["cached"] for _ in range(2)] == [False, True]


@pytest.mark.parametrize("script", ["echo b > out/b", "echo b >> out/a"], ids=["adds", "rewrites"])
def test_ancestors_may_share_a_folder(project, script):
    plan = {"nodes": {
        "first": shell("rm -rf out; mkdir out; echo a > out/a", outputs="out/**"),
        "second": shell(script, needs="first", outputs="out/*"),
        "task": shell("cat out/* > app", needs="second", inputs=[], outputs="app"),
    }}
    assert [project.run(plan).node["cached"] for _ in range(2)] == [False, True]


def test_a_rewrite_by_a_node_that_is_no_ancestor_is_a_touch(project):
    meeting = Meeting(project)
    plan = {"concurrency": 2, "nodes": {
        "first": shell("mkdir -p out; echo a > out/a", outputs="out/**"),
        "second": shell(f"echo b > out/a; {meeting.tell('done')}", needs="first", outputs="out/*"),
        "task": shell(f"{meeting.wait_for('done')}; cat out/a", needs="first", inputs=[]),
    }}
    assert project.run(plan).output() == "b"
    assert project.run(plan, "--only", "task").output() == "a"
