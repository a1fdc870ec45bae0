"""Tools for the tests of copies on a machine with no mount namespace."""

import subprocess

from support import REPOSITORY
from workspaces import LaunchedProject, require, run_and_compare, run_leaving_untouched


def denying(folder, *features):
    """A launcher for a machine that lacks "namespaces", "landlock" or both."""
    subprocess.run(["cc", REPOSITORY / "tests/faults/deny.c", "-o", folder / "deny"], check=True)
    return [folder / "deny", *features, "--"]


def contained_project(folder, name="project"):
    """An empty project whose fleetrun is refused new namespaces, as in a container."""
    require("landlock")
    project = LaunchedProject(folder)
    project.root = project.root.rename(project.root.with_name(name))
    project.launcher = denying(folder, "namespaces")
    return project


def as_user(project, script):
    """Runs a script in the user's own tree, and returns what it prints."""
    done = subprocess.run(
        ["sh", "-ec", script], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_judged_rightly(project, check, path, wrong, right):
    """The check refuses the text `wrong` in the file, and passes `right`, which is all that lands."""

    def plan(text):
        steps = [f"echo '{text}' > {path}", f"({check}) || true"]
        return project.agent_plan(steps, writes=[path], verify=[{"run": ["sh", "-ec", check]}])

    result = run_leaving_untouched(project, plan(wrong))
    assert result.error() == "VERIFY_FAILED", result.node
    assert "ermission denied" not in str(result.node)
    result, changed = run_and_compare(project, plan(right))
    assert result.statuses == {"task": "passed"}, result.node
    assert changed == [path]
