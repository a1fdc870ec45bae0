"""Params may have a type, a default and choices, and are checked before anything runs."""

import pytest

from support import RELEASED, missing, shell


def run_with(project, declaration, value=None):
    plan = f"""
        params:
          level: {declaration}
        nodes:
          bystander: {{run: touch ran}}
          task: {{run: [echo, "<${{{{ params.level }}}}>"]}}
    """
    return project.run(plan, *([] if value is None else ["-p", f"level={value}"]))


def assert_refused(project, result, *words):
    assert result.status == 2 and not project.has("ran"), result
    assert missing(result.stderr, *words) == []


GOOD = [
    ("string", ""), ("string", "a=b, c"), ("string", "007"), ("integer", "0"), ("integer", "-12"),
    ("number", "3"), ("number", "3.10"), ("number", "-1e3"), ("boolean", "true"), ("boolean", "false"),
]
BAD = [
    ("integer", "1.5"), ("integer", "12x"), ("integer", ""), ("number", "many"), ("number", "1,5"),
    ("number", "nan"), ("number", ""), ("boolean", "perhaps"), ("boolean", ""),
]


@pytest.mark.parametrize("kind, value", GOOD)
def test_value_of_the_type_arrives_as_typed(project, kind, value):
    assert run_with(project, f"{{type: {kind}}}", value).output() == f"<{value}>"


@pytest.mark.parametrize("kind, value", BAD)
def test_value_of_another_type_is_refused(project, kind, value):
    assert_refused(project, run_with(project, f"{{type: {kind}}}", value), "level", value)


@pytest.mark.parametrize("declaration", [
    "3.10", "{default: 3.10}", "{type: number, default: 3.10, description: How hard to try.}",
    "{choices: [3.9, 3.10], default: 3.10}", "{default: 3.10, required: false}",
])
def test_default_holds_until_a_value_is_given(project, declaration):
    assert run_with(project, declaration).output() == "<3.10>"
    assert run_with(project, declaration, "3.9").output() == "<3.9>"


@pytest.mark.parametrize("declaration", ["", "{required: true}", "{type: integer}", "{choices: [1, 2]}"])
def test_param_with_no_default_must_be_given(project, declaration):
    assert_refused(project, run_with(project, declaration), "-p level=")
    assert run_with(project, declaration, "1").output() == "<1>"


def test_param_that_is_not_required_may_be_absent(project):
    nodes = {"task": {"run": "echo ${{ params.tag || 'none' }}"}}
    assert project.run({"params": {"tag": {"required": False}}, "nodes": nodes}).output() == "none"


def test_value_outside_the_choices_is_refused_with_a_way_out(project):
    assert_refused(project, run_with(project, "{choices: [low, high]}", "hihg"), "level", "hihg", "high")


FAULTS = {
    "{type: intger}": ["intger", "integer"],
    "{defalt: 1}": ["defalt", "default"],
    "{type: integer, default: many}": ["many"],
    "{choices: [1, 2], default: 3}": [],
    "{type: integer, choices: [1, two]}": ["two"],
    "{choices: []}": [],
    "{required: perhaps}": ["true"],
    "{default: [1]}": [],
}


@pytest.mark.parametrize("declaration", FAULTS)
def test_bad_declaration_is_refused_even_if_the_value_is_good(project, declaration):
    assert_refused(project, run_with(project, declaration, "1"), "plan.yaml:2:", *FAULTS[declaration])


def test_all_missing_and_unknown_params_are_named_at_once(project):
    plan = {"params": {"first": None, "second": {"required": True}, "colour": "red"},
            "nodes": {"task": {"run": "touch ran"}}}
    assert_refused(project, project.run(plan, "-p", "color=blue"), "first", "second", "color", "colour")


@pytest.mark.parametrize("value, status", [("true", "passed"), ("false", "skipped")])
def test_boolean_is_a_condition(project, value, status):
    nodes = {"bare": {"run": "true", "if": "params.go"}, "equal": {"run": "true", "if": "params.go == true"}}
    result = project.run({"params": {"go": {"type": "boolean"}}, "nodes": nodes}, "-p", f"go={value}")
    assert result.statuses == {"bare": status, "equal": status}


@pytest.mark.parametrize("word", ["False", "FALSE", "no", "off", "0"])
def test_other_spelling_of_false_is_never_taken_for_true(project, word):
    nodes = {"task": {"run": "touch ran", "if": "params.go"}}
    result = project.run({"params": {"go": {"type": "boolean"}}, "nodes": nodes}, "-p", f"go={word}")
    assert result.status in (0, 2) and not project.has("ran")


def test_params_reach_the_axes_of_a_matrix(project):
    project.write("cases/one", "")
    project.write("cases.json", ["row"])
    matrix = {"a": ["${{ params.set }}"], "b": {"glob": "${{ params.set }}/*"},
              "c": {"file": "${{ params.set }}.json"}}
    result = project.run({"params": {"set": "cases"}, "nodes": {"task": {"run": "true", "matrix": matrix}}})
    assert result.statuses == {"task[cases,cases/one,row]": "passed"}


def test_resume_keeps_a_typed_value_and_checks_a_new_one(project):
    nodes = {"task": shell('test -n "$RELEASED"; echo ${{ params.count }}')}
    plan = {"params": {"count": {"type": "integer"}}, "nodes": nodes}
    assert project.run(plan, "-p", "count=7").status == 1
    assert_refused(project, project.fleetrun("resume", "-p", "count=many"), "count", "many")
    assert project.fleetrun("resume", "--json", env=RELEASED).output() == "7"
