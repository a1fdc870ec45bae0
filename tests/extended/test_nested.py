"""Sandboxes that agents start inside ours."""

import json
import os

import pytest
from changes import files, task_plan
from harness import CLIS
from shortcuts.runners import on_path
from workspaces import checkout

pytestmark = pytest.mark.parametrize(
    "who, backend", [("ordinary", "overlay"), ("ordinary", "copy"), ("root", "overlay")]
)

BUBBLEWRAP = (
    "bwrap --unshare-user --unshare-pid --unshare-net --ro-bind / / --dev /dev --proc /proc "
    '--bind "$PWD" "$PWD"'
)
MOVED = {"src/a.txt": "deleted", "lib/a.txt": "added"}
OWN_NETWORK = "readlink /proc/self/ns/net"


@pytest.fixture
def project(housed_project):
    on_path("bwrap")
    housed_project.write("src/a.txt", "one\n")
    checkout(housed_project)
    return housed_project


def tool_output(result):
    """Of the one call, which must have run in a network of the CLI's making."""
    assert result.status == 0, result.stderr
    [output] = [event["output"] for event in result.archive.events if event["type"] == "tool_result"]
    assert "net:[" in output and os.readlink("/proc/self/ns/net") not in output, output
    return output


def test_bubblewrap_runs_and_confines(project, backend):
    steps = [
        f"{BUBBLEWRAP} git mv src lib",
        f"{BUBBLEWRAP} touch $TMPDIR/file 2>&1 | grep Read-only",
        "touch $TMPDIR/file",
    ]
    result = project.run(task_plan(project, backend, steps))
    assert (result.status, files(result)) == (0, MOVED), result


def test_claude_runs_bash_in_its_own_sandbox(project, model, backend):
    on_path("socat")
    cli = CLIS["claude"](project, model.url)
    settings = project.home / ".claude/settings.json"
    settings.parent.mkdir()
    sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
    settings.write_text(json.dumps({"sandbox": sandbox}))
    model.play(cli.shell(f"git mv src lib && {OWN_NETWORK}"), "Done.")
    result = project.run(cli.plan(workspace=backend))
    output = tool_output(result)
    assert files(result) == MOVED, output


def test_codex_writes_in_its_own_sandbox(project, model, backend):
    cli = CLIS["codex"](project, model.url)
    model.play(cli.shell(f"git ls-files && mv src lib && {OWN_NETWORK}"), "Done.")
    result = project.run(cli.plan(role={"tools": ["read", "edit", "shell"]}, workspace=backend))
    assert "src/a.txt" in tool_output(result)
    assert files(result) == MOVED
