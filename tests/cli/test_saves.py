"""The user goes on saving files while agents work and changes land, and loses nothing."""

import os
import random
import shutil
import subprocess
import threading
import time

import pytest

from changes import Meeting, agent, check, files, patch_of, plan_of, task_plan
from support import FLEETRUN, PATIENCE, Project, shell
from workspaces import LAYOUTS, checkout, differences, git, tree

LINES = "".join(f"line {number}\n" for number in range(1, 21))
EDIT_FIRST_LINE = "sed -i 's/^line 1$/mended/' src/file"
MENDED = LINES.replace("line 1\n", "mended\n")


@pytest.fixture
def meeting(project):
    return Meeting(project)


@pytest.fixture(params=["clean", "dirty", "untracked", "assumed unchanged", "plain folder"])
def standing(request, project):
    """Gives the project a src/file, which git knows in each of these ways."""
    if request.param not in ("untracked", "plain folder"):
        project.write("src/file", "first draft\n" if request.param == "dirty" else LINES)
    project.write("src/other", "other\n")
    if request.param != "plain folder":
        checkout(project)
    if request.param == "assumed unchanged":
        git(project, "update-index", "--assume-unchanged", "src/file")
    project.write("src/file", LINES)
    return request.param


def swap_folder(project, content):
    """Moves in a folder that was made before the run, so that none of its files is new."""
    project.write("../spare/file", content)
    project.write("../spare/other", "other\n")

    def swap():
        (project.root / "src").rename(project.root.with_name("old"))
        project.root.with_name("spare").rename(project.root / "src")

    return swap


@pytest.mark.parametrize("how", ["touch", "same text", "same folder"])
def test_a_file_whose_content_is_as_it_was_is_no_conflict(project, backend, meeting, standing, how):
    if standing == "assumed unchanged":
        project.write("src/file", LINES)
        git(project, "update-index", "--no-assume-unchanged", "src/file")
    acts = {
        "touch": (project.root / "src/file").touch,
        "same text": lambda: os.replace(project.write("src/file.new", LINES), project.root / "src/file"),
        "same folder": swap_folder(project, LINES),
    }
    with meeting.paused(task_plan(project, backend, [EDIT_FIRST_LINE, meeting.pause])):
        acts[how]()
    assert meeting.result.status == 0, meeting.result.node
    assert project.read("src/file") == MENDED


def test_a_folder_that_is_swapped_for_another_is_merged(project, backend, meeting, standing):
    swap = swap_folder(project, LINES + "mine\n")
    with meeting.paused(task_plan(project, backend, [EDIT_FIRST_LINE, meeting.pause])):
        swap()
    assert (meeting.result.error(), project.read("src/file")) == (None, MENDED + "mine\n")


def test_the_patch_of_a_merged_change_holds_only_the_agents_edit(project, backend, meeting, standing):
    with meeting.paused(task_plan(project, backend, [EDIT_FIRST_LINE, meeting.pause])):
        project.write("src/file", LINES.replace("line 20", "mine"))
    assert (meeting.result.error(), project.read("src/file")) == (None, MENDED.replace("line 20", "mine"))
    changed = [line for line in patch_of(meeting.result).splitlines() if line[:2] in ("-l", "+m", "-m", "+l")]
    assert changed == ["-line 1", "+mended"] or standing == "assumed unchanged"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_different_files_in_one_new_folder_do_not_conflict(project, backend, meeting, layout):
    project.write("kept", "kept\n")
    LAYOUTS[layout](project)
    made = f"{meeting.wait_for('agent')}; mkdir -p a/b; echo c > a/b/command; {meeting.tell('command')}"
    steps = ["mkdir -p a/b; echo a > a/b/agent", meeting.tell("agent"), meeting.wait_for("command")]
    result = project.run(plan_of(project, backend, {"task": agent(steps), "other": shell(made)}))
    assert (result.status, files(result)) == (0, {"a/b/agent": "added"})
    assert (project.read("a/b/agent"), project.read("a/b/command")) == ("a\n", "c\n")


def test_a_file_that_is_held_open_for_writing_is_not_replaced(project, backend):
    project.write("log", "old\n")
    with open(project.root / "log", "a") as log:
        result = project.run(task_plan(project, backend, "echo new > log; echo new > other"))
        log.write("mine\n")
    assert (result.error(), project.read("log"), project.has("other")) == ("CONFLICT", "old\nmine\n", False)


def test_a_damaged_note_of_a_landing_stops_the_run(project):
    project.write(".fleetrun/landing.json", '{"files": [')
    result = project.run({"nodes": {"task": {"run": "touch ran"}}}, report=False)
    assert (result.status, project.has("ran")) == (3, False) and "landing.json is damaged" in result.stderr


# Saves at random moments of a landing.

FILES = 40
ROUNDS = int(os.environ.get("SAVE_ROUNDS", 24))
SEEDS = 4


def append(path, line):
    with open(path, "a") as file:
        file.write(line)


def append_slowly(path, line):
    with open(path, "a") as file:
        time.sleep(0.003)
        file.write(line)


def rewrite(path, line):
    path.write_text("old\n" + line)


def rename_over(path, line):
    draft = path.with_name("draft")
    draft.write_text("old\n" + line)
    draft.replace(path)


def save_during_a_landing(folder, backend, chance):
    """Returns whether the save came while the landing was under way."""
    project = Project(folder)
    for number in range(FILES):
        project.write(f"d/{number}.edit", "old\n")
        project.write(f"d/{number}.drop", "old\n")
    script = (
        'for file in d/*.edit; do echo agent >> $file; echo agent > "${file%.edit}.add"; done; rm d/*.drop'
    )
    project.write("plan.yaml", task_plan(project, backend, script, "true"))
    before = tree(project.root)
    name = f"d/{chance.randrange(FILES)}.{chance.choice(['edit', 'edit', 'drop', 'add'])}"
    save, pause = chance.choice([append, append_slowly, rewrite, rename_over]), chance.uniform(0, 0.002)
    # The exchanges follow the last spare file, and the first of them takes a file away.
    cue = chance.choice(
        [".fleetrun/landing.json", f"d/.fleetrun-spare-{3 * FILES - 1}", "d/0.add", "d/5.add"]
    )
    process, note, landing = project.start("plan.yaml", "--json"), project.root / ".fleetrun/landing.json", []

    def user():
        deadline = time.monotonic() + PATIENCE
        while not project.has(cue) and process.poll() is None and time.monotonic() < deadline:
            pass
        time.sleep(pause)
        save(project.root / name, "mine\n")
        landing.append(note.exists())

    thread = threading.Thread(target=user)
    thread.start()
    thread.join()
    result = project.finish(process)
    after = tree(project.root)
    saved = [path for path, (_, content) in after.items() if content and b"mine\n" in content]
    assert saved == [name] or (len(saved) == 1 and saved[0].startswith(name + ".fleetrun-saved")), result
    if result.status == 0:
        assert all(b"agent" in after[path][1] for path in after if path.endswith(".edit") and path != name)
        assert not [path for path in after if ".fleetrun-" in path]
    else:
        assert result.error() == "CONFLICT" and name in result.node["error"]["message"]
        assert differences(before, after) == saved
    return landing[0]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_save_during_a_landing_is_lost(tmp_path, backend, seed):
    chance, during = random.Random(f"{backend} {seed}"), 0
    for number in range(10 * ROUNDS):
        folder = tmp_path / str(number)
        folder.mkdir()
        during += save_during_a_landing(folder, backend, chance)
        shutil.rmtree(folder)
        if during * 2 * SEEDS >= ROUNDS:
            return
    pytest.fail(f"only {during} saves came during a landing")


def test_a_check_of_a_large_file_survives_its_being_rewritten(project):
    rewriting = "until test -e done; do head -c 30000000 /dev/zero | tr '\\0' x > log; done"
    nodes = {"writer": shell(f'timeout {PATIENCE} sh -c "{rewriting}"'), "end": {"run": "touch done"}}
    project.write("log", b"x" * 30_000_000)
    for number in range(12):
        nodes[f"reader{number}"] = {"run": "true", "verify": [{"file": "log", "not_matches": "x\\d"}]}
    nodes["end"]["needs"] = [name for name in nodes if name.startswith("reader")]
    assert project.run({"concurrency": 3, "nodes": nodes}).status == 0


def test_few_open_files_give_an_error_and_no_heap_of_folders(project):
    project.write("plan.yaml", task_plan(project, "auto", "touch made", verify=[check("true")]))
    state = project.root.with_name("home") / ".local/state/fleetrun"
    for limit in [*range(8, 30, 2), 256]:
        done = subprocess.run(
            ["sh", "-c", f'ulimit -n {limit}; exec "$0" plan.yaml', FLEETRUN],
            cwd=project.root,
            env=project.env,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert (
            project.has("made") if done.returncode == 0 else "open files" in done.stdout + done.stderr
        ), (limit, done.stderr)
        assert len(list(state.glob("*/*"))) < 20
    assert not list(state.glob("*/*/*")), "a run with enough files clears away what the others had to leave"
