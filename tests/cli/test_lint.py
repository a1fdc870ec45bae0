"""`fleetrun check`: errors, and warnings of the failures that a plan invites."""

import pytest
from support import missing

VERIFY = [{"run": "true"}]


def agent(**keys):
    return {"agent": "claude", "prompt": "Mend it.", "verify": VERIFY, **keys}


def reviewer(needs, name="claude"):
    return {"agent": name, "prompt": "Judge it.", "role": "reviewer", "needs": needs}


def writer(*writes, **keys):
    return {"run": "true", "writes": writes, **keys}


def check(project, nodes, *arguments):
    project.write("plan.yaml", {"nodes": nodes})
    return project.fleetrun("check", "plan.yaml", *arguments)


def warnings(project, **nodes):
    return [(found["rule"], found["node"]) for found in check(project, nodes, "--json").report["warnings"]]


def test_check_runs_nothing_and_writes_nothing(project):
    result = check(project, {"mark": {"run": "touch ran"}}, "--strict")
    assert (result.status, result.console) == (0, "1 node, no errors, 0 warnings\n")
    assert [path.name for path in project.root.iterdir()] == ["plan.yaml"]


def test_an_error_exits_with_2(project):
    result = check(project, {"a": {"run": "true", "needs": "b"}}, "--json")
    assert (result.status, result.stdout) == (2, "")
    assert not missing(result.stderr, "plan.yaml:", "error: needs 'b'")


def test_params_and_the_fleet_are_those_of_a_run(project):
    project.write("fleet.yaml", {"agents": {"coder": {"uses": "codex"}}})
    node = agent(agent="coder", writes="${{ params.where }}")
    project.write("plan.yaml", {"params": {"where": "src"}, "nodes": {"fix": node, "b": writer("docs")}})
    arguments = ["check", "plan.yaml", "--strict", "--fleet", "fleet.yaml"]
    assert project.fleetrun(*arguments).status == 0
    assert project.fleetrun(*arguments, "-p", "where=docs").status == 1


def test_a_warning_has_a_place_a_mode_and_a_hint(project):
    project.write("plan.yaml", "nodes:\n  fix: {agent: claude, prompt: Mend it.}\n")
    result = project.fleetrun("check", "plan.yaml")
    first, hint = result.stderr.splitlines()
    assert result.status == 0
    assert first.startswith("plan.yaml:2:3: warning: node 'fix' has no checks")
    assert first.endswith("[FM-3.2 No or incomplete verification]")
    assert hint.startswith("  hint: add `verify`")
    strict = project.fleetrun("check", "plan.yaml", "--strict", "--json")
    [found] = strict.report["warnings"]
    assert strict.status == 1
    assert [found[key] for key in ("file", "line", "column", "mode")] == ["plan.yaml", 2, 3, "FM-3.2"]


def test_tests_within_reach_are_no_warning(project):
    project.write("tests/a.py", "")
    assert warnings(project, fix=agent()) == warnings(project, fix=agent(tests="editable")) == []


def test_repair_needs_something_to_judge_by(project):
    bare = {"agent": "claude", "prompt": "Mend it."}
    assert ("blind-repair", "fix") in warnings(project, fix={**bare, "repair": 3})
    assert warnings(project, fix={**bare, "repair": {"attempts": 3, "mode": "all"}}) == [("no-checks", "fix")]
    assert warnings(project, fix=agent(repair=3)) == []


def test_a_reviewer_should_not_be_an_author_before_it(project):
    work = {"fix": agent(), "build": {"run": "true", "needs": "fix"}}
    assert warnings(project, **work, judge=reviewer("build")) == [("self-review", "judge")]
    assert warnings(project, **work, judge=reviewer("build", "codex")) == []
    assert warnings(project, **work, judge=reviewer([])) == []


def test_an_answer_can_be_reviewed_by_its_author_too(project):
    assert warnings(project, plan=agent(role="planner"), judge=reviewer("plan")) == [("self-review", "judge")]


@pytest.mark.parametrize(
    "first, second, overlap",
    [
        ("src", "src/a/b.c", True),
        ("src/a/b.c", "src/**", True),
        ("docs/a.md", "**", True),
        ("src/*.c", "src/*.h", False),
        ("src/a", "src/ab", False),
    ],
)
def test_unrelated_writers_of_one_file_take_turns(project, first, second, overlap):
    found = warnings(project, a=writer(first), b=writer(second))
    assert [rule for rule, _ in found] == ["shared-writes"] * overlap


def test_writers_in_order_do_not_take_turns(project):
    between = {"run": "true", "needs": "a"}
    assert warnings(project, c=writer("src", needs="b"), b=between, a=writer("src")) == []


def test_one_pair_is_found_among_many_writers(project):
    nodes = {f"n{i}": writer(f"out/{i}", needs=[f"n{i - 1}"] * (i > 0)) for i in range(20000)}
    result = check(project, {**nodes, "late": writer("out/7/a")}, "--json")
    [found] = result.report["warnings"]
    assert not missing(found["message"], "'n7'", "'late'")
    assert result.stopped_early


def test_cells_of_a_matrix_share_one_warning(project):
    found = warnings(project, fix={"agent": "claude", "prompt": "Mend it.", "matrix": {"n": [1, 2, 3]}})
    assert found == [("no-checks", "fix[1]")]


@pytest.mark.parametrize("axis", [["a", "b"], "${{ needs.list.json }}"])
def test_cells_with_their_own_files_are_no_warning(project, axis):
    project.write("a/tests/a.py", "")
    fix = agent(matrix={"n": axis}, needs="list", writes="${{ matrix.n }}/src")
    assert warnings(project, list={"run": "cat list.json"}, fix=fix, docs=writer("docs/index.md")) == []


def test_order_holds_through_a_matrix_that_is_yet_to_be_computed(project):
    cells = {"run": "true", "matrix": {"n": "${{ needs.list.json }}"}, "needs": ["list", "a"]}
    nodes = {"list": {"run": "cat list.json"}, "a": writer("src"), "cells": cells}
    assert warnings(project, **nodes, b=writer("src", needs="cells")) == []


def test_a_program_that_the_policy_refuses_is_warned_of(project):
    nodes = {"a": {"run": "touch x"}, "b": {"run": "echo", "verify": [{"run": "ls"}]}, "c": {"run": "echo"}}
    project.write("plan.yaml", {"fleet": {"policy": {"allow_programs": ["echo"]}}, "nodes": nodes})
    warnings = project.fleetrun("check", "plan.yaml", "--json").report["warnings"]
    assert {each["node"]: each["rule"] for each in warnings} == dict.fromkeys("ab", "denied-program")
