"""A failure gets its MAST mode, with the events that show it. A crash gets none."""

import json

import pytest

from support import HANG, answer, call, message, say, usage

FAILING = [{"name": "unit tests", "run": "false"}]
EDIT = ["echo changed > widget", call("edit", path="widget")]

# The steps and the node's keys; then the mode, and a word that one of the cited events holds.
MODES = {
    "answer breaks its pattern": ([say("maybe")], {"verify": [{"matches": "^yes|^no"}]}, "FM-1.1", "yes"),
    "required file is missing": ([EDIT, answer()], {"verify": [{"file": "notes.md"}]}, "FM-1.1", "notes.md"),
    "forbidden tool": (
        [call("read"), call("shell", command="make clean"), HANG], {"role": {"tools": ["read"]}},
        "FM-1.2", "make clean",
    ),
    "repetition": ([[call("read", path="again.c") for _ in range(4)], HANG], {}, "FM-1.3", "again.c"),
    "call limit": (
        [call("read", path="a.c"), call("read", path="b.c"), HANG], {"role": {"max_tool_calls": 1}},
        "FM-1.5", "b.c",
    ),
    "token limit": ([usage(7654), HANG], {"role": {"max_tokens": 100}}, "FM-1.5", "7654"),
    "edit never tested": ([EDIT, answer("I changed it.")], {"verify": FAILING}, "FM-3.2", "widget"),
    "test that never ran": ([EDIT, answer("All tests pass.")], {"verify": FAILING}, "FM-2.6", "All tests"),
    "edit that never was": ([say("I updated widget.c.")], {"verify": FAILING}, "FM-2.6", "widget.c"),
    "failure left out": (
        [EDIT, call("shell", "1 failed", command="make test"), answer()], {"verify": FAILING},
        "FM-2.4", "make test",
    ),
    "repair ignored": ([EDIT, answer("As before.")], {"verify": FAILING, "repair": 2}, "FM-2.5", "As before"),
    "loop until the time-out": (
        [[call("read", path="again.c") for _ in range(5)], HANG],
        {"role": {"max_repeats": 9}, "timeout": "2s"}, "FM-1.3", "again.c",
    ),
}


@pytest.mark.parametrize("steps, keys, mode, word", MODES.values(), ids=MODES)
def test_mode_cites_events_of_the_archive(project, steps, keys, mode, word):
    result = project.run_agent(steps, **keys)
    assert result.mode() == mode
    assert result.report["modes"] == {mode: 1}
    assert result.report["root_causes"] == ["task"]

    events = {event["seq"]: event for event in result.archive.events}
    signals = result.node["attribution"]["signals"]
    for signal in signals:
        assert 0 < signal["confidence"] <= 1
        assert signal["evidence"]
        for item in signal["evidence"]:
            assert item["text"]
            event = events[item["event"]]
            assert (event["node"], event["attempt"]) == ("task", item["attempt"])
    cited = [events[item["event"]] for s in signals if s["code"] == mode for item in s["evidence"]]
    assert word in json.dumps(cited)


def test_agent_that_tested_after_its_edit_did_not_skip_verification(project):
    result = project.run_agent([EDIT, call("shell", command="make test"), answer()], verify=FAILING)
    assert result.error() == "VERIFY_FAILED"
    assert result.mode() != "FM-3.2"


NO_MODE = {
    "crash": ([message("working"), EDIT, "exit 1"], {"verify": FAILING}),
    "killed": (["kill -KILL $$"], {}),
    "broken check": ([EDIT, answer()], {"verify": [{"run": "no-such-program"}]}),
    "crash in a loop": ([[call("read", path="a.c") for _ in range(3)], "exit 1"], {}),
    "check that times out": (
        [EDIT, answer("All tests pass.")], {"verify": [{"run": HANG, "timeout": "50ms"}]},
    ),
    "time-out with no loop": ([EDIT, HANG], {"timeout": "300ms"}),
}


@pytest.mark.parametrize("steps, keys", NO_MODE.values(), ids=NO_MODE)
def test_fault_that_is_not_of_conduct_has_no_mode(project, steps, keys):
    result = project.run_agent(steps, **keys)
    assert (result.node["status"], result.mode(), result.report["modes"]) == ("failed", None, {})
    assert result.node["attribution"]["blame"] is None
    assert result.report["root_causes"] == ["task"]


def test_commands_have_no_mode(project):
    nodes = {
        "exits": {"run": "false"},
        "hangs": {"run": HANG, "timeout": "100ms"},
        "mismatches": {"run": "echo no", "verify": [{"matches": "yes"}]},
    }
    result = project.run({"nodes": nodes})
    assert [result.mode(name) for name in nodes] == [None] * 3
    assert result.report["modes"] == {}
    assert sorted(result.report["root_causes"]) == sorted(nodes)


def test_mode_is_that_of_the_last_attempt(project):
    keys = {"role": {"tools": ["read"]}, "verify": [{"matches": "yes"}], "repair": 2}
    result = project.run_agent([call("web"), HANG], [answer("maybe")], **keys)
    assert (result.error(), result.mode()) == ("VERIFY_FAILED", "FM-1.1")


def test_modes_count_the_nodes_that_failed_and_not_those_they_blocked(project):
    plan = project.agent_plan([call("web"), answer()], role={"tools": ["read"]})
    task = plan["nodes"]["task"]
    plan["nodes"].update(twin=task, blocked={**task, "needs": ["task"]})
    plan["nodes"]["free"] = {**task, "role": {"tools": ["web"]}}
    result = project.run(plan)
    assert result.report["modes"] == {"FM-1.2": 2}
    assert sorted(result.report["root_causes"]) == ["task", "twin"]
    assert (result.mode("blocked"), result.mode("free")) == (None, None)


def test_text_agent_is_not_accused_of_a_run_that_nobody_could_see(project):
    result = project.run_agent(["echo changed > widget", say("All tests pass.")], verify=FAILING)
    assert [signal["code"] for signal in result.node["attribution"]["signals"]] == ["FM-3.2"]


def test_blame_is_the_step_that_the_primary_signal_cites(project):
    steps = [message("Looking."), call("read", path="a.c"), EDIT, answer("Changed.")]
    result = project.run_agent(steps, verify=FAILING)
    blame = result.node["attribution"]["blame"]
    [edit] = [event["seq"] for event in result.archive.events if event.get("tool") == "edit"]
    assert (blame["agent"], blame["step"]) == ("coder", edit)
    others = [suspect["step"] for suspect in blame["runners_up"]]
    assert others and edit not in others


def test_passed_node_has_warnings_but_no_primary(project):
    result = project.run_agent([EDIT, answer("All tests pass.")], verify=[{"run": "true"}])
    attribution = result.node["attribution"]
    assert (result.status, attribution["primary"], attribution["blame"]) == (0, None, None)
    assert [signal["code"] for signal in attribution["signals"]] == ["FM-2.6"]
    assert "warning: FM-2.6" in project.fleetrun("show", "task").stdout
