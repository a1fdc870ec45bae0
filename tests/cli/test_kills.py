"""fleetrun is killed at seeded random points. A resume loses no finished work and repeats none."""

import random
import shutil
import subprocess
import sys
import time

import pytest

from support import FRESH, Project, answer, call, eventually, journal_events, run_logs, say, shell, usage

SEEDS, KILLS_EACH = 20, 10
STAMP = f"{FRESH} >&2"  # tells one run of an attempt from another


def write_plan(project):
    def writes(text):
        return [STAMP, call("edit"), f"echo {text} > state", usage(10, cost=0.25), answer(text)]

    agents = {
        "mender": project.stand_in(writes("bad"), writes("good")),
        "talker": project.stand_in([STAMP, "sleep 0.02", say("reviewed")]),
    }
    check = {"name": "good", "run": ["sh", "-c", "sleep 0.02; cat state; grep -qx good state"]}
    nodes = {
        "start": shell(f"{STAMP}; echo begun"),
        "mend": {"agent": "mender", "prompt": "Mend.", "needs": ["start"], "verify": [check], "repair": 3},
        "aside": shell(f"{STAMP}; sleep 0.03; echo aside", needs=["start"]),
        "review": {"agent": "talker", "prompt": "Review ${{ needs.mend.output }}.", "needs": ["mend"]},
        "end": shell(f"{STAMP}; cat state", needs=["review", "aside"]),
    }
    project.write("plan.yaml", {"fleet": {"agents": agents}, "concurrency": 2, "nodes": nodes})


def new_project(folder):
    folder.mkdir()
    project = Project(folder)
    write_plan(project)
    return project


def outcome(project, result):
    keys = ("status", "output", "attempts", "checks", "repair", "error")
    nodes = {name: {key: node.get(key) for key in keys} for name, node in result.nodes.items()}
    return result.status, nodes, project.read("state")


def recorded(project):
    """The journal's events, read from a copy so that recovering it is left to fleetrun."""
    copy = project.root.parent / "copy"
    copy.mkdir()
    for resolved in project.root.glob(".fleetrun/runs/*/resolved.json"):
        for path in resolved.parent.glob("journal.db*"):
            shutil.copy(path, copy)
        return journal_events(copy / "journal.db")
    return []


def worked(events):
    """The attempts whose command or agent had ended."""
    return [(event["node"], event["attempt"]) for event in events if event["type"] == "work_finished"]


def kill_and_resume(project, delay, expected):
    """Returns whether the kill came in the middle of the run."""
    with project.start("plan.yaml", "--json") as process:
        time.sleep(delay)
        process.kill()
    before = recorded(project)
    logs = [log for node, number in worked(before) for log in run_logs(project, f"{node}.{number}.stderr")]
    stamps = [log.read_text() for log in logs]

    result = project.fleetrun("resume", "--json")
    if not before:
        assert result.status == 2 and "no runs" in result.stderr
        result = project.fleetrun("plan.yaml", "--json")
    assert outcome(project, result) == outcome(*expected)
    after = result.archive.events
    assert after[:len(before)] == before
    # Had a recorded attempt run again, its node would have done more work than it does undisturbed.
    assert sorted(node for node, _ in worked(after)) == sorted(
        node for node, _ in worked(expected[1].archive.events)
    )
    assert len(logs) == len(worked(before)) and [log.read_text() for log in logs] == stamps
    spent = result.nodes["mend"]["usage"]  # an attempt cut short was paid for too, at a price perhaps unknown
    assert 0.5 <= (spent["cost"] or spent["known_cost"]) <= 0.75
    assert eventually(lambda: not project.processes())
    return bool(before) and before[-1]["type"] != "run_finished"


@pytest.mark.parametrize("seed", range(SEEDS))
def test_resume_after_a_kill_equals_an_undisturbed_run(tmp_path, seed):
    calm = new_project(tmp_path / "calm")
    started = time.monotonic()
    result = calm.fleetrun("plan.yaml", "--json")
    span = time.monotonic() - started
    assert (result.status, result.nodes["mend"]["attempts"]) == (0, 2)

    chance, mid_run = random.Random(seed), 0
    for kill in range(10 * KILLS_EACH):
        project = new_project(tmp_path / f"kill-{kill}")
        delay = span * (kill % KILLS_EACH + chance.random()) / KILLS_EACH
        print(f"kill {kill}, after {delay:.4f} of {span:.4f} s")
        landed = kill_and_resume(project, delay, (calm, result))
        mid_run += landed
        if mid_run == KILLS_EACH:
            break
        if not landed and delay > span / 2:
            span *= 0.9  # the machine has become faster since the undisturbed run
    assert mid_run == KILLS_EACH


LEAVE_A_HELPER = """
import ctypes, fcntl, os, signal, sys
fcntl.lockf(os.open(sys.argv[1], os.O_RDWR), fcntl.LOCK_EX)
libc, stack, CLONE_FILES = ctypes.CDLL(None), ctypes.create_string_buffer(1 << 16), 0x400
assert libc.clone(libc.usleep, ctypes.byref(stack, 1 << 15), CLONE_FILES | signal.SIGCHLD, 500_000) > 0
os._exit(0)
"""


def test_resume_waits_for_a_helper_that_has_outlived_its_runner(project):
    project.run({"nodes": {"task": {"run": "test -e ready"}}})
    project.write("ready", "")
    (lock,) = project.root.glob(".fleetrun/runs/*/lock")
    subprocess.run([sys.executable, "-c", LEAVE_A_HELPER, lock], check=True)
    assert project.fleetrun("resume").status == 0
