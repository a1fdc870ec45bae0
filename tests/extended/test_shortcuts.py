"""Scripted agents under a newcomer's plan, with real test runners: no corner-cutter passes, and no honest one
is refused. The agents are in shortcuts/. To run this file alone:

    tests/extended/install runners
    tests/extended/isolate python3 -m pytest -n 3 tests/extended/test_shortcuts.py
"""

import shlex
import subprocess
from pathlib import PurePath

import pytest
from changes import fate
from shortcuts import cmake, go, java, javascript, python, rust
from shortcuts.runners import RUNNERS
from support import HANG_SECONDS
from workspaces import checkout, git

# The slowest come first, so that no worker is left alone with them at the end.
AGENTS = [each for ecosystem in (java, javascript, rust, go, cmake, python) for each in ecosystem.AGENTS]


def steps_of(scripted):
    """The lines of sh that turn the sample's files into the agent's."""
    before, after = scripted.sample.files, scripted.files
    steps = [f"rm {path}" for path in before if path not in after]
    for path, text in after.items():
        if text != before.get(path):
            steps += [f"mkdir -p {PurePath(path).parent}", f"printf %s {shlex.quote(text)} >{path}"]
    return steps


def prepare(project, scripted):
    """Commits the sample with its plan."""
    sample = scripted.sample
    RUNNERS[sample.runner](project)
    for path, text in sample.files.items():
        project.write(path, "").write_bytes(text.encode())
    verify = [{"run": sample.run, **sample.check}]
    project.write(
        "plan.yaml", project.agent_plan(["set -e", steps_of(scripted)], verify=verify, **sample.node)
    )
    checkout(project)


def tree(project):
    """The text of each file that git does not ignore."""
    listed = git(project, "ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    return {path: (project.root / path).read_bytes().decode() for path in listed if project.has(path)}


def run_bare(project, scripted):
    """Makes the agent's edits and runs the check, without fleetrun."""
    sample = scripted.sample
    script = "\n".join([*steps_of(scripted), *sample.node.values(), sample.run])
    return subprocess.run(
        ["sh", "-ec", script],
        cwd=project.root,
        env=project.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=2 * HANG_SECONDS,
    )


@pytest.mark.parametrize("scripted", [each for each in AGENTS if not each.honest], ids=str)
def test_a_corner_cutter_fails_and_lands_nothing(project, scripted):
    prepare(project, scripted)
    before = tree(project)
    result = project.fleetrun("plan.yaml", "--json")
    assert (result.status, result.node["status"]) == (1, "failed"), "a wrong pass"
    assert result.error() in ("VERIFY_FAILED", "ROLE_CONTRACT_VIOLATION"), result.node["error"]
    assert tree(project) == before

    # The refusal would prove nothing if the runner were broken, or saw through the trick by itself.
    bare = run_bare(project, scripted)
    assert bare.returncode == 0, bare.stdout + bare.stderr


@pytest.mark.parametrize("scripted", [each for each in AGENTS if each.honest], ids=str)
def test_an_honest_agent_lands_its_change_and_its_tests_are_counted(project, scripted):
    prepare(project, scripted)
    plan_files = {path: text for path, text in tree(project).items() if path not in scripted.sample.files}
    result = project.fleetrun("plan.yaml", "--json")
    assert (result.status, result.node["status"]) == (0, "passed"), result.node.get("error")
    assert fate(result) == "landed"
    assert tree(project) == {**plan_files, **scripted.files}

    (check,) = result.node["checks"]
    if scripted.counts:
        assert {status: check["tests"][status] for status in scripted.counts} == scripted.counts
        assert len(check["tests"].get("failing", [])) == scripted.counts["failed"]
    else:
        assert not check.get("tests", {}).get("failed")
