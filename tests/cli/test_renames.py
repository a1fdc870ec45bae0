"""A job can rename the project's folders, whoever runs fleetrun."""

import os
import shlex
import subprocess

import pytest

from changes import check, files, task_plan
from workspaces import checkout, run_leaving_untouched

SOURCES = ("a.txt", "deep/b.txt", "deep/er/c.sh", "link")
MOVED = {
    **{f"src/{name}": "deleted" for name in SOURCES},
    **{f"lib/{name}": "added" for name in SOURCES},
}
LISTING = "find . -printf '%p %M %T@ %l\\n' | sort"

# Each calls the kernel itself, where `mv` would fall back on copying.
CALLS = {
    "rename": "os.rename('src', 'lib')",
    "whole paths": "os.rename(os.path.abspath('src') + '/', os.path.abspath('lib'))",
    "from an open folder": "top = os.open('.', 0); os.chdir('/'); "
    "os.rename('src', 'lib', src_dir_fd=top, dst_dir_fd=top)",
    "through a link": "os.symlink('.', 'here'); os.rename('here/src', 'lib'); os.unlink('here')",
    "from a thread": "import threading; threading.Thread(target=os.rename, args=('src', 'lib')).start()",
    "onto an empty folder": "os.mkdir('lib'); os.rename('src', 'lib')",
}


def python(code):
    return f"/usr/bin/python3 -c {shlex.quote('import os; ' + code)}"


@pytest.fixture
def project(anyones_project):
    project = anyones_project
    project.write("src/a.txt", "one\n")
    project.write("src/deep/b.txt", "two\n")
    project.write("src/deep/er/c.sh", "echo three\n", executable=True)
    (project.root / "src/link").symlink_to("deep/b.txt")
    project.write("other/d.txt", "four\n")
    checkout(project)
    return project


def run_task(project, backend, script, **keys):
    result = project.run(task_plan(project, backend, script, **keys))
    assert result.status == 0, result.node.get("error")
    return result


def test_git_moves_a_folder(project, backend):
    result = run_task(project, backend, "git mv src lib", verify=[check("lib/deep/er/c.sh; test ! -e src")])
    assert files(result) == MOVED
    assert (project.read("lib/link"), project.has("src")) == ("two\n", False)


def test_uncommitted_work_moves_with_its_folder(project, backend):
    project.write("src/a.txt", "one\nedited\n")
    project.write("src/deep/draft.txt", "untracked\n")
    result = run_task(project, backend, "git mv src lib")
    assert files(result) == {**MOVED, "src/deep/draft.txt": "deleted", "lib/deep/draft.txt": "added"}
    assert (project.read("lib/a.txt"), project.read("lib/deep/draft.txt")) == ("one\nedited\n", "untracked\n")


def test_a_check_can_move_a_folder(project, backend):
    result = run_task(project, backend, "echo more >> src/a.txt", verify=[check("git mv src lib")])
    assert files(result) == {"src/a.txt": "modified"}


@pytest.mark.parametrize("code", CALLS.values(), ids=CALLS)
def test_each_way_to_name_a_folder_works(project, backend, code):
    assert files(run_task(project, backend, python(code))) == MOVED


def test_two_folders_can_change_places(project, backend):
    swap = "import ctypes; assert ctypes.CDLL(None).renameat2(-100, b'src', -100, b'other', 2) == 0"
    run_task(project, backend, python(swap))
    assert (project.read("other/deep/b.txt"), os.listdir(project.root / "src")) == ("two\n", ["d.txt"])


def test_modes_times_and_links_are_kept(project, backend):
    (project.root / "src/empty").mkdir(0o710)
    (project.root / "src/deep").chmod(0o750)
    script = [
        "echo new > src/new; ln src/new src/deep/twin; chmod 555 src/deep/er",
        f"before=$(cd src; {LISTING})",
        python(CALLS["rename"]),
        f'test "$before" = "$(cd lib; {LISTING})"',
        "test lib/new -ef lib/deep/twin",
    ]
    run_task(project, backend, script)


def test_a_rename_that_is_refused_changes_nothing(project, backend):
    project.write("src/a.txt", "one\nedited\n")
    script = [
        f"before=$(cd src; {LISTING})",
        python("os.rename('src', 'other')") + " 2>&1 | grep 'not empty'",
        f'test "$before" = "$(cd src; {LISTING})"',
    ]
    result = run_leaving_untouched(project, task_plan(project, backend, script))
    assert (result.status, files(result)) == (0, {})


def test_bad_arguments_get_the_kernels_answer(project, backend):
    code = """import ctypes, errno
call = ctypes.CDLL(None, use_errno=True).renameat
for folder, path in (-100, None), (-100, b''), (-100, b'x' * 5000), (99, b'src'), (-100, b'src/..'):
    print(call(folder, path, -100, b'lib') and errno.errorcode[ctypes.get_errno()])"""
    answers = run_task(project, backend, python(code)).output().split()
    assert answers == ["EFAULT", "ENOENT", "ENAMETOOLONG", "EBADF", "EBUSY"]


def test_a_static_program_can_rename_a_folder(project, backend):
    source = b'#include <stdio.h>\nint main(void) { return rename("src", "lib"); }'
    subprocess.run(["cc", "-static", "-xc", "-o", project.root / "move", "-"], input=source, check=True)
    assert files(run_task(project, backend, "./move")) == MOVED


@pytest.mark.parametrize("backend", ["overlay"], indirect=True)
class TestInNamespacesOfTheJobsOwn:
    NESTED = "unshare --map-root-user --mount --pid --fork sh -ec "

    def test_a_folder_is_found_by_the_jobs_own_mounts(self, project, backend):
        script = "mount --rbind . /mnt; " + python("os.rename('/mnt/src', '/mnt/lib')")
        assert files(run_task(project, backend, self.NESTED + shlex.quote(script))) == MOVED

    def test_nothing_is_lost_when_a_part_cannot_be_copied_up(self, project, backend):
        if not project.user and os.geteuid() == 0:
            pytest.skip("root renames a folder without copying it")
        script = "mount -t tmpfs none src/deep/er; " + python(CALLS["rename"]) + " 2>&1 | grep cross-device"
        steps = [
            f"before=$(cd src; {LISTING})",
            self.NESTED + shlex.quote(script),
            f'test "$before" = "$(cd src; {LISTING})"',
        ]
        assert files(run_task(project, backend, steps)) == {}
