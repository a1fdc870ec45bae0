"""Children that fleetrun inherits across an exec are not its to end. What its commands leave still is."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import FLEETRUN, HANG, HANG_SECONDS, await_file, eventually, shell

THEIRS = f"sleep {HANG_SECONDS + 1}"
BARE = "setsid env -i TEST_PROJECT=$TEST_PROJECT"
# A child, a grandchild, and a daemon that is orphaned during the run and looks just like a leftover.
INHERITED = f"""
{THEIRS} >/dev/null 2>&1 &
({THEIRS} & wait) >/dev/null 2>&1 &
({await_file("started")}; ({BARE} {THEIRS} &); touch orphaned) >/dev/null 2>&1 &
"""


def running(project, command):
    def command_of(pid):
        try:
            return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").strip()
        except OSError:
            return None

    return [pid for pid in project.processes() if command_of(pid) == command]


@pytest.fixture
def start(project):
    """Has bash run `before` and then become fleetrun."""

    def start(node, before=INHERITED, arguments="plan.yaml --json"):
        project.write("plan.yaml", {"nodes": {"task": node}})
        return subprocess.Popen(
            ["bash", "-c", f'{before}\nexec "$0" {arguments}', FLEETRUN],
            cwd=project.root,
            env=project.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    yield start
    for pid in running(project, THEIRS):
        os.kill(pid, signal.SIGKILL)


def leaving(leftover, then, **keys):
    script = f"({leftover} >/dev/null 2>&1 &); touch started; {await_file('orphaned')}; touch ready; {then}"
    return shell(script, **keys)


def only_theirs_live(project):
    return eventually(lambda: (len(running(project, THEIRS)), running(project, HANG)) == (3, []))


def test_a_report_reaches_a_process_substitution(project, start):
    reader = f"> >({await_file('go')}; cat >part; mv part report.json) 2>/dev/null"
    with start({"run": "true"}, "exec 2>/dev/null", f"plan.yaml --json {reader}") as process:
        assert process.wait() == 0
        project.write("go", "")
    assert eventually(lambda: project.has("report.json"))
    assert json.loads(project.read("report.json"))["status"] == "passed"


@pytest.mark.parametrize(
    "then, keys, status", [("true", {}, 0), ("false", {}, 1), (HANG, {"timeout": "2s"}, 1)]
)
def test_they_outlive_the_run_and_leftovers_do_not(project, start, then, keys, status):
    result = project.finish(start(leaving(f"{BARE} {HANG}", then, **keys)))
    assert (result.status, running(project, HANG)) == (status, []) and only_theirs_live(project)


@pytest.mark.parametrize("how", ["signal", "cancel"])
def test_they_outlive_a_cancelled_run(project, start, how):
    process = start(leaving(f"{BARE} {HANG}", HANG))
    assert eventually(lambda: project.has("ready"))
    if how == "signal":
        process.terminate()
    else:
        assert project.fleetrun("cancel").status == 0
    result = project.finish(process)
    assert (result.status, result.report["status"]) == (143, "cancelled") and only_theirs_live(project)


@pytest.mark.parametrize("leftover", [f"setsid {HANG}", f"env -i TEST_PROJECT=$TEST_PROJECT {HANG}"])
def test_they_outlive_a_killed_run_and_its_resume(project, start, leftover):
    with start(leaving(leftover, HANG)) as process:
        assert eventually(lambda: project.has("ready"))
        process.kill()
    assert only_theirs_live(project)
    result = project.finish(start({"run": "true"}, f"{THEIRS} >/dev/null 2>&1 &", "resume --json"))
    assert result.status == 0 and eventually(lambda: len(running(project, THEIRS)) == 4)


@pytest.mark.parametrize("twice", [False, True])
def test_a_signal_to_the_group_counts_once(project, start, twice):
    trap = f"touch trapped; {await_file('go')}; sleep 0.2; touch tidied; exit"
    node = shell(f'trap "{trap}" TERM; touch ready; {HANG} & wait')
    process = start(node, f"{THEIRS} >/dev/null 2>&1 &")
    assert eventually(lambda: project.has("ready"))
    # The relay is held, so that its copy of the signal cannot merge with the direct one.
    process.send_signal(signal.SIGSTOP)
    os.killpg(process.pid, signal.SIGINT)
    assert eventually(lambda: project.has("trapped"))
    process.send_signal(signal.SIGCONT)
    if twice:
        os.killpg(process.pid, signal.SIGINT)
    else:
        project.write("go", "")
    result = project.finish(process)
    assert (result.status, project.has("tidied")) == (130, not twice)
