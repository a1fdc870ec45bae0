"""--only runs a node with its needs, and --from a node with what follows it."""

import pytest

from support import RELEASED, missing, shell

NEEDS = {"fetch": [], "build": ["fetch"], "lint": ["fetch"], "test": ["build"], "ship": ["test", "lint"],
         "aside": []}
PLAN = {"nodes": {name: {"run": f"touch {name}.ran", "needs": needs} for name, needs in NEEDS.items()}}

SELECTIONS = {
    "--only fetch": "fetch",
    "--only test": "fetch build test",
    "--only ship": "fetch build lint test ship",
    "--only lint --only aside": "fetch lint aside",
    "--from ship": "ship",
    "--from build": "build test ship",
    "--from fetch": "fetch build lint test ship",
    "--from lint --from aside": "lint ship aside",
    "--from build --only test": "build test",
}


@pytest.mark.parametrize("arguments, names", SELECTIONS.items(), ids=SELECTIONS)
def test_nodes_left_out_neither_run_nor_are_reported(project, arguments, names):
    result = project.run(PLAN, *arguments.split())
    assert (result.status, result.statuses) == (0, dict.fromkeys(names.split(), "passed"))
    assert {path.stem for path in project.root.glob("*.ran")} == set(names.split())


@pytest.mark.parametrize("option", ["--only", "--from"])
def test_unknown_node_is_refused_with_the_nearest(project, option):
    result = project.run(PLAN, option, "biuld")
    assert result.status == 2 and missing(result.stderr, "biuld", "build") == []
    assert not list(project.root.glob("*.ran"))


def test_selected_nodes_still_block_each_other(project):
    plan = {"nodes": {**PLAN["nodes"], "build": {"run": "false", "needs": ["fetch"]}}}
    result = project.run(plan, "--from", "build")
    assert (result.status, result.statuses) == (1, {"build": "failed", "test": "skipped", "ship": "skipped"})


def test_fault_in_a_node_left_out_is_still_a_plan_error(project):
    result = project.run({"nodes": {**PLAN["nodes"], "odd": {"run": "ls", "neds": []}}}, "--only", "fetch")
    assert result.status == 2 and "neds" in result.stderr


CELLS = {
    "--only build": "build[a] build[b]",
    "--only test[a]": "build[a] test[a]",
    "--only test": "build[a] build[b] test[a] test[b]",
    "--from test": "test[a] test[b] ship",
    "--from build[b]": "build[b] test[b] ship",
}


@pytest.mark.parametrize("arguments, names", CELLS.items(), ids=CELLS)
def test_matrix_is_selected_whole_or_by_cell(project, arguments, names):
    build = {"run": "true", "matrix": {"p": ["a", "b"]}}
    nodes = {"build": build, "test": {**build, "needs": "build"}, "ship": {"run": "true", "needs": "test"}}
    result = project.run({"nodes": nodes}, *arguments.split())
    assert result.statuses == dict.fromkeys(names.split(), "passed")


def test_only_reaches_through_a_computed_matrix(project):
    result = project.run({"nodes": {
        "list": {"run": ["echo", '["a", "b"]']},
        "each": {"run": "true", "needs": ["list"], "matrix": {"v": "${{ needs.list.json }}"}},
        "sum": {"run": "true", "needs": ["each"]},
        "after": {"run": "true", "needs": ["sum"]},
    }}, "--only", "sum")
    assert result.status == 0
    assert set(result.nodes) - {"each"} == {"list", "each[a]", "each[b]", "sum"}


@pytest.mark.parametrize("name, count", [("lib", len(NEEDS)), ("lib/build", 2)])
def test_include_is_selected_whole_or_by_node(project, name, count):
    project.write("lib.yaml", PLAN)
    result = project.run({"include": {"lib": "lib.yaml"}, **PLAN}, "--only", name)
    assert set(result.nodes) == {f"lib/{node}" for node in list(NEEDS)[:count]}


def test_output_of_a_node_left_out_is_never_taken_for_empty(project):
    task = {"run": "touch ran${{ needs.first.output }}", "needs": "first"}
    result = project.run({"nodes": {"first": {"run": "echo x"}, "task": task}}, "--from", "task")
    assert not project.has("ran")
    assert project.has("ranx") or (result.status in (1, 2) and "first" in result.stderr), result


@pytest.mark.parametrize("option, names", [("--only", "fetch build"), ("--from", "build test ship")])
def test_resume_keeps_the_selection(project, option, names):
    plan = {"nodes": {**PLAN["nodes"], "build": shell('test -n "$RELEASED"', needs=["fetch"])}}
    assert project.run(plan, option, "build").status == 1
    again = project.fleetrun("resume", "--json", env=RELEASED)
    assert again.statuses == dict.fromkeys(names.split(), "passed")
    assert not project.has("aside.ran")


COMPUTED = {"nodes": {
    "list": {"run": ["echo", '["a", "b"]']},
    "each": {"run": "touch ${{ matrix.v }}.ran", "needs": "list", "matrix": {"v": "${{ needs.list.json }}"}},
    "last": {"run": "true", "needs": "each"},
}}


def test_only_names_a_cell_that_a_need_will_compute(project):
    result = project.run(COMPUTED, "--only", "each[b]")
    assert result.statuses == {"list": "passed", "each[b]": "passed"}
    assert project.fleetrun("resume", "--json").statuses == result.statuses and not project.has("a.ran")
    assert "each[a]" in project.run(COMPUTED, "--only", "each[b]", "--only", "last").statuses


def test_a_named_cell_that_is_never_computed_fails_the_run(project):
    result = project.run(COMPUTED, "--only", "each[c]")
    assert result.status == 1 and "no cell 'each[c]'" in result.nodes["each"]["error"]["message"]
