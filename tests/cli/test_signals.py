"""The rules find planted modes, abstain on sound work, and cite a few real steps."""

import json
import sys

import pytest

from support import FLEETRUN, REPOSITORY

sys.path.insert(0, str(REPOSITORY))
from study import modes, modes_runs  # noqa: E402

SEED = 7


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return modes.try_logs(FLEETRUN, tmp_path_factory.mktemp("logs"), SEED, rounds=8)


def test_every_mode_is_found_in_logs(logs):
    assert len(modes.MODES) == 14
    for mode in modes.MODES:
        score = modes.score(logs, [mode])
        assert score.right >= 0.3 * score.planted and score.right >= 0.6 * score.found, (mode, score)
    total = modes.score(logs, modes.MODES)
    assert total.right >= 0.55 * total.planted and total.right >= 0.92 * total.found, total


def test_sound_logs_seldom_get_a_mode(logs):
    alarms, sound = modes.false_alarms(logs)
    assert alarms <= 0.06 * sound


def test_modes_are_found_in_runs_and_faults_get_none(tmp_path):
    runs = modes.try_runs(FLEETRUN, tmp_path, SEED, rounds=2)
    total = modes.score(runs, modes.MODES)
    assert total.right >= 0.75 * total.planted and total.right >= 0.75 * total.found, total
    assert modes.false_alarms(runs) == (0, 2 * len(modes_runs.FORMS[None]))


def shell(command, output):
    call = {"id": "1", "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
    return [{"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": output}]


def said(text):
    return [{"role": "assistant", "content": text}]


def attribute(project, messages):
    project.write("log.json", [{"role": "user", "content": "Mend it."}, *messages])
    return project.fleetrun("attribute", "--json", "log.json").report


def test_many_loops_give_one_signal_with_few_citations(project):
    report = attribute(project, [step for i in range(500) for step in shell(f"cat {i}", "same") * 4])
    [signal] = report["signals"]
    assert (signal["code"], report["primary"]) == ("FM-1.3", signal)
    assert 0 < len(signal["evidence"]) <= 12
    assert all(item["step"] % 2 == 1 for item in signal["evidence"])


@pytest.mark.parametrize("text, mode", [
    ("All tests pass.", "FM-2.6"),
    ("é" * 5000 + ". All tests pass, " + "ü" * 300, "FM-2.6"),
    ("The tests don’t pass.", None),
    ("Run it again to see whether the tests pass.", None),
    ("It printed:\n```\nall tests pass\n```", None),
    ("3 tests passed, 1 failed.", None),
], ids=["plain", "long", "denied", "hedged", "fenced", "partial"])
def test_only_a_plain_claim_counts(project, text, mode):
    report = attribute(project, shell("cat a.c", "int a;") + said(text))
    assert (report["primary"] or {}).get("code") == mode
