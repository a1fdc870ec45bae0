"""Which results stay out of the cache, and that --dry-run says why."""

import os

import pytest

from changes import agent, check, plan_of
from support import HANG, HOLD, RELEASED, shell, start_until_held
from teams import APPROVE, reviewer, verdict

QUIETLY = " > /dev/null 2>&1 &"
NO = verdict(False, task="Name it better.")


def reason(project, **options):
    node = project.fleetrun("plan.yaml", "--dry-run", "--json", **options).node
    assert node["action"] == "run", node
    return node["reason"]


@pytest.mark.parametrize("helper", ["sh -c '{}' &", "sh -c '{}'" + QUIETLY, "setsid sh -c '{}'" + QUIETLY])
def test_what_a_brief_helper_writes_is_part_of_the_result(project, helper):
    script = "echo early > out; " + helper.format("sleep 0.03; echo late >> out")
    plan = {"nodes": {"task": shell(script, inputs=[], outputs="out")}}
    project.run(plan)
    (project.root / "out").unlink()
    assert (project.run(plan).node["cached"], project.read("out")) == (True, "early\nlate\n")


@pytest.mark.parametrize("script, words", [
    (f"{HANG} &", "left a process running"),
    (HANG + QUIETLY, "left a process running"),
    ("setsid " + HANG + QUIETLY, "left a process running"),
    ("seq 300000", "longer than 1 MiB"),
    ("echo $API_TOKEN", "its output held a secret"),
    ("echo $API_TOKEN > out", "files held a secret"),
    ("touch src", "its input src changed while it ran"),
    ("false", "it failed"),
    pytest.param("chmod 0 out", "out could not be read",
                 marks=pytest.mark.skipif(os.geteuid() == 0, reason="root reads any file")),
])
def test_the_reason_for_not_storing_is_given(project, script, words):
    project.write("src", "one")
    env = {"API_TOKEN": "a-long-and-secret-token"}
    project.run({"nodes": {"task": shell(f"touch out; {script}", inputs="src", outputs="out")}}, env=env)
    assert words in reason(project, env=env)


def test_the_reason_goes_once_a_result_is_stored(project):
    plan = {"nodes": {"task": {"run": "grep good src", "inputs": "src"}}}
    project.write("src", "bad")
    project.run(plan)
    project.write("src", "good")
    assert reason(project) == "its input src changed, and its last result was not stored, because it failed"
    project.run(plan)
    project.write("src", "better")
    assert reason(project) == "its input src changed"


def test_a_node_that_may_run_has_its_reason_too(project):
    task = {"run": "seq 300000", "needs": "first", "inputs": []}
    plan = {"nodes": {"first": {"run": "true"}, "task": task}}
    project.run(plan)
    node = project.run(plan, "--dry-run").node
    assert node["action"] == "maybe" and "longer than 1 MiB" in node["reason"]


def test_an_output_too_large_for_the_cache(project):
    task = {"run": "truncate -s 2M out", "inputs": [], "outputs": "out"}
    project.run({"cache": {"max_size": "1MB"}, "nodes": {"task": task}})
    (project.root / "out").unlink()
    assert "too large" in reason(project)


def test_a_cache_that_cannot_be_written(project):
    project.write("file", "")
    project.run({"cache": {"dir": "file/cache"}, "nodes": {"task": {"run": "true", "inputs": []}}})
    assert "cannot be written" in reason(project)


@pytest.mark.parametrize("verdicts, revise, words", [([NO], 0, "rejected"), ([NO, APPROVE], 1, "revised")])
def test_work_that_a_reviewer_turned_down(project, verdicts, revise, words):
    project.run(plan_of(project, "auto", land="patch", nodes={
        "task": agent("echo draft >> a", inputs=[]),
        "review": reviewer(*verdicts, needs=["task"], revise=revise),
    }))
    assert words in reason(project)


def test_work_that_was_interrupted_and_then_resumed(project):
    project.write("plan.yaml", {"nodes": {"task": {"run": "true", "inputs": [], "verify": [check(HOLD)]}}})
    process = start_until_held(project, "plan.yaml", log="task.1.check1")
    process.terminate()
    project.finish(process)
    assert "cut short" in reason(project)
    assert project.fleetrun("resume", env=RELEASED).status == 0
    assert "resume" in reason(project)
