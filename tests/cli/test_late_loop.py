"""Time limits hold however busy fleetrun is, and a large file keeps nothing else waiting."""

import os
import signal
import time

import pytest

from changes import Meeting
from support import eventually, shell


@pytest.mark.parametrize("ends_in_time, error", [(True, None), (False, "TIMEOUT")])
def test_a_limit_is_judged_by_when_the_process_ended(project, ends_in_time, error):
    meeting = Meeting(project)
    script = f"sleep 0.1; {meeting.pause}; {meeting.tell('over')}"
    project.write("plan.yaml", {"nodes": {"task": shell(script, timeout="2s")}})
    process = project.start("plan.yaml", "--json")
    assert eventually(lambda: meeting.heard("paused"))
    process.send_signal(signal.SIGSTOP)
    time.sleep(0 if ends_in_time else 2)
    (meeting.folder / "go").touch()
    has_ended = eventually(lambda: meeting.heard("over"))
    time.sleep(2 if ends_in_time else 0.1)
    process.send_signal(signal.SIGCONT)
    assert (project.finish(process).error(), has_ended) == (error, True)


@pytest.mark.parametrize("nodes", [
    {"task": {"run": "true", "inputs": "huge"}},
    {"task": {"run": "true", "inputs": [], "outputs": "huge"}},
    {"first": {"run": "false", "outputs": "huge", "allow_failure": True},
     "task": {"run": "true", "inputs": [], "needs": "first"}},
], ids=["input", "output", "ancestor"])
def test_a_halt_does_not_wait_for_a_hash(project, nodes):
    os.truncate(project.write("huge", ""), 1 << 38)
    result = project.run({"timeout": "500ms", "nodes": nodes})
    assert result.status == 1 and result.stopped_early


def test_long_hashes_do_not_hold_up_another_nodes_checks(project):
    os.truncate(project.write("huge", ""), 1 << 38)
    nodes = {f"hash{n}": {"run": "true", "inputs": "huge"} for n in range(20)}
    nodes["task"] = {"run": "true", "verify": [{"run": "false"}]}
    result = project.run({"concurrency": 21, "nodes": nodes}, "--fail-fast")
    assert result.error() == "VERIFY_FAILED" and result.stopped_early
