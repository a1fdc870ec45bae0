"""Time-outs and signals reach all that a node started, and a node gets nothing of fleetrun's own."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import FLEETRUN, HANG, await_file, eventually, say, shell

STOPPING = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])


def logged(project, text):
    return any(text in path.read_text() for path in project.root.glob(".fleetrun/runs/*/logs/*.stdout"))


def start(project, plan, *arguments):
    """Starts a plan, and waits until a node has printed `ready`."""
    project.write("plan.yaml", plan)
    process = project.start("plan.yaml", "--json", *arguments)
    assert eventually(lambda: logged(project, "ready"))
    return process


DESCENDANTS = {
    "background": f"{HANG} &",
    "own session": f"setsid {HANG} &",
    "orphan in its own session": f"(setsid {HANG} >/dev/null 2>&1 &)",
    "bare environment": f"setsid env -i TEST_PROJECT=$TEST_PROJECT {HANG} &",
    "stopped": f"{HANG} & sleep 0.05; kill -STOP $!",
}


def test_timeout_reaches_every_descendant_before_the_run_goes_on(project):
    script = "\n".join([*DESCENDANTS.values(), HANG])
    after = shell("echo ready; " + await_file("go"), needs=["task"])
    process = start(project, {"nodes": {"task": shell(script, timeout="1s", allow_failure=True), "b": after}})
    commands = subprocess.run(
        ["cat", *(f"/proc/{pid}/cmdline" for pid in project.processes())], capture_output=True
    ).stdout
    project.write("go", "")
    result = project.finish(process)
    assert b"plan.yaml" in commands and HANG.replace(" ", "\0").encode() not in commands
    assert (result.status, result.error()) == (0, "TIMEOUT")


@pytest.mark.parametrize("line", DESCENDANTS.values(), ids=DESCENDANTS)
def test_cancel_reaches_a_descendant_of_an_agent(project, line):
    process = start(project, project.agent_plan([line, say("ready"), HANG]))
    process.terminate()
    result = project.finish(process)
    assert (result.status, result.stopped_early, project.processes()) == (143, True, [])


def test_timeout_lets_a_trap_run(project):
    result = project.run_node(**shell(f"trap 'echo tidied; exit 0' TERM; {HANG} & wait", timeout="1s"))
    assert (result.status, result.error(), result.node["output"]) == (1, "TIMEOUT", "tidied")


def test_what_ignores_sigterm_is_killed(project):
    result = project.run_node(**shell(f"trap '' TERM; setsid {HANG} & {HANG}", timeout="500ms"))
    assert (result.error(), result.node["signal"]) == ("TIMEOUT", signal.SIGKILL)
    assert (result.stopped_early, project.processes()) == (True, [])


@pytest.mark.parametrize("agent", [False, True], ids=["command", "agent"])
def test_child_that_holds_the_pipe_does_not_hang_the_node(project, agent):
    script = f"setsid {HANG} & echo done"
    result = project.run_agent([script]) if agent else project.run_node(**shell(script))
    assert (result.output(), result.stopped_early, project.processes()) == ("done", True, [])


def test_children_get_neither_our_stdin_nor_our_descriptors(project):
    project.write("plan.yaml", {"nodes": {"task": shell("cat; ls /proc/self/fd")}})
    project.write("typed", "typed by the user\n")
    command = ["bash", "-c", 'exec "$0" plan.yaml --json <typed 7<typed 200<typed', FLEETRUN]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, cwd=project.root, env=project.env, stdout=pipe, stderr=pipe)
    assert project.finish(process).output().split() == ["0", "1", "2", "3"]  # The last is ls's own.


def test_children_have_no_blocked_signals_and_die_of_a_broken_pipe(project):
    lines = project.run_node(run="grep -E 'SigBlk|SigIgn' /proc/self/status").output().splitlines()
    blocked, ignored = (int(line.split()[1], 16) for line in lines)
    assert blocked == 0
    assert not ignored & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1)


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGSEGV"])
def test_death_by_a_signal_is_a_failure(project, name):
    result = project.run_node(**shell(f"ulimit -c 0; kill -{name} $$"))
    assert (result.status, result.error(), result.node["signal"]) == (1, "EXIT_NONZERO", signal.Signals[name])
    assert name in result.node["error"]["message"]


@STOPPING
def test_signal_stops_new_work_lets_traps_run_and_writes_every_report(project, number):
    nodes = {
        "first": {"run": "echo kept"},
        "task": shell(f"trap 'touch tidied; exit 0' TERM; {HANG} & echo ready; wait", needs=["first"]),
        "later": {"run": "touch began", "needs": ["task"]},
    }
    process = start(project, {"nodes": nodes}, "--junit", "junit.xml", "--archive", "copy.tar.zst")
    process.send_signal(number)
    result = project.finish(process)
    assert (result.status, result.report["status"]) == (128 + number, "cancelled")
    assert result.statuses == {"first": "passed", "task": "cancelled", "later": "cancelled"}
    assert (project.has("tidied"), project.has("began"), project.processes()) == (True, False, [])
    assert "</testsuites>" in project.read("junit.xml") and project.has("copy.tar.zst")
    assert result.archive.events[-1]["status"] == "cancelled"


@STOPPING
def test_second_signal_forces_the_stop(project, number):
    script = f"trap 'echo tidying; sleep 2; touch tidied' TERM; {HANG} & echo ready; wait"
    process = start(project, {"nodes": {"task": shell(script)}})
    process.send_signal(number)
    assert eventually(lambda: logged(project, "tidying"))
    process.send_signal(number)
    result = project.finish(process)
    assert (result.status, result.node["signal"]) == (128 + number, signal.SIGKILL)
    assert (project.has("tidied"), project.processes()) == (False, [])
    assert result.archive.events[-1]["type"] == "run_finished"


def test_cancel_reaches_a_check(project):
    check = {"run": ["sh", "-c", f"setsid {HANG} & echo checking; {HANG}"]}
    project.write("plan.yaml", project.agent_plan([say("done")], verify=[check]))
    process = project.start("plan.yaml", "--json")
    assert eventually(lambda: list(project.root.glob(".fleetrun/runs/*/logs/*.check*")))
    os.kill(process.pid, signal.SIGTERM)
    result = project.finish(process)
    assert (result.node["status"], result.stopped_early, project.processes()) == ("cancelled", True, [])


def is_alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_sigkill_reaches_a_command_that_is_only_just_starting(project):
    """So many words take the kernel a while to load, and until then the command carries no mark."""
    project.write("plan.yaml", {"nodes": {"task": {"run": "env -i " + HANG + " 0" * 100_000}}})
    with project.start("plan.yaml") as process:
        children = []
        while len(children) < 2 and process.poll() is None:  # The first is the watchdog.
            lists = Path(f"/proc/{process.pid}/task").glob("*/children")
            children = [int(pid) for path in lists for pid in path.read_text().split()]
        process.kill()
    assert len(children) == 2 and eventually(lambda: not any(map(is_alive, children)))
