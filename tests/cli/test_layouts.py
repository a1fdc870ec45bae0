"""Workspaces in each kind of project, for each kind of user, and on machines that deny what they need."""

import subprocess

import pytest
from copies import denying
from support import missing
from test_corners import BY_ABSOLUTE_PATH, cases, make_widget, past_writes
from workspaces import (
    LAYOUTS,
    LaunchedProject,
    checkout,
    differences,
    doctor,
    git,
    leave_work_in_progress,
    linked_worktree,
    require,
    run_and_compare,
    run_leaving_untouched,
    snapshot,
    tree,
    with_submodule,
)

MEND = "echo right > src/value.txt"
CHECK = {"run": "grep -q right src/value.txt"}
VIOLATION = "ROLE_CONTRACT_VIOLATION"


@pytest.fixture
def without(tmp_path):
    """Makes a checkout on a machine that lacks "namespaces", "landlock" or both."""

    def make(*features, fill=lambda project: lay_out(project, checkout)):
        project = LaunchedProject(tmp_path)
        project.launcher = denying(tmp_path, *features)
        return fill(project)

    return make


def lay_out(project, layout):
    project.write("src/value.txt", "wrong\n")
    project.write("src/old/unused.txt", "unused\n")
    project.write("tests/expected.txt", "right\n")
    layout(project)
    if project.has(".git"):
        leave_work_in_progress(project)
    return project


# Layouts and users.


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_checked_change_lands_and_belongs_to_the_user(anyones_project, backend, layout):
    project = lay_out(anyones_project, LAYOUTS[layout])
    steps = ["set -e", MEND, "rm -r src/old", "id -u > src/user.txt"]
    plan = project.agent_plan(steps, writes=["src/**"], verify=[CHECK], workspace=backend)
    result, changed = run_and_compare(project, plan)
    assert result.statuses == {"task": "passed"}, result.node
    assert [name for name in changed if name != "src/old"] == [
        "src/old/unused.txt",
        "src/user.txt",
        "src/value.txt",
    ]
    owners = {(project.root / name).stat().st_uid for name in (".", "src/user.txt", "src/value.txt")}
    assert owners == {int(project.read("src/user.txt"))}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_change_out_of_scope_is_refused(anyones_project, backend, layout):
    project = lay_out(anyones_project, LAYOUTS[layout])
    plan = project.agent_plan([MEND, "rm -r tests"], writes=["src/**"], verify=[CHECK], workspace=backend)
    result = run_leaving_untouched(project, plan)
    assert result.error() == VIOLATION, result.node
    assert "tests/expected.txt" in result.node["error"]["message"]


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "plain_folder"])
def test_git_in_a_view_shows_the_users_state_and_keeps_its_own(anyones_project, backend, layout):
    project = lay_out(anyones_project, LAYOUTS[layout])
    questions = [["status", "--short", "--branch", "-uno"], ["stash", "list"], ["log", "--oneline"]]
    expected = "".join(git(project, *question) for question in questions).rstrip("\n")
    steps = ["set -e", *(" ".join(["git", *question]) for question in questions), MEND]
    steps += ["git stash -q", "git stash pop -q", "git commit -qam Mend", "git branch -qD idea", "git tag v1"]
    result, changed = run_and_compare(project, project.agent_plan(steps, verify=[CHECK], workspace=backend))
    assert result.output() == expected
    assert changed == ["src/value.txt"]


def test_the_primary_checkout_of_a_linked_worktree_is_untouched(project, backend):
    lay_out(project, linked_worktree)
    primary = project.root.with_name("primary")
    before = tree(primary), tree(primary / ".git")
    result = project.run_agent(["set -e", MEND, "git commit -qam Mend", "git gc -q"], workspace=backend)
    assert result.statuses == {"task": "passed"}, result.node
    assert (tree(primary), tree(primary / ".git")) == before


def test_a_change_in_a_submodule_lands_without_its_commit_or_ignored_files(anyones_project, backend):
    project = lay_out(anyones_project, with_submodule)
    steps = ["set -e", "cd vendor/lib", "echo better > lib.txt", "touch junk.tmp", "git commit -qam Improve"]
    plan = project.agent_plan(steps, writes=["vendor/lib/lib.txt"], workspace=backend)
    result, changed = run_and_compare(project, plan)
    assert (result.statuses, changed) == ({"task": "passed"}, ["vendor/lib/lib.txt"]), result.node


def test_a_submodule_is_no_way_around_writes(project, backend):
    lay_out(project, with_submodule)
    plan = project.agent_plan("echo worse > vendor/lib/lib.txt", writes=["src/**"], workspace=backend)
    result = run_leaving_untouched(project, plan)
    assert result.error() == VIOLATION, result.node
    assert "vendor/lib/lib.txt" in result.node["error"]["message"]


def test_a_plan_in_a_subfolder_gets_a_view_of_the_whole_checkout(project, backend):
    lay_out(project, checkout)
    plan = project.agent_plan("cp ../tests/expected.txt value.txt", writes=["value.txt"], workspace=backend)
    project.write("src/plan.yaml", plan)
    before = snapshot(project)
    result = project.fleetrun("plan.yaml", "--json", cwd="src")
    assert result.statuses == {"task": "passed"}, result.node
    assert differences(before, snapshot(project)) == ["src/value.txt"]


def test_read_only_folders_do_not_spoil_the_next_view(anyones_project, backend):
    project = anyones_project
    project.write(".gitignore", "cache/\n")
    lay_out(project, checkout)
    script = "test ! -e cache && mkdir -p cache/module && touch cache/module/file && chmod -R a-w cache"
    plan = project.agent_plan(script, verify=[{"run": "test ! -e cache"}], workspace=backend)
    assert [run_leaving_untouched(project, plan).statuses for _ in range(2)] == 2 * [{"task": "passed"}]


# Machines.


def test_an_overlay_at_the_projects_own_path_is_the_default(project):
    require("overlay")
    assert project.run_agent("pwd -P").output() == str(project.root)


def test_without_namespaces_a_copy_is_used_and_the_original_is_out_of_reach(without):
    require("landlock")
    project = without("namespaces")
    steps = [MEND, f"cat {project.root}/src/value.txt || echo unreadable", f"rm -r {project.root}/tests || :"]
    result, changed = run_and_compare(project, project.agent_plan(steps, verify=[CHECK]))
    assert (result.output(), changed) == ("unreadable", ["src/value.txt"])


@pytest.mark.parametrize("script", cases(BY_ABSOLUTE_PATH))
def test_without_namespaces_an_absolute_path_is_refused(without, script):
    require("landlock")
    widget = without("namespaces", fill=make_widget)
    result = run_leaving_untouched(widget, past_writes(script).plan(widget, "copy"))
    assert result.error() == "VERIFY_FAILED", result.node


def test_without_namespaces_a_chmod_by_absolute_path_gets_no_pass(without):
    """Landlock cannot stop chmod, so it reaches the user's file, and is reported."""
    require("landlock")
    widget = without("namespaces", fill=make_widget)
    result = widget.run(past_writes("chmod -x PROJECT/tests/test_value.sh").plan(widget, "copy"))
    assert (result.error(), result.node["attempts"]) == ("CONFLICT", 1), result.node
    assert "tests/test_value.sh" in result.node["error"]["message"]


def test_without_namespaces_a_process_left_running_is_still_ended(without):
    require("landlock")
    project = without("namespaces")
    steps = ["setsid sh -c 'touch up; exec sleep 45' >&- 2>&- &", "until test -e up; do sleep 0.01; done"]
    assert project.run_agent(steps).statuses == {"task": "passed"}
    assert project.processes() == []


def test_without_namespaces_a_forced_overlay_is_refused(without):
    project = without("namespaces")
    result = run_leaving_untouched(project, project.agent_plan(MEND, workspace="overlay"))
    assert result.error() == "POLICY_DENIED", result.node
    assert "overlay" in result.node["error"]["message"]


def test_without_landlock_an_overlay_still_serves(without):
    require("overlay")
    project = without("landlock")
    result, changed = run_and_compare(project, project.agent_plan([MEND, "pwd -P"], verify=[CHECK]))
    assert (result.output(), changed) == (str(project.root), ["src/value.txt"])


def test_with_neither_an_agent_is_refused_and_a_plain_command_runs(without):
    project = without("namespaces", "landlock")
    plan = project.agent_plan(f"touch {project.root}/started", repair=3)
    plan["nodes"]["plain"] = {"run": "true"}
    result = run_leaving_untouched(project, plan)
    assert (result.status, result.statuses) == (1, {"task": "failed", "plain": "passed"})
    assert result.error() == "POLICY_DENIED"
    assert not missing(result.node["error"]["message"], "overlay", "Landlock")
    assert "workspace: copy" in result.node["error"]["hint"]


def test_with_neither_a_plan_may_ask_for_a_copy_which_is_still_audited(without):
    project = without("namespaces", "landlock")
    keys = {"writes": ["src/**"], "verify": [CHECK], "workspace": "copy"}
    refused = run_leaving_untouched(project, project.agent_plan([MEND, "rm -r tests"], **keys))
    assert refused.error() == VIOLATION, refused.node
    result, changed = run_and_compare(project, project.agent_plan(MEND, **keys))
    assert (result.statuses, changed) == ({"task": "passed"}, ["src/value.txt"])


# policy.writable


def test_only_writable_paths_outside_the_project_can_be_written(project, backend, outside):
    require("landlock")
    for name in ("open", "closed"):
        (outside / name).mkdir()
    steps = [f"touch {outside}/{name}/file 2> /dev/null && echo {name}" for name in ("closed", "open")]
    plan = project.agent_plan([*steps, "true"], workspace=backend)
    assert project.run(plan).output() == ""
    plan["fleet"]["policy"] = {"writable": [str(outside / "open")]}
    assert project.run(plan).output() == "open"
    assert sorted(tree(outside)) == ["closed", "open", "open/file"]


def test_a_writable_folder_around_the_project_does_not_open_the_project(project, backend):
    lay_out(project, checkout)
    plan = project.agent_plan(f"rm -r {project.root}/tests; true", verify=[CHECK], workspace=backend)
    plan["fleet"]["policy"] = {"writable": [str(project.root.parent)]}
    assert run_leaving_untouched(project, plan).error() == "VERIFY_FAILED"


# doctor


def test_doctor_finds_an_overlay_where_one_can_be_mounted(project, tmp_path):
    for name in ("upper", "work"):
        (tmp_path / name).mkdir()
    options = f"userxattr,lowerdir={project.root},upperdir={tmp_path}/upper,workdir={tmp_path}/work"
    mount = ["unshare", "-Urm", "mount", "-t", "overlay", "overlay", "-o", options, project.root]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("no overlay can be mounted here")
    (tmp_path / "work/work").chmod(0o700)  # The kernel leaves it closed, and pytest could not remove it.
    report = doctor(project)
    assert (report["overlay"]["ok"], report["workspace"]) == (True, "overlay"), report


def test_doctor_says_why_there_is_no_overlay(without):
    require("landlock")
    report = doctor(without("namespaces"))
    assert (report["overlay"]["ok"], report["landlock"]["ok"], report["workspace"]) == (False, True, "copy")
    assert "not permitted" in report["overlay"]["detail"]


def test_doctor_says_when_there_is_neither(without):
    project = without("namespaces", "landlock")
    report = doctor(project)
    assert [report[name]["ok"] for name in ("overlay", "landlock", "git")] == [False, False, True]
    assert report["workspace"] not in ("overlay", "copy")
    console = project.fleetrun("doctor").console
    assert not missing(console, report["overlay"]["detail"], report["landlock"]["detail"], "workspace: copy")


def test_doctor_misses_git(project):
    finding = project.fleetrun("doctor", "--json", env={"PATH": str(project.root)}).report["git"]
    assert finding["ok"] is False and finding["detail"]


def test_doctor_leaves_the_project_as_it_was(project):
    before = snapshot(lay_out(project, checkout))
    assert doctor(project)["git"]["ok"] is True
    assert snapshot(project) == before
