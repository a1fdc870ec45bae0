"""`fleetrun graph`: Mermaid and DOT."""

import html
import re

import pytest

NODES = {"build": {"run": "touch ran"}, "fix": {"agent": "claude", "prompt": "Mend it.", "needs": "build"}}
ODD_IDS = ["end", 'a"b', "back\\", "\\N", "a --> b", "<b>x</b>", "#35; &lt;", "`_x_`", "%%{init}%%", "é 日"]


def graph(project, nodes, *arguments):
    project.write("plan.yaml", {"nodes": nodes})
    return project.fleetrun("graph", "plan.yaml", *arguments)


@pytest.mark.parametrize("arguments", [[], ["--format", "mermaid"]])
def test_mermaid_is_the_default(project, arguments):
    result = graph(project, NODES, *arguments)
    assert result.stdout == 'flowchart LR\n  n0["build"]\n  n1(["fix"])\n  n0 --> n1\n'
    assert [path.name for path in project.root.iterdir()] == ["plan.yaml"]


@pytest.mark.parametrize("arguments", [["--dot"], ["--format", "dot"]])
def test_dot(project, arguments):
    lines = graph(project, NODES, *arguments).stdout.splitlines()
    assert lines[0] == "digraph plan {"
    assert lines[-4:] == ['  n0 [label="build"]', '  n1 [label="fix", style=rounded]', "  n0 -> n1", "}"]


def test_ids_stay_text_in_mermaid(project):
    drawn = graph(project, dict.fromkeys(ODD_IDS, {"run": "true"})).stdout
    labels = re.findall(r'^  n\d+\["([^"<>`%&\\]*)"\]$', drawn, re.M)
    assert [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels] == ODD_IDS


def test_ids_stay_text_in_dot(project):
    drawn = graph(project, dict.fromkeys(ODD_IDS, {"run": "true"}), "--dot").stdout
    labels = re.findall(r'^  n\d+ \[label="((?:[^"\\]|\\["\\])*)"\]$', drawn, re.M)
    assert [html.unescape(re.sub(r"\\(.)", r"\1", label)) for label in labels] == ODD_IDS


@pytest.mark.parametrize("arguments", [["--format", "png"], ["--dot", "--format", "mermaid"], ["-p", "a=1"]])
def test_bad_usage_draws_nothing(project, arguments):
    result = graph(project, NODES, *arguments)
    assert (result.status, result.stdout) == (2, "")
    assert "error: " in result.stderr
