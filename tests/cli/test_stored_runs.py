"""Every kind of event that a release stored reads the same, and the runs that it left unfinished resume."""

import json
import subprocess
from collections import Counter

import pytest
from samples import AFTER, ENDED, KILLED, ask, contents
from support import RELEASED, Archive, journal_events
from test_formats import SAMPLE, known_part
from workspaces import git

# Whose work each kill cut short, so that it must start again.
CUT_SHORT = {"killed_in_work": ["mend"], "killed_in_review": ["mend:review"],
             "killed_with_change_waiting": ["tell"]}


def unpack(project, sample):
    packed = SAMPLE / f"{sample.__name__}.tar.zst"
    subprocess.run(["tar", "--no-same-owner", "-xf", packed], cwd=project.root, check=True)


def test_samples_hold_every_type_and_field_of_their_format(project):
    for sample in KILLED + ENDED:
        unpack(project, sample)
    runs = project.root / ".fleetrun/runs"
    events = [event for path in runs.glob("*/journal.db") for event in journal_events(path)]
    events += [event for path in runs.glob("*.tar.zst") for event in Archive(path).events]
    schema = json.loads((SAMPLE / "event.schema.json").read_text())["properties"]
    assert {event["type"] for event in events} == set(schema["type"]["enum"])
    assert {field for event in events for field in event} == set(schema)


def without_method(fields):
    """A study's `method` describes the release that reports, and not the run."""
    return {name: value for name, value in fields.items() if name != "method"}


@pytest.mark.parametrize("sample", KILLED + ENDED)
def test_stored_runs_read_as_they_did(project, sample):
    unpack(project, sample)
    for then in json.loads(subprocess.check_output(["zstd", "-dc", SAMPLE / f"{sample.__name__}.json.zst"])):
        now = ask(project, then["arguments"])
        assert now["status"] == then["status"], then["arguments"]
        if "--json" in then["arguments"]:
            expected = json.loads(then["stdout"], object_hook=without_method)
            assert known_part(json.loads(now["stdout"]), expected) == expected, then["arguments"]
        elif then["arguments"][0] == "logs":
            assert now == then
        else:
            # A later release may add lines.
            lines = iter(now["stdout"].splitlines())
            assert [line for line in then["stdout"].splitlines() if line not in lines] == [], now


def nodes_of(events, kind):
    return Counter(event["node"] for event in events if event["type"] == kind)


@pytest.mark.parametrize("sample", KILLED)
def test_killed_run_resumes_and_repeats_no_finished_work(project, sample):
    unpack(project, sample)
    result = project.fleetrun("resume", "--json", env=RELEASED)
    assert result.status == 0 and set(result.statuses.values()) == {"passed"}
    assert (result.output("tell"), result.output("ship")) == ("new", "added")
    assert contents(project) == AFTER
    status = git(project, "status", "--porcelain", "-uall").splitlines()
    assert status == [" M changed.txt", " D deleted.txt", "?? draft.txt", "?? sub/added.txt"]
    assert not project.has(".fleetrun/landing.json")

    events = result.archive.events
    everyone = Counter(["prepare", "mend", "mend:review", "tell", "ship"])
    assert nodes_of(events, "work_finished") == everyone
    assert nodes_of(events, "attempt_started") == everyone + Counter(CUT_SHORT.get(sample.__name__, []))
    assert result.nodes["mend"]["usage"]["input_tokens"] == 9 * nodes_of(events, "attempt_started")["mend"]
