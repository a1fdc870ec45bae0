"""What the real Claude Code and Codex printed is replayed through the binary, and how they start is read."""

import json
import shlex
from pathlib import Path

import pytest

from support import HANG, REPOSITORY, say

STREAMS = REPOSITORY / "tests/fixtures/streams"
HELLO = "Hello from the mock."
READ_ONLY = {"tools": ["read", "search"]}


def recorded(name):
    return f"cat {shlex.quote(str(STREAMS / name))}"


def replay(name, status=0):
    return f"{recorded(name + '.jsonl')}; exit {status}"


def printing(*lines):
    return "\n".join(say(json.dumps(line)) for line in lines)


def run(project, uses, script, entry=None, fleet=None, env=None, **keys):
    program = project.write("cli.sh", f"#!/bin/sh\n{script}\n".encode(), executable=True)
    agents = {"coder": {"uses": uses, "program": str(program), **(entry or {})}}
    node = {"agent": "coder", "prompt": "Mend the widget.", **keys}
    return project.run({"fleet": {"agents": agents, **(fleet or {})}, "nodes": {"task": node}}, env=env)


def run_recording(project, name, status=0, **keys):
    return run(project, name.split("/")[0], replay(name, status), **keys)


def events(result, kind):
    return [event for event in result.archive.events if event["type"] == kind]


def tools(result):
    return [event["tool"] for event in events(result, "tool_call")]


def tokens(result):
    return result.node["usage"]["input_tokens"], result.node["usage"]["output_tokens"]


# The answer, the tokens in and out, and the tool calls.
SUCCESSES = {
    "claude/plain": (HELLO, (100, 20), []),
    "claude/read-edit-shell": ("Changed the greeting.", (700, 110), ["read", "edit", "shell"]),
    "claude/shell-fails": ("Done.", (200, 40), ["shell"]),
    "claude/http-429-then-ok": (HELLO, (100, 20), []),
    "claude/max-tokens-then-ok": ("First half, cut off in the middle. Second half.", (200, 40), []),
    "claude/partial-messages": ("Done.", (200, 40), ["read"]),
    "claude/subagent": ("Done.", (400, 80), ["delegate", "shell"]),
    "claude/tool-denied": ("Done.", (400, 80), ["edit", "shell", "shell"]),
    "claude/structured-output": ('{"ok":true}', (100, 20), []),
    "codex/plain": (HELLO, (100, 20), []),
    "codex/read-edit-shell": ("Changed the greeting.", (700, 110), ["read", "edit", "read"]),
    "codex/shell-fails": ("Done.", (200, 40), ["shell"]),
    "codex/http-429-then-ok": (HELLO, (100, 20), []),
    "codex/code-mode": ("Done.", (400, 80), ["read", "edit"]),
    "codex/landlock-nested": ("Done.", (400, 80), ["edit"]),
    "codex/structured-missing": ("prose", (100, 20), []),
    "codex/unknown-model": ("Hi.", (100, 20), []),
}


@pytest.mark.parametrize("name", SUCCESSES)
def test_success(project, name):
    result = run_recording(project, name)
    assert (result.output(), tokens(result), tools(result)) == SUCCESSES[name]
    assert len(events(result, "tool_result")) == len(tools(result))


# The exit status, and a part of the error.
FAILURES = {
    "claude/empty-answer": (0, "without an answer"),
    "claude/max-tokens": (1, "cut off"),
    "claude/max-turns": (1, "maximum number of turns"),
    "claude/sigterm-mid-tool": (0, "without a result"),
    "codex/empty-answer": (0, "without an answer"),
    "codex/max-tokens": (1, "cut off"),
    "codex/sigterm-mid-tool": (0, "before its turn did"),
}


@pytest.mark.parametrize("name, status", sorted({(n, s) for n in FAILURES for s in (0, FAILURES[n][0])}))
def test_failure_whatever_the_exit_status(project, name, status):
    result = run_recording(project, name, status)
    assert result.error() == "AGENT_ERROR" and "cause" not in result.node["error"]
    assert FAILURES[name][1] in result.node["error"]["message"]


@pytest.mark.parametrize("uses, status", [("claude", 143), ("codex", 1)])
def test_interrupted_run_reports_its_exit_status_and_its_call(project, uses, status):
    result = run_recording(project, f"{uses}/sigterm-mid-tool", status)
    assert str(status) in result.node["error"]["message"] and tools(result) == ["shell"]


@pytest.mark.parametrize("uses", ["claude", "codex"])
def test_loop_is_stopped(project, uses):
    result = run_recording(project, f"{uses}/same-call-x5")
    assert result.error() == "ROLE_CONTRACT_VIOLATION" and "max_repeats" in result.node["error"]["message"]


@pytest.mark.parametrize("uses", ["claude", "codex"])
def test_first_sign_of_a_bad_key_stops_it(project, uses):
    result = run(project, uses, f"{recorded(f'{uses}/http-401.jsonl')} | head -n 3; {HANG}")
    assert result.node["error"]["cause"] == "auth" and result.stopped_early


@pytest.mark.parametrize(
    "name, cause",
    [
        ("claude/http-429", "rate_limit"),
        ("claude/http-500", "overload"),
        ("claude/stream-dropped", "overload"),
        ("codex/http-429", "rate_limit"),
        ("codex/http-500", "overload"),
        ("codex/stream-dropped", "unreachable"),
    ],
)
def test_provider_fault_is_waited_out(project, name, cause):
    uses = name.split("/")[0]
    again = f'test -e "$HOME/.{uses}/tried" && {{ {replay(uses + "/plain")}; }}; touch "$HOME/.{uses}/tried"'
    # The recorded delays reach 35 s, and would be honoured.
    hurried = f"""{recorded(name + '.jsonl')} | sed -E 's/("retry_delay_ms":)[0-9]+/\\1100/'; exit 1"""
    result = run(project, uses, f"{again}\n{hurried}")
    assert result.output() == HELLO
    assert events(result, "attempt_finished")[0]["cause"] == cause


def test_claude_answer_leaves_out_a_whole_reply_that_was_sent_back(project):
    whole = {"type": "stream_event", "event": {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}}
    result = run(project, "claude", f"{printing(whole)}\n{replay('claude/structured-missing')}")
    assert (result.output(), tokens(result)) == ("prose", (200, 40))


def test_claude_counts_tokens_as_they_come_and_its_cost_at_the_end(project):
    result = run_recording(project, "claude/partial-messages")
    assert [event.get("output_tokens", 0) for event in events(result, "usage")] == [1, 19, 1, 19, 0]
    assert result.node["usage"]["cost"] == 0.0012
    assert [event["data"]["subtype"] for event in events(result, "other")] == ["init"]


@pytest.mark.parametrize("uses", ["claude", "codex"])
def test_unknown_and_malformed_events_are_not_fatal(project, uses):
    odd = [{"type": kind, "message": 1, "item": [], "event": None} for kind in ("assistant", "item.started")]
    result = run(project, uses, f"{printing({'type': 'novelty'}, *odd)}\n{replay(uses + '/plain')}")
    assert result.output() == HELLO and events(result, "other")[0]["data"] == {"type": "novelty"}


TODO = {"type": "tool_use", "id": "todo", "name": "TodoWrite", "input": {}}
BOOKKEEPING = {
    "claude": [
        {"type": "assistant", "message": {"content": [TODO]}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "todo"}]}},
    ],
    "codex": [{"type": "item.completed", "item": {"id": "todo", "type": "todo_list", "items": []}}],
}


@pytest.mark.parametrize("uses", BOOKKEEPING)
def test_bookkeeping_is_no_tool_call(project, uses):
    script = f"{printing(*BOOKKEEPING[uses])}\n{replay(uses + '/plain')}"
    result = run(project, uses, script, role={"tools": []})
    assert result.output() == HELLO and not events(result, "tool_result")


@pytest.mark.parametrize("uses", ["claude", "codex"])
def test_call_that_the_cli_denied_is_a_breach(project, uses):
    errors = recorded("codex/tool-denied.stderr") + " >&2" if uses == "codex" else ""
    result = run(project, uses, f"{errors}\n{replay(uses + '/tool-denied')}", role=READ_ONLY)
    assert result.error() == "ROLE_CONTRACT_VIOLATION" and "'edit'" in result.node["error"]["message"]


@pytest.mark.parametrize("allowed, kind", [("read", "read"), ("shell", "shell")])
def test_codex_may_read_with_either_kind_of_tool(project, allowed, kind):
    result = run_recording(project, "codex/tool-denied", role={"tools": [allowed]})
    assert (result.output(), tools(result)) == ("Done.", [kind])
    assert events(result, "tool_call")[0]["input"] == {"command": "cat hello.txt"}


def test_codex_reading_is_held_to_the_policy_on_programs(project):
    result = run_recording(project, "codex/tool-denied", fleet={"policy": {"deny_programs": ["cat"]}})
    assert events(result, "violation")[0]["clause"] == "policy"


def test_codex_patching_one_file_often_is_no_loop(project):
    patch = {"type": "file_change", "changes": [{"path": "a.c", "kind": "update"}], "status": "completed"}
    lines = [{"type": "item.completed", "item": {"id": f"patch_{n}", **patch}} for n in range(6)]
    result = run(project, "codex", f"{printing(*lines)}\n{replay('codex/plain')}")
    assert (result.output(), tools(result)) == (HELLO, ["edit"] * 6)


WRITE_ROLLOUT = f"""day=$HOME/.codex/sessions/$(date +%Y/%m/%d); mkdir -p "$day"
{recorded("codex/refusals.rollout.jsonl")} > "$day/rollout-now-01a2d6ca-5bcd-7052-a8ce-fa6a9d615258.jsonl"
"""


def test_codex_log_adds_the_hidden_calls_and_counts_nothing_twice(project):
    result = run(project, "codex", WRITE_ROLLOUT + replay("codex/refusals"))
    assert (result.output(), tokens(result)) == ("Done.", (700, 140))
    assert sorted(tools(result)) == ["edit", "no_such_tool", "read", "shell", "shell"]


def test_codex_usage_is_live(project):
    script = f"{WRITE_ROLLOUT}{recorded('codex/refusals.jsonl')} | head -n 1; {HANG}"
    result = run(project, "codex", script, role={"max_tokens": 300})
    assert "max_tokens" in result.node["error"]["message"] and result.stopped_early


class Start:
    """How fleetrun started a CLI, as told by a stand-in that writes it into the CLI's own state folder."""

    def __init__(self, project, uses, **keys):
        script = f"""cd "$HOME/.{uses}" && printf '%s\\0' "$@" > words && env -0 > env && cat > input"""
        assert run(project, uses, f"{script}\n{replay(uses + '/plain')}", **keys).output() == HELLO
        state = Path(project.env["HOME"]) / f".{uses}"
        self.words = (state / "words").read_text().split("\0")[:-1]
        self.env = dict(entry.split("=", 1) for entry in (state / "env").read_text().split("\0")[:-1])
        self.input = (state / "input").read_text()

    def after(self, option):
        return [value for word, value in zip(self.words, self.words[1:]) if word == option]


ENTRY = {"model": "big", "effort": "high", "base_url": "http://model.invalid", "key_env": "MY_KEY"}
KEY = {"MY_KEY": "not-a-real-key"}


def test_claude_is_given_its_choices(project):
    start = Start(project, "claude", entry={**ENTRY, "args": ["-x"]}, env=KEY, budget={"cost": 0.5})
    assert start.after("--model") + start.after("--effort") == ["big", "high"]
    assert start.after("--max-budget-usd") == ["0.5"]
    assert start.words[-1] == "-x" and start.env["CLAUDE_CODE_MAX_RETRIES"] == "3"
    assert start.env["ANTHROPIC_BASE_URL"] == ENTRY["base_url"]
    assert start.env["ANTHROPIC_API_KEY"] == KEY["MY_KEY"]


@pytest.mark.parametrize("allowed, offered", [(["read", "search"], "Read,Grep,Glob"), ([], "")])
def test_claude_is_offered_only_its_roles_tools(project, allowed, offered):
    start = Start(project, "claude", role={"tools": allowed})
    assert start.after("--tools") == [offered] and "--strict-mcp-config" in start.words


def test_claude_with_no_role_may_use_every_kind_of_tool_unasked(project):
    start = Start(project, "claude")
    assert "--tools" not in start.words and start.after("--permission-mode") == ["dontAsk"]
    assert {"Bash", "Edit", "Task", "WebFetch"} <= set(start.after("--allowedTools")[0].split(","))


def test_claude_is_told_that_no_person_typed_the_prompt(project):
    line = json.loads(Start(project, "claude", prompt='/context "of" @plan.yaml').input)
    assert line["client_composed"] and line["message"]["content"] == '/context "of" @plan.yaml\n'


def test_codex_is_given_its_choices(project):
    start = Start(project, "codex", entry={**ENTRY, "args": ["-x"]}, env=KEY)
    assert start.words[:2] + start.words[-2:] == ["exec", "--json", "-x", "-"]
    assert start.after("--model") == ["big"]
    assert start.after("--sandbox") == ["danger-full-access"] and start.input == "Mend the widget.\n"
    assert set(start.after("-c")) >= {
        'model_reasoning_effort="high"',
        'model_providers.fleetrun.base_url="http://model.invalid"',
        'model_providers.fleetrun.env_key="MY_KEY"',
        "model_providers.fleetrun.stream_max_retries=3",
        'shell_environment_policy.set.MY_KEY=""',
    }


def test_codex_keeps_the_users_provider_and_loses_what_its_role_lacks(project):
    start = Start(project, "codex", role=READ_ONLY)
    assert {'web_search="disabled"', "agents.enabled=false"} <= set(start.after("-c"))
    assert not [word for word in start.words if "model_provider" in word or "shell_tool" in word]
    assert "only for looking at files" in start.input


def test_codex_loads_no_skill_that_the_prompt_names(project):
    start = Start(project, "codex", prompt="$deploy, $deploy and [$x](/s/SKILL.md)")
    rules = '{name="deploy",enabled=false},{name="x",enabled=false},{path="/s/SKILL.md",enabled=false},'
    assert f"skills.config=[{rules}]" in start.after("-c")


@pytest.mark.parametrize("uses, variable", [("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME")])
def test_state_folder_is_writable(project, backend, outside, uses, variable):
    script = f'touch "${variable}/state"\n{replay(uses + "/plain")}'
    result = run(project, uses, script, env={variable: str(outside)}, workspace=backend)
    assert result.output() == HELLO and (outside / "state").exists()
