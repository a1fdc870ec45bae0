"""Plain commands that make files for each other, used as a build is: at once, by target, and with slips."""

import shutil
import signal
import time

import pytest

from changes import Meeting
from support import FLEETRUN, shell

GEN = {"run": "cp src mid", "inputs": "src", "outputs": "mid"}
USE = {"run": "cp mid out", "inputs": "mid", "outputs": "out"}


def start_waiting(project, *arguments):
    process = project.start("plan.yaml", *arguments)
    assert process.stdout.readline().startswith(b"waiting")
    return process


def test_runs_of_one_plan_take_turns(project):
    meeting = Meeting(project)
    task = shell("echo ${{ params.word }} > out; " + meeting.pause, inputs=[], outputs="out")
    plan = {"params": {"word": "first"}, "nodes": {"task": task}}
    with meeting.paused(plan):
        second, third = start_waiting(project, "-p", "word=second"), start_waiting(project)
        third.send_signal(signal.SIGINT)
        assert (project.finish(third).status, project.read("out")) == (130, "first\n")
        project.write("other.yaml", {"nodes": {"gen": {"run": "touch mid", "inputs": [], "outputs": "mid"}}})
        assert project.fleetrun("other.yaml").status == 0
    assert (project.finish(second).status, project.read("out")) == (0, "second\n")
    assert (project.run(plan).node["cached"], project.read("out")) == (True, "first\n")


def test_a_nested_run_does_not_wait_for_its_parent(project):
    project.write("src", "one")
    outer = {"run": [str(FLEETRUN), "plan.yaml", "--only", "gen"], "needs": "gen", "timeout": "20s"}
    assert project.run({"nodes": {"gen": GEN, "outer": outer}}).status == 0


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("need_is_cached", [False, True])
def test_nothing_is_kept_if_a_needs_output_was_edited(project, when, need_is_cached):
    project.write("src", "good")
    meeting = Meeting(project)
    pause = {when: meeting.pause}
    plan = {"nodes": {
        "gen": GEN,
        "gate": shell(pause.get("before", "true"), needs="gen"),
        "task": shell(pause.get("during", "true") + "; cp mid out", needs="gate", inputs=[], outputs="out"),
    }}
    if need_is_cached:
        project.run(plan, "--only", "gen")
    with meeting.paused(plan):
        project.write("mid", "junk")
    assert (project.run(plan).status, project.read("out")) == (0, "good")
    assert project.run(plan).node["cached"]


def test_an_output_that_is_a_symlink_counts_by_what_it_leads_to(project):
    plan = {"nodes": {"gen": {"run": "ln -sf src mid", "inputs": [], "outputs": "mid"},
                      "task": USE | {"needs": "gen", "inputs": []}}}
    for text, cached in (("one", False), ("one", True), ("two", False), ("one", True)):
        project.write("src", text)
        assert (project.run(plan).node["cached"], project.read("out")) == (cached, text)


def test_an_old_output_does_not_pass_for_a_new_one(project):
    project.write("src", "one")
    project.run_node(**GEN)
    assert project.run_node(**GEN | {"run": "cp src mdi"}).error() == "VERIFY_FAILED"


def test_an_old_output_is_not_built_on(project):
    for text in ("one", "two", "three"):
        project.write("src", text)
        project.run_node(**shell("cat src >> mid", inputs="src", outputs="mid"))
        assert project.read("mid") == text


def copy_folder(project, outputs="dist"):
    node = shell("mkdir -p dist; cp -r src/* dist", inputs="src", outputs=outputs)
    assert project.run_node(**node).status == 0
    return sorted(path.name for path in (project.root / "dist").iterdir())


@pytest.mark.parametrize("outputs, added, left", [
    ("dist", None, ["b"]),
    ("dist", "dist/mine", ["a", "b", "mine"]),
    ("dist", "dist/.git/HEAD", [".git", "a", "b"]),
    ("dist/**", None, ["a", "b"]),
], ids=["its own", "added to", "a repository", "a pattern"])
def test_an_old_folder_goes_only_if_all_of_it_is_the_nodes(project, outputs, added, left):
    project.write("src/a/deep", "one")
    project.write("src/b", "two")
    assert copy_folder(project, outputs) == ["a", "b"]
    if added:
        project.write(added, "mine")
    shutil.rmtree(project.root / "src/a")
    assert copy_folder(project, outputs) == left


@pytest.mark.parametrize("script, kept", [
    ("mkdir -p done; mv inbox/* done", "done/first"),
    ("mv inbox done", "done/first"),
    ("mv --backup=simple inbox/* done", "done~"),
], ids=["into a folder", "as a folder", "as a file"])
def test_what_a_command_moved_to_its_output_is_not_removed(project, script, kept):
    for name in ("first", "second"):
        project.write(f"inbox/{name}", name)
        time.sleep(0.02)  # files are dated by the kernel's tick
        assert project.run_node(**shell(script, inputs="inbox", outputs="done")).status == 0
    assert project.read(kept) == "first"


def test_what_was_saved_in_a_folder_during_its_build_is_not_lost(project):
    project.write("src", "one")
    meeting = Meeting(project)
    task = shell("mkdir dist; " + meeting.pause, inputs="src", outputs="dist")
    with meeting.paused({"nodes": {"task": task}}):
        project.write("dist/notes", "mine")
    assert project.run_node(**shell("mkdir dist; cp src dist", inputs="src", outputs="dist")).status == 0
    [kept] = project.root.glob(".fleetrun/runs/*/replaced/*/dist/notes")
    assert kept.read_text() == "mine"


@pytest.mark.parametrize("retries", [0, 1], ids=["next run", "retry"])
def test_half_a_file_is_not_built_on(project, retries):
    script = "echo half >> out; test -e tried || { touch tried; kill -9 $$; }; echo rest >> out"
    for _ in range(2 - retries):
        result = project.run_node(**shell(script, inputs=[], outputs="out", retries=retries))
    assert (result.status, project.read("out")) == (0, "half\nrest\n")


def test_an_unfinished_folder_stays_until_the_inputs_change(project):
    node = shell("mkdir -p steps; cat src >> steps/log; false", inputs="src", outputs="steps")
    for text, log in (("a", "a"), ("a", "aa"), ("b", "b")):
        project.write("src", text)
        assert (project.run_node(**node).status, project.read("steps/log")) == (1, log)


@pytest.mark.parametrize("runs_before", [0, 1], ids=["there first", "edited since"])
def test_an_output_that_holds_the_users_work_is_not_removed(project, runs_before):
    for text in "a" * runs_before + "-bc":
        if text == "-":
            project.write("mid", "mine ")
        else:
            project.write("src", text)
            project.run_node(**shell("cat src >> mid", inputs="src", outputs="mid"))
    assert project.read("mid") == "mine bc"


@pytest.mark.parametrize("outputs, inputs", [("mid", "mid"), ("gen", "gen/*.h")])
def test_reading_an_output_without_waiting_for_it_is_refused(project, outputs, inputs):
    result = project.run({"nodes": {"use": USE | {"inputs": inputs}, "gen": GEN | {"outputs": outputs}}})
    assert result.status == 2 and "add 'gen' to its `needs`" in result.stderr


@pytest.mark.parametrize("order", [("gen", "use"), ("use", "gen")])
def test_any_order_between_reader_and_producer_will_do(project, order):
    nodes = {"gen": dict(GEN), "use": dict(USE), "gate": {"run": "true", "needs": order[0]}}
    nodes[order[1]]["needs"] = "gate"
    assert project.fleetrun("check", project.write("plan.yaml", {"nodes": nodes})).status == 0


def test_a_file_names_the_node_that_produces_it(project):
    project.write("src", "one")
    plan = {"nodes": {"gen": GEN, "use": USE | {"needs": "gen"}}}
    assert list(project.run(plan, "--only", "./mid").nodes) == ["gen"]
    assert list(project.run(plan, "--from", "out").nodes) == ["use"]
    assert project.run(plan, "--only", "src").status == 2
    assert "(2 passed, 2 of them cached)" in project.run(plan, report=False).console


@pytest.mark.parametrize("keys, cache, words", [
    ({"inputs": "scr"}, {}, "its input scr matches no file"),
    ({}, {"dir": "src/cache"}, "could not be written"),
], ids=["misspelt input", "unwritable cache"])
def test_a_run_says_why_it_caches_nothing(project, keys, cache, words):
    project.write("src", "one")
    result = project.run({"cache": cache, "nodes": {"gen": GEN | keys}}, report=False)
    assert result.status == 0 and words in result.console
