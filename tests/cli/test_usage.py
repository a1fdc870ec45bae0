"""The command line, and the exit statuses that say nothing about a node."""

import re

import pytest

from support import missing

PLAN = {"params": {"known": "x"}, "nodes": {"task": {"run": "touch ran"}}}

MISTAKES = {
    "no plan": ([], "PLAN"),
    "missing plan": (["absent.yaml"], "absent.yaml"),
    "two plans": (["plan.yaml", "plan.yaml"], "too many"),
    "unknown option": (["plan.yaml", "--bogus"], "--bogus"),
    "jobs not a number": (["plan.yaml", "-j", "many"], "-j"),
    "jobs below one": (["plan.yaml", "-j", "-1"], "-j"),
    "parameter without a value": (["plan.yaml", "-p", "known"], "NAME=VALUE"),
    "unknown parameter": (["plan.yaml", "-p", "knwon=1"], "knwon"),
    "missing fleet": (["plan.yaml", "--fleet", "absent.yaml"], "absent.yaml"),
}


@pytest.mark.parametrize("arguments, word", MISTAKES.values(), ids=MISTAKES)
def test_bad_usage_exits_2(project, arguments, word):
    project.write("plan.yaml", PLAN)
    result = project.fleetrun(*arguments)
    assert (result.status, result.stdout) == (2, "")
    assert word in result.stderr
    assert not project.has("ran")


def test_help_lists_the_options(project):
    result = project.fleetrun("--help")
    assert result.status == 0
    assert missing(result.stdout, "-j", "-p", "--fail-fast", "--json", "--junit") == []


def test_version(project):
    result = project.fleetrun("--version")
    assert result.status == 0
    assert re.match(r"fleetrun \d+\.\d+\.\d+", result.stdout)


def test_state_that_cannot_be_kept_exits_3_before_anything_runs(project):
    project.write(".fleetrun", "a file in the way")
    result = project.run(PLAN)
    assert result.status == 3
    assert ".fleetrun" in result.stderr
    assert not project.has("ran")


def test_report_that_cannot_be_written_exits_3(project):
    result = project.run(PLAN, "--junit", "plan.yaml/junit.xml")
    assert result.status == 3
    assert "junit.xml" in result.stderr
