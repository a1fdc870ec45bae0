"""A run in which nothing ran does not say that it passed, and --only must get what it asked for."""

import json

import pytest

from support import missing
from test_schemas import faults

OFF = {"run": "true", "if": "env.WANTED == 'yes'"}
NOT_WANTED, WANTED = {"WANTED": "no"}, {"WANTED": "yes"}
CELL = {"run": "true", "matrix": {"n": "${{ needs.list.json }}"}, "needs": ["list"]}
NODES = {
    "on": {"run": "true"},
    "off": OFF,
    "after": {"run": "true", "needs": ["off"]},
    "late": {**OFF, "needs": ["on"]},
    "maker": {**OFF, "run": "touch made", "inputs": ["plan.yaml"], "outputs": ["made"]},
    "tried": {**OFF, "trials": 2},
    "none": {**OFF, "matrix": {"n": [1, 2]}},
    "some": {"run": "true", "matrix": {"n": [1, 2]}, "if": "matrix.n == 1"},
    "list": {"run": ["echo", "[1, 2]"]},
    "computed": {**CELL, "if": "matrix.n == 1"},
    "no-list": {"run": ["echo", "[]"]},
    "empty": {"run": "true", "matrix": {"n": "${{ needs.no-list.json }}"}, "needs": ["no-list"]},
    "unborn": {**CELL, "needs": ["list", "off"]},
}


def listed(project):
    return json.loads(project.fleetrun("runs", "--json").stdout)[0]["status"]


def test_every_report_says_that_nothing_ran(project):
    plan = {"nodes": {"off": OFF, "after": NODES["after"]}}
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "step.md"}
    result = project.run(plan, "--markdown", "out.md", env={**NOT_WANTED, **github})
    assert (result.status, result.report["status"], listed(project)) == (0, "skipped", "skipped")
    assert result.report["message"] == "nothing ran" and faults("report", result.report) == []
    texts = [result.stderr, project.read("out.md"), project.read("step.md")]
    for text in texts + [project.fleetrun(command).stdout for command in ("show", "runs")]:
        assert "nothing ran" in text and not any(word in text for word in ("passed", "✅", "❌", "to go on"))


def test_a_run_from_the_cache_or_with_one_node_that_ran_passes(project):
    plan = {"nodes": {"off": OFF, "task": {"run": "true", "inputs": ["plan.yaml"]}}}
    runs = [project.run(plan, env=NOT_WANTED) for _ in range(2)]
    runs.append(project.fleetrun("resume", "--json", env=NOT_WANTED))
    assert runs[1].node["cached"]
    assert {(run.status, run.report["status"]) for run in runs} == {(0, "passed")}


def test_from_may_choose_only_skipped_nodes(project):
    result = project.run({"nodes": NODES}, "--from", "late", env=NOT_WANTED)
    assert (result.status, result.report["status"]) == (0, "skipped")


@pytest.mark.parametrize(
    "name, anything_ran",
    [("off", False), ("after", False), ("made", False), ("tried", False), ("none", False), ("some[2]", False),
     ("late", True), ("computed[2]", True), ("empty", True), ("unborn", True), ("unborn[1]", True)],
)
def test_only_fails_if_what_it_names_did_not_run(project, name, anything_ran):
    result = project.run({"nodes": NODES}, "--only", name, env=NOT_WANTED)
    assert (result.status, result.report["status"], listed(project)) == (1, "failed", "failed")
    why = "no cells" if name == "empty" else "which was skipped"
    assert not missing(result.stderr, f"--only asked for '{name}'", why)
    assert ("nothing ran" in result.report["message"]) != anything_ran


@pytest.mark.parametrize("name", ["on", "some", "some[1]", "computed", "computed[1]"])
def test_only_passes_if_some_of_what_it_names_ran(project, name):
    result = project.run({"nodes": NODES}, "--only", name, env=NOT_WANTED)
    assert (result.status, result.report["status"]) == (0, "passed")


def test_each_name_counts_and_resume_agrees(project):
    first = project.run({"nodes": NODES}, "--only", "on", "--only", "off", env=NOT_WANTED)
    again, wanted = (project.fleetrun("resume", "--json", env=env) for env in (NOT_WANTED, WANTED))
    assert [(run.status, run.report["status"]) for run in (first, again, wanted)] == [
        (1, "failed"), (1, "failed"), (0, "passed")]
    assert again.report["message"] == first.report["message"] and "message" not in wanted.report


def test_resume_of_a_run_in_which_nothing_ran(project):
    project.run({"nodes": {"off": OFF}}, env=NOT_WANTED)
    runs = [project.fleetrun("resume", "--json", env=env) for env in (NOT_WANTED, WANTED)]
    assert [(run.status, run.report["status"]) for run in runs] == [(0, "skipped"), (0, "passed")]
