"""A fleet's policy holds for every node, whatever the node asks for."""

import pytest
from fleets import agent, fleet_plan, job
from support import HANG, answer, call, shell


def run_under(project, policy, node, steps=answer()):
    return project.run(fleet_plan({"a": agent(project, steps)}, {"task": node}, policy=policy))


@pytest.mark.parametrize("node", [
    {"run": "touch made"},
    {"run": "/usr/bin/touch made"},
    {"run": "env A=1 touch made"},
    {"run": "env -u A touch made"},
    {"run": "timeout -s KILL 9 touch made"},
    {"run": "nohup xvfb-run touch made"},
    {"run": "uv run touch made"},
    {"run": "find . -maxdepth 0 -exec touch made ';'"},
    {"run": ["sh", "-c", "echo '#'; touch made"]},
    shell("true && touch made"),
    shell("to'u'ch made"),
    shell(">log touch made"),
    shell("command -v touch && touch made"),
    shell("sh <<'END'\ntouch made\nEND"),
])
def test_denied_program_does_not_start(project, node):
    result = run_under(project, {"deny_programs": ["tou*"]}, node)
    assert result.error() == "POLICY_DENIED" and not project.has("made")


def test_denied_name_may_be_an_argument(project):
    assert run_under(project, {"deny_programs": ["touch"]}, shell("echo touch")).output() == "touch"


@pytest.mark.parametrize("node, error", [
    ({"run": "echo hi"}, None),
    ({"run": "true"}, "POLICY_DENIED"),
    ({"run": "./echo hi"}, "POLICY_DENIED"),
    (shell("echo hi"), "POLICY_DENIED"),
])
def test_only_allowed_programs_start(project, node, error):
    assert run_under(project, {"allow_programs": ["echo"]}, node).error() == error


@pytest.mark.parametrize("denied, keys", [
    ("true", {"verify": [{"run": "true"}]}), ("true", {"setup": "true"}), ("sh", {}),
])
def test_agent_is_not_started_if_any_program_of_its_node_is_denied(project, denied, keys):
    result = run_under(project, {"deny_programs": [denied]}, job(**keys))
    assert result.error() == "POLICY_DENIED" and not result.node.get("output")


@pytest.mark.parametrize("keys", [{}, {"role": "worker"}])
@pytest.mark.parametrize("policy, step", [
    ({"deny_tools": ["web"]}, call("web", query="widgets")),
    ({"deny_programs": ["touch"]}, call("shell", command="cd src && touch made")),
])
def test_denied_call_stops_the_agent(project, policy, step, keys):
    result = run_under(project, policy, job(**keys), [step, HANG])
    assert result.error() == "POLICY_DENIED" and result.stopped_early
    assert [violation["clause"] for violation in result.node["violations"]] == ["policy"]


def test_other_calls_pass(project):
    policy = {"deny_tools": ["web"], "deny_programs": ["touch"]}
    steps = [call("shell", command="grep touch notes"), call("read", path="touch"), answer()]
    assert run_under(project, policy, job(), steps).output() == "done"


def test_tool_of_no_known_kind_does_not_slip_past_deny_tools(project):
    result = run_under(project, {"deny_tools": ["web"]}, job(), [call("browser"), answer()])
    assert result.error() == "ROLE_CONTRACT_VIOLATION"


@pytest.mark.parametrize("node, error", [
    ({"run": HANG}, "TIMEOUT"),
    (job(timeout="1h"), "TIMEOUT"),
    ({"run": "true", "verify": [{"run": HANG}]}, "VERIFY_FAILED"),
])
def test_max_timeout_caps_commands_agents_and_checks(project, node, error):
    result = run_under(project, {"max_timeout": "1s"}, node, HANG)
    assert result.error() == error and result.stopped_early
