"""Output for CI: workflow commands on GitHub Actions, and the Markdown report."""

import json
import re

import pytest
from support import missing, shell

ACTIONS = {"GITHUB_ACTIONS": "true"}
HOSTILE = (
    "::add-mask::x\n  ::error::forged\nx\r::stop-commands::y\n\u00a0\u200b::warning::z\n"
    "a ##[error]old #\u200b#[debug]form\n::endgroup::\n"
)
PLAN = """
    nodes:
      good:
        run: echo fine
      bad:
        run: [sh, -c, "echo 100%; echo twice; exit 3"]
      "odd, name":
        run: "false"
        allow_failure: true
"""


def commands(log):
    """What the runner would obey, given that it passes over all that is invisible."""
    lines = [re.sub(r"[^ -~]", "", line) for line in re.split(r"[\r\n]", log)]
    return [line for line in lines if line.lstrip().startswith("::") or "##[" in line]


def test_groups_annotations_and_a_step_summary(project):
    summary = project.write("summary.md", "earlier\n")
    result = project.run(PLAN, "-j1", report=False, env={**ACTIONS, "GITHUB_STEP_SUMMARY": str(summary)})
    assert "::group::output of good\nfine\n::endgroup::\n" in result.stdout
    error, warning = (line for line in commands(result.stdout) if "title=" in line)
    assert error.startswith(
        "::error file=plan.yaml,line=4,title=bad%3A EXIT_NONZERO::exited with 3%0A| 100%25%0A"
    )
    assert warning.startswith("::warning file=plan.yaml,line=6,title=odd%2C name%3A EXIT_NONZERO::")
    assert summary.read_text().startswith("earlier\n## ❌")


def test_an_included_node_and_a_plan_error_are_annotated_in_their_own_file(project):
    project.write("ci/lib.yaml", "nodes:\n\n  a: {run: 'false'}")
    assert "file=ci/lib.yaml,line=3," in project.run({"include": ["ci/lib.yaml"]}, env=ACTIONS).stderr
    project.write("ci/lib.yaml", "nodes:\n  a: {run: a | b}")
    assert "::error file=ci/lib.yaml,line=2," in project.run({"include": ["ci/lib.yaml"]}, env=ACTIONS).stderr


def test_outside_actions_there_are_no_commands(project):
    assert commands(project.run(PLAN, report=False).console) == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["plan.yaml"],
        ["plan.yaml", "--json"],
        ["plan.yaml", "-v"],
        ["logs"],
        ["show"],
        ["attribute", "latest"],
    ],
)
def test_no_output_can_issue_a_command(project, arguments):
    project.write("text", HOSTILE.encode())
    project.run({"nodes": {"a": shell("cat text; cat text >&2; false"), "b": {"run": "cat text"}}})
    result = project.fleetrun(*arguments, env=ACTIONS)
    issued = commands(result.stdout) + commands(result.stderr)
    ours = r"::group::output of [ab]$|::endgroup::$|::error file=plan.yaml,line=\d+,title=a%3A"
    assert [line for line in issued if not re.match(ours, line)] == []
    assert issued.count("::endgroup::") == sum(line.startswith("::group") for line in issued)


def test_json_keeps_its_values(project):
    project.write("text", "::a ##[b]")
    result = project.run({"nodes": {"task": {"run": "cat text"}}}, env=ACTIONS)
    assert json.loads(result.stdout)["nodes"]["task"]["output"] == "::a ##[b]"


def test_markdown_puts_causes_first_and_keeps_text_as_text(project):
    project.write("text", "```\n![x](http://example.invalid) @team <img src=x>\n")
    nodes = {"ok": {"run": "true"}, "<b>|`@team`": shell("cat text; false")}
    project.run({"name": "[x](y)", "nodes": nodes}, "--markdown", "report.md")
    report = project.read("report.md")
    assert not missing(report, "Root causes", "1 passed, 1 failed", "EXIT_NONZERO", "hint:", "@team <img")
    prose = re.sub(r"(?ms)^(`{3,})[^\n]*\n.*?^\1$", "", report)
    assert not re.search(r"@team|<b>|<img|\]\(|`", prose)
    project.fleetrun("report", "--markdown", "again.md")
    assert project.read("again.md") == report


def test_markdown_fits_a_comment(project):
    project.run(
        {"nodes": {"a": shell("seq 9000; false", matrix={"i": list(range(400))})}}, "--markdown", "report.md"
    )
    assert len(project.read("report.md")) < 65536 and "more failures" in project.read("report.md")
