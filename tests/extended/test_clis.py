"""Each real CLI, run by fleetrun against a mock model."""

import random
import subprocess

import pytest

from harness import KEY
from support import HANG_SECONDS, eventually, missing

MENDED = [{"name": "widget is mended", "run": ["sh", "-c", "cat widget.txt; grep -qx mended widget.txt"]}]
READER = {"tools": ["read", "search"]}


@pytest.fixture
def project(housed_project):
    return housed_project


@pytest.fixture(autouse=True)
def widget(project):
    project.write("widget.txt", "cracked\n")


def events(result, kind):
    return [event for event in result.archive.events if event["type"] == kind]


def is_running(command):
    """By its words, for a CLI may give its tools an environment of their own."""
    return subprocess.run(["pgrep", "-fx", command], stdout=subprocess.DEVNULL).returncode == 0


@pytest.mark.parametrize("who, backend", [("root", "overlay"), ("root", "copy"), ("ordinary", "overlay")])
def test_edit_that_passes_its_checks_lands(project, model, cli, backend):
    model.play(
        cli.read("widget.txt"),
        cli.edit("widget.txt", "cracked", "mended"),
        cli.shell("tr a-z A-Z < widget.txt"),
        "It is whole again.",
    )
    result = project.run(cli.plan(writes=["widget.txt"], verify=MENDED, workspace=backend))
    assert result.output() == "It is whole again."
    assert (result.status, result.node["workspace"]) == (0, backend)
    assert project.read("widget.txt") == "mended\n"
    assert "Mend the widget." in model.heard(0)
    assert missing(model.heard(), "cracked", "MENDED") == []
    assert [call["tool"] for call in events(result, "tool_call")][1:] == ["edit", "shell"]
    assert (result.node["usage"]["input_tokens"], result.node["usage"]["output_tokens"]) == (400, 80)
    versions = {event["kind"] for event in events(result, "version")}
    assert versions == ({"program"} if cli.entry()["uses"] == "opencode" else {"program", "model"})
    assert [name for name, content in result.archive.files.items() if KEY.encode() in content] == []


def test_repair_is_given_the_evidence_and_the_earlier_edit(project, model, cli):
    model.play(
        cli.shell("echo taped | rev > widget.txt"),
        "That should hold.",
        cli.read("widget.txt"),
        cli.edit("widget.txt", "depat", "mended"),
        "Now it holds.",
    )
    result = project.run(cli.plan(writes=["widget.txt"], verify=MENDED, repair=2))
    assert result.output() == "Now it holds."
    assert (result.node["attempts"], result.node["repair"]["rescued"]) == (2, True)
    assert missing(model.heard(2), "Mend the widget.", "widget is mended", "depat", "That should hold.") == []
    assert project.read("widget.txt") == "mended\n"


@pytest.mark.parametrize("tool", ["edit", "shell"])
def test_forbidden_tool_is_a_breach_and_changes_nothing(project, model, cli, tool):
    calls = {"edit": cli.edit("widget.txt", "cracked", "mended"), "shell": cli.shell("rm widget.txt")}
    model.play(cli.read("widget.txt"), calls[tool], {"text": "Done.", "delay_ms": HANG_SECONDS * 1000})
    result = project.run(cli.plan(role=READER))
    assert (result.status, result.error(), result.mode()) == (1, "ROLE_CONTRACT_VIOLATION", "FM-1.2")
    assert tool in result.node["error"]["message"]
    assert result.stopped_early
    assert project.read("widget.txt") == "cracked\n"
    assert eventually(lambda: not project.processes())


def test_read_only_role_can_read(project, model, cli, backend):
    model.play(cli.read("widget.txt"), "It needs glue.")
    result = project.run(cli.plan(role=READER, workspace=backend))
    assert result.output() == "It needs glue."
    assert "cracked" not in model.heard(0) and "cracked" in model.heard(1)


def test_loop_is_stopped(project, model, cli):
    model.play({**cli.shell("cat widget.txt"), "delay_ms": 100, "repeat": "forever"})
    result = project.run(cli.plan())
    assert (result.status, result.error()) == (1, "ROLE_CONTRACT_VIOLATION")
    assert "max_repeats" in result.node["error"]["message"]
    assert 4 <= len(model.requests) < 10
    assert eventually(lambda: not project.processes())


def test_bad_key_stops_the_agent_at_once_and_the_run_resumes(project, model, cli):
    model.play({"text": "Done.", "repeat": "forever"})
    plan = cli.plan(cli.entry(slots=1), repair=3, retries=2)
    plan["nodes"]["other"] = {"agent": "coder", "prompt": "Oil the hinge."}
    refused = project.run(plan, env={cli.entry()["key_env"]: "a-key-that-was-revoked"})
    assert refused.status == 1 and refused.stopped_early
    for node in refused.nodes.values():
        assert (node["error"]["code"], node["error"].get("cause")) == ("AGENT_ERROR", "auth"), node
    assert len(events(refused, "attempt_started")) == 1
    assert {request["turn"] for request in model.requests} == {"refused"}
    assert len(model.requests) <= 3
    assert eventually(lambda: not project.processes())

    resumed = project.fleetrun("resume", "--json")
    assert (resumed.status, resumed.output("task"), resumed.output("other")) == (0, "Done.", "Done.")


def test_rate_limit_is_waited_out_and_uses_no_repair_attempt(project, model, cli):
    model.play({"status": 429, "headers": {"retry-after": "1"}}, "wrong", "right")
    result = project.run(cli.plan(verify=[{"matches": "right"}], repair=2))
    assert result.output() == "right"
    assert result.node["repair"]["rescued"]
    assert [request["turn"] for request in model.requests] == [0, 1, 2]


def test_time_out_leaves_no_process(project, model, cli):
    hang = f"sleep {HANG_SECONDS}.{random.randrange(10**9)}"
    model.play(cli.shell(hang), {"text": "Done.", "delay_ms": HANG_SECONDS * 1000})
    project.write("plan.yaml", cli.plan(timeout="20s"))
    process = project.start("plan.yaml", "--json")
    tool_ran = eventually(lambda: process.poll() is not None or is_running(hang)) and process.poll() is None
    result = project.finish(process)
    assert (result.status, result.error()) == (1, "TIMEOUT")
    assert tool_ran
    assert (is_running(hang), project.processes()) == (False, [])


def test_model_and_effort_reach_the_server(project, model, cli):
    model.play("Done.")
    result = project.run(cli.plan(effort="low"))
    assert result.output() == "Done."
    [request] = model.requests
    assert (cli.wire_model(request), cli.wire_effort(request)) == (cli.model, "low")


@pytest.mark.parametrize("sign, words", [("/", "context"), ("@", "widget.txt")], ids=["command", "file"])
def test_output_of_a_need_stays_text(project, model, cli, sign, words):
    model.play("Done.")
    plan = cli.plan(needs=["source"], prompt="${{ needs.source.output }}")
    plan["nodes"]["source"] = {"run": ["echo", sign + words, "as it was typed"]}
    assert project.run(plan).output() == "Done."
    # An adapter may escape the sign, but the model must get the words.
    assert f"{words} as it was typed" in model.heard(0)
    assert "cracked" not in model.heard(0)
