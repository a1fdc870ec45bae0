"""Time limits hold however busy fleetrun is."""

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
