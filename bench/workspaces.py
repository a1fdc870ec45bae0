"""What a node's private workspace costs, and whether that follows the size of the tree or of the change."""

import os
import random
import re
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.harness import (
    CLEAN,
    BenchError,
    Options,
    Result,
    format_seconds,
    print_table,
    take_turns,
    time_command,
)
from bench.tools import find_built

CHANGES_BY_TREE = {50_000: (1, 1_000), 5_000: (1, 1_000)}  # In files.
FILES_PER_FOLDER = 50
FOLDERS_PER_PACKAGE = 25
FILE_BYTES = (200, 4_000)
SEED = 1
MARK = "edited"

GIT = [*CLEAN, "git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]

PLAN = """\
land: patch
nodes:
  edit:
    workspace: {back_end}
    writes: [src/**]
    shell: true
    run: while read -r path; do echo {mark} >> "$path"; done < change-{changed}.txt
    verify:
      - run: [grep, -qx, {mark}, {witness}]
"""


@dataclass(frozen=True)
class Setting:
    name: str
    back_end: str
    reuse: bool  # Whether a run finds the state that the last one left.


SETTINGS = (
    Setting("overlay", "overlay", reuse=True),
    Setting("reused copy", "copy", reuse=True),
    Setting("first copy", "copy", reuse=False),
)


def source_path(number: int) -> str:
    folder = number // FILES_PER_FOLDER
    return f"src/p{folder // FOLDERS_PER_PACKAGE}/d{folder}/f{number}.txt"


def make_project(project: Path, size: int, changes: Sequence[int]) -> None:
    """A packed repository of `size` distinct text files, with a plan for each back end and change."""
    generator = random.Random(SEED)
    for number in range(size):
        path = project / source_path(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(generator.randbytes(generator.randint(*FILE_BYTES) // 2).hex("\n", 32) + "\n")
    for changed in changes:
        paths = [source_path(number) for number in generator.sample(range(size), changed)]
        (project / f"change-{changed}.txt").write_text("\n".join(paths) + "\n")
        for back_end in {setting.back_end for setting in SETTINGS}:
            plan = PLAN.format(back_end=back_end, changed=changed, mark=MARK, witness=paths[-1])
            (project / f"{back_end}-{changed}.yaml").write_text(plan)
    for arguments in ("init -q", "add .", "commit -q -m tree", "repack -q -a -d"):
        time_command([*GIT, *arguments.split()], project)


def new_folder(project: Path) -> Path:
    """Stays until the end, since ext4 is slow to make files just after many were deleted."""
    return Path(tempfile.mkdtemp(dir=project.parent))


def time_alone(argv: Sequence[str], project: Path) -> float:
    os.sync()  # Or this command would wait for the last one's writes.
    return time_command(argv, project)


def time_worktree(project: Path) -> float:
    return time_alone([*GIT, "worktree", "add", "-q", "--detach", str(new_folder(project))], project)


def time_fleetrun(fleetrun: str, project: Path, setting: Setting, changed: int) -> float:
    """Each kind of run has its own state, so that none tidies up after another."""
    state = project.parent / f"{setting.back_end}-{changed}" if setting.reuse else new_folder(project)
    patch = project.parent / "change.patch"
    patch.unlink(missing_ok=True)
    command = [fleetrun, f"{setting.back_end}-{changed}.yaml", "--patch", str(patch)]
    seconds = time_alone([*CLEAN, f"HOME={project.parent}", f"XDG_STATE_HOME={state}", *command], project)
    edits = len(re.findall(rf"^\+{MARK}$", patch.read_text(), re.MULTILINE))
    if edits != changed:
        raise BenchError(f"the patch of `{setting.name}` holds {edits} edits of {changed}")
    return seconds


def measure(fleetrun: str, project: Path, changes: Sequence[int], rounds: int) -> list[Result]:
    timers: dict[str, Callable[[], float]] = {"git worktree add": partial(time_worktree, project)}
    for changed in changes:
        for setting in SETTINGS:
            timer = partial(time_fleetrun, fleetrun, project, setting, changed)
            if setting.reuse:
                try:
                    timer()
                except BenchError as error:
                    if setting.back_end != "overlay":
                        raise
                    print(f"The overlay failed, and is left out; see `fleetrun doctor`. {error}")
                    continue
            timers[f"{setting.name}, {changed:,} changed"] = timer
    seconds = take_turns(list(timers.values()), rounds)
    time_command([*GIT, "diff", "--exit-code", "--stat"], project)  # Nothing may have landed.
    return [Result(name, times, peak_rss_kib=None) for name, times in zip(timers, seconds)]


def run(options: Options) -> None:
    print("Whole runs of one node that appends a line to some files and has one check. Nothing lands.")
    fleetrun = find_built(options.build / "fleetrun")
    with tempfile.TemporaryDirectory(prefix="fleetrun-bench.") as folder:
        for size, changes in CHANGES_BY_TREE.items():
            project = Path(folder, str(size), "project")
            make_project(project, size, changes)
            results = measure(fleetrun, project, changes, options.rounds)
            rows = [
                [
                    result.name,
                    format_seconds(statistics.median(result.seconds)),
                    f"{format_seconds(min(result.seconds))} to {format_seconds(max(result.seconds))}",
                    f"{result.ratio_to(results[0]):.3f}",
                ]
                for result in results
            ]
            print(f"\n### A tree of {size:,} files\n")
            print_table(["Work", "Median", "Range", f"Ratio to {results[0].name}"], rows)
