"""Slips in a plan that would give a green run with work undone, were they not refused or named."""

import pytest

from support import missing

SLIPS = {
    "a cell with no partner": (
        {"a": {"run": "false", "matrix": {"os": ["linux"]}},
         "b": {"run": "true", "needs": "a", "matrix": {"os": ["Linux"]}}},
        "'b[Linux]' needs 'a'"),
    "a status that never is": (
        {"a": {"run": "true"}, "b": {"run": "true", "needs": "a", "if": "needs.a.status == 'success'"}},
        "never 'success'"),
    "the same, turned round": (
        {"a": {"run": "true"}, "b": {"run": "true", "needs": "a", "if": "'failure' != needs.a.status"}},
        "never 'failure'"),
    "a list that is not JSON": ({"a": {"run": "true", "matrix": {"x": "${{ params.list }}"}}}, "not a list"),
    "a field that no row has": (
        {"a": {"run": "true", "matrix": {"t": [{"enabled": True}]}, "if": "matrix.t.enabeld"}},
        "did you mean 'enabled'"),
    "the same, nested and before an or": (
        {"a": {"run": "true", "matrix": {"t": [{"ci": {"on": 1}}]}, "if": "matrix.t.ci.no || env.ALL"}},
        "no field 'no'"),
    "a value that the axis lacks": (
        {"a": {"run": "true", "matrix": {"os": ["linux"]}, "if": "matrix.os == 'linxu'"}}, "never 'linxu'"),
    "a value that is no choice": ({"a": {"run": "true", "if": "params.mode == 'fsat'"}}, "never 'fsat'"),
    "a pasted space": ({"a": {"run": "make\u00a0test"}}, "no-break space"),
    "a null field": (
        {"a": {"run": "mkdir ${{ matrix.t.dir }}", "matrix": {"t": [{"dir": None}]}}}, "has no value"),
}


@pytest.mark.parametrize("nodes, words", SLIPS.values(), ids=SLIPS)
def test_it_is_a_plan_error(project, nodes, words):
    params = {"list": "[a, b]", "mode": {"choices": ["fast", "slow"], "default": "fast"}}
    result = project.run({"params": params, "nodes": nodes})
    assert result.status == 2 and words in result.stderr, result


def test_a_field_may_be_absent_from_some_rows_or_have_a_fallback(project):
    result = project.run("""
        nodes:
          a:
            matrix: {t: [{id: on, go: yes, dir: ~}, {id: bare}, {id: tilde, go: ~}]}
            if: matrix.t.go && !(matrix.t.skip || false)
            run: echo ${{ matrix.t.dir || 'here' }}
    """)
    assert result.statuses == {"a[on]": "passed", "a[bare]": "skipped", "a[tilde]": "skipped"}
    assert result.output("a[on]") == "here"


def test_a_condition_on_a_field_that_a_need_did_not_print_fails(project):
    task = {"run": "true", "needs": "probe", "if": "needs.probe.json.dirtty"}
    result = project.run({"nodes": {"probe": {"run": ["echo", '{"dirty": true}']}, "task": task}})
    assert result.status == 1 and "no field 'dirtty'" in result.node["error"]["message"]


ROWS = "nodes: {a: {run: 'echo ${{ matrix.t.n }}', retries: 1.0, matrix: {t: {file: %s}}}}"


@pytest.mark.parametrize("text", ['[{"n": "a // b"}]', '[\n  {"n": "a // b"}\n]\n'])
def test_a_list_is_rows_whatever_its_file_is_called(project, text):
    project.write("rows.jsonl", text)
    assert project.run(ROWS % "rows.jsonl").output("a[1]") == "a // b"


@pytest.mark.parametrize("name, text, words", [
    ("rows.json", '[\n  // first\n  "a"\n]', "rows.json:2:3: error: JSON has no comments"),
    ("rows.json", '[{"n": 1 /* one */}]', "rows.json:1:10: error: JSON has no comments"),
    ("rows.jsonl", '{\n  "n": 1\n}\n{\n  "n": 2\n}\n', "rows.jsonl:1:1: error: this row is spread"),
])
def test_rows_that_are_not_json_get_one_error_with_the_cause(project, name, text, words):
    project.write(name, text)
    result = project.run(ROWS % name)
    assert (result.status, result.stderr.count("error:")) == (2, 1) and words in result.stderr, result


def test_a_skip_names_its_cause(project):
    nodes = {"a": {"run": "true", "if": "false"}, "b": {"run": "true", "needs": "a"}}
    console = project.run({"nodes": nodes}, report=False).console
    assert missing(console, "its condition is false", "it follows 'a'") == []


EMPTY_MATRIX = {
    "list": {"run": ["echo", "[]"]},
    "gate": {"run": "false"},
    "each": {"run": "true", "needs": ["list", "gate"], "matrix": {"x": "${{ needs.list.json }}"}},
    "last": {"run": "true", "needs": "each"},
}


def test_an_empty_matrix_still_holds_its_dependents_to_its_needs(project):
    assert project.run({"nodes": EMPTY_MATRIX}).nodes["last"]["blocked_by"] == ["gate"]
    assert project.fleetrun("resume", "--json").nodes["last"]["blocked_by"] == ["gate"]


def test_the_graph_shows_every_need_of_a_computed_matrix(project):
    project.write("plan.yaml", {"nodes": EMPTY_MATRIX})
    assert project.fleetrun("graph", "plan.yaml").stdout.count("-->") == 3
