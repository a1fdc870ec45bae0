"""Where a job's TMPDIR is made."""

import os

from changes import files, task_plan


def test_another_temporary_folder_is_used_if_our_name_in_the_first_is_taken(project, backend):
    shared = project.root.with_name("shared")
    decoy = shared / "decoy"
    decoy.mkdir(parents=True)
    (shared / f"fleetrun-tmp{os.geteuid()}").symlink_to(decoy)
    plan = task_plan(project, backend, "touch $TMPDIR/note; echo $TMPDIR > where.txt")
    result = project.run(plan, env={"TMPDIR": str(shared)})
    assert (result.status, files(result)) == (0, {"where.txt": "added"}), result.stderr
    assert not project.read("where.txt").startswith(str(shared))
