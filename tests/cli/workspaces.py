"""Tools for the tests of private workspaces: kinds of project, of user and of machine.

    def test_it(project, backend):
        project.write("src/a.txt", "old")
        checkout(project)
        plan = project.agent_plan("echo new > b.txt", writes=["src/**"], workspace=backend)
        result = run_leaving_untouched(project, plan)

The fixtures `backend`, `anyones_project` and `outside` are in conftest.py.
"""

import json
import os
import pwd
import shutil
import stat
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from support import FLEETRUN, Project

IDENTITY = "[user]\nname = Tester\nemail = tester@example.invalid\n"


# Who runs fleetrun, and on what.


class LaunchedProject(Project):
    """A project whose fleetrun starts through `launcher`, a command prefix, and as `user` if there is one."""

    def __init__(self, folder, user=None):
        super().__init__(folder)
        self.user = user
        self.launcher = []
        # The build may lie where another user can't reach it.
        self.binary = shutil.copy(FLEETRUN, folder / "fleetrun") if user else FLEETRUN

    def start(self, *arguments, env=None, cwd=".", stdin=subprocess.DEVNULL):
        identity = {}
        if self.user:
            owner = f"{self.user.pw_uid}:{self.user.pw_gid}"
            subprocess.run(["chown", "-hR", "--from=0", owner, self.root.parent], check=True)
            identity = {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
        return subprocess.Popen(
            [*self.launcher, self.binary, *arguments],
            cwd=self.root / cwd,
            env={**self.env, **(env or {})},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **identity,
        )


@contextmanager
def project_of(who):
    """An empty project of "root" or of an "ordinary" user, who is `nobody` if the tests run as root."""
    is_root = os.geteuid() == 0
    if who == "root" and not is_root:
        pytest.skip("the tests do not run as root")
    user = pwd.getpwnam("nobody") if is_root and who == "ordinary" else None
    # Not under pytest's own folder, which only the tester may enter.
    with tempfile.TemporaryDirectory(prefix="workspace-test-") as folder:
        yield LaunchedProject(Path(folder), user)


def doctor(project):
    return project.fleetrun("doctor", "--json").report


@cache
def machine(who=None):
    """What `doctor` says of this machine, to the tester or to `who`."""
    with project_of(who) as project:
        return doctor(project)


def require(*protections, who=None):
    """Skips the test unless this machine gives these: "overlay", "landlock"."""
    for name in protections:
        finding = machine(who)[name]
        if not finding["ok"]:
            pytest.skip(f"no {name} here: {finding['detail']}")


def require_backend(backend, who=None):
    require({"overlay": "overlay", "copy": "landlock"}[backend], who=who)


# Layouts. Each takes a project whose files are written, and commits them if it has git.


def git(project, *arguments, cwd="."):
    """Runs git in the project, whoever owns it, and returns what it prints."""
    options = ["-c", "safe.directory=*", "-c", "protocol.file.allow=always", "--no-optional-locks"]
    done = subprocess.run(
        ["git", *options, *arguments], cwd=project.root / cwd, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def plain_folder(project):
    assert not project.has(".git")


def checkout(project, cwd="."):
    """A repository with one commit, on `main`. Stand-ins can commit too, for HOME names an author."""
    (Path(project.env["HOME"]) / ".gitconfig").write_text(IDENTITY)
    git(project, "init", "-q", "--template=", "-b", "main", cwd=cwd)
    git(project, "add", "-A", cwd=cwd)
    git(project, "commit", "-q", "--allow-empty", "-m", "Start", cwd=cwd)


def linked_worktree(project):
    """A worktree on the branch `work`, of a repository in ../primary. Ignored files stay in the project."""
    checkout(project)
    primary = project.root.with_name("primary")
    primary.mkdir()
    (project.root / ".git").rename(primary / ".git")
    git(project, "checkout", "-q", "--", ".", cwd=primary)
    linked = project.root.parent / "linked" / project.root.name
    git(project, "worktree", "add", "-q", "--no-checkout", "-b", "work", linked, cwd=primary)
    (linked / ".git").rename(project.root / ".git")
    shutil.rmtree(linked.parent)
    git(project, "worktree", "repair", project.root, cwd=primary)
    git(project, "reset", "-q")


def with_submodule(project):
    """A checkout with a submodule at vendor/lib, which holds lib.txt and ignores *.tmp."""
    upstream = project.root.with_name("upstream")
    upstream.mkdir()
    (upstream / "lib.txt").write_text("library\n")
    (upstream / ".gitignore").write_text("*.tmp\n")
    checkout(project, cwd=upstream)
    checkout(project)
    git(project, "submodule", "add", "-q", upstream, "vendor/lib")
    git(project, "commit", "-q", "-m", "Add the library")


LAYOUTS = {make.__name__: make for make in (checkout, linked_worktree, with_submodule, plain_folder)}


def leave_work_in_progress(project):
    """What a user has lying about in a repository: a branch, a stash, and staged, edited and new files."""
    project.write("notes.txt", "committed\n")
    git(project, "add", "notes.txt")
    git(project, "commit", "-q", "-m", "Take notes")
    git(project, "branch", "idea")
    project.write("notes.txt", "stashed\n")
    git(project, "stash", "-q")
    project.write("notes.txt", "staged\n")
    git(project, "add", "notes.txt")
    project.write("notes.txt", "edited\n")
    project.write("draft.txt", "untracked\n")


# What must not change.


def tree(root):
    """The mode and content of all under a folder, ignored files too, but for git's and fleetrun's data."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", ".fleetrun")]
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
            found[str(path.relative_to(root))] = (stat.filemode(mode), content)
    return found


def git_state(project):
    """The index, stash, branches, tags and settings of the project's repository and of its submodule."""
    questions = {
        "index": ["ls-files", "--stage", "-v"],
        "stash": ["stash", "list", "--format=%H"],
        "refs": ["for-each-ref"],
        "head": ["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"],
        "config": ["config", "--local", "--list"],
    }
    return {
        f"git {name} in {folder}": git(project, *arguments, cwd=folder)
        for folder in (".", "vendor/lib")
        if project.has(f"{folder}/.git")
        for name, arguments in questions.items()
    }


def snapshot(project):
    """The user's tree, index, stash and branches."""
    return {**tree(project.root), **git_state(project)}


def differences(before, after):
    """The names that two snapshots disagree on."""
    return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))


def run_and_compare(project, plan, *arguments, **options):
    """Runs a plan. Returns the result, and the names of all that the run changed for the user."""
    project.write("plan.yaml", plan)
    before = snapshot(project)
    result = project.fleetrun("plan.yaml", *arguments, "--json", **options)
    return result, differences(before, snapshot(project))


def run_leaving_untouched(project, plan, *arguments, **options):
    """Runs a plan that must change nothing of the user's."""
    result, changed = run_and_compare(project, plan, *arguments, **options)
    assert changed == [], json.dumps(result.nodes, indent=1)
    return result
