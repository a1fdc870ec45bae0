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
}


@pytest.mark.parametrize("nodes, words", SLIPS.values(), ids=SLIPS)
def test_it_is_a_plan_error(project, nodes, words):
    result = project.run({"params": {"list": "[a, b]"}, "nodes": nodes})
    assert result.status == 2 and words in result.stderr, result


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
