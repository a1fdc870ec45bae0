"""Each call of git, each sync and each rename fails in turn. A change lands whole or not at all."""

import errno
import itertools

import pytest
from injection import build_injectors, calls_made, fault
from samples import AFTER, BEFORE, EDITS, agent, contents, start_project
from support import Project
from workspaces import differences, snapshot

LANDED = ["changed.txt", "deleted.txt", "sub", "sub/added.txt"]


@pytest.fixture(scope="module")
def injectors(tmp_path_factory):
    return build_injectors(tmp_path_factory.mktemp("injectors"))


def prepare(project, backend):
    """Returns what the user has before the run."""
    node = {"agent": "coder", "prompt": "Mend.", "workspace": backend,
            "verify": [{"run": "grep -x new changed.txt"}]}
    start_project(project, {"fleet": {"agents": {"coder": agent(project, EDITS)}}, "nodes": {"task": node}})
    return snapshot(project)


def assert_landed(project, before, result):
    assert result.status == 0 and result.node["changes"]["status"] == "landed", result
    assert [check["passed"] for check in result.node["checks"]] == [True]
    assert contents(project) == AFTER and differences(before, snapshot(project)) == LANDED


def survive(project, backend, env):
    before = prepare(project, backend)
    result = project.fleetrun("plan.yaml", "--json", env=env)
    assert project.read("draft.txt") == BEFORE["draft.txt"]
    if result.status:
        assert "error" in result.console, result
        # Only a landing that is on record may show: a whole one, or one that is noted for undoing.
        assert project.has(".fleetrun/landing.json") or differences(before, snapshot(project)) in ([], LANDED)
        assert project.has(".fleetrun/landing.json") or contents(project) in (BEFORE, AFTER)
        result = project.fleetrun("resume", "--json")
        if "no runs" in result.stderr:
            result = project.fleetrun("plan.yaml", "--json")
    assert_landed(project, before, result)


@pytest.mark.parametrize("calls", ["git", "sync", "rename"])
def test_any_one_call_may_fail(tmp_path, injectors, backend, calls):
    for number in itertools.count(1):
        print(f"{calls} number {number} fails")
        (tmp_path / str(number)).mkdir()
        project = Project(tmp_path / str(number))
        survive(project, backend, fault(project, injectors, calls, number, errno.EIO))
        if calls_made(project) < number:
            break
    assert number > 3


def test_change_lands_where_renames_take_no_flags(project, injectors, backend):
    before = prepare(project, backend)
    env = fault(project, injectors, "flagged", errno=errno.EINVAL)
    assert_landed(project, before, project.fleetrun("plan.yaml", "--json", env=env))
    assert calls_made(project) > 0
