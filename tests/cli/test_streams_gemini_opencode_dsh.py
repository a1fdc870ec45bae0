"""Gemini CLI, opencode and DeepSeek Harness: how each is started, and what its recorded streams come to.

The recordings are of Gemini CLI 0.72.0, opencode 1.19.5 and dsh 0.1.0-rc.8, each talking to a mock model.
Those of dsh are its session's events, which our plugin prints.
"""

import json
import tomllib
from pathlib import Path

import pytest

from support import HANG, REPOSITORY, flatten, say

STREAMS = REPOSITORY / "tests/fixtures/streams"
CLIS = ["gemini", "opencode", "dsh"]
LOOKER = {"tools": ["read", "search"]}
STATE = {
    "gemini": [".gemini"],
    "opencode": [f"{base}/opencode" for base in (".local/share", ".local/state", ".cache", ".config")],
    "dsh": [".dsh"],
}


def replay(cli, scenario):
    return f"cat '{STREAMS / cli / scenario}.jsonl'"


def plan_of(project, cli, steps, agent=None, **keys):
    """A plan whose CLI is a script. Its steps are lines of sh, and objects to print."""
    lines = [step if isinstance(step, str) else say(json.dumps(step)) for step in flatten(steps)]
    script = project.write("cli.sh", "\n".join(lines).encode())
    return {
        "fleet": {"agents": {"coder": {"uses": cli, "program": ["sh", str(script)], **(agent or {})}}},
        "nodes": {"task": {"agent": "coder", "prompt": "Mend the widget.", **keys}},
    }


def run(project, cli, *steps, **keys):
    return project.run(plan_of(project, cli, list(steps), **keys))


def events(result, kind):
    return [event for event in result.archive.events if event["type"] == kind]


def tokens(result):
    spent = events(result, "usage")
    return tuple(sum(event.get(key, 0) for event in spent) for key in ("input_tokens", "output_tokens"))


def calls(result):
    return [event["tool"] for event in events(result, "tool_call")]


SUCCESSES = {
    "plain": ("Hello from the mock.", (100, 20), []),
    "http-429-then-ok": ("Hello from the mock.", (100, 20), []),
    "read-edit-shell": ("Changed the greeting.", (700, 110), ["read", "edit", "shell"]),
    "shell-fails": ("Done.", (200, 40), ["shell"]),
}


@pytest.mark.parametrize("scenario", SUCCESSES)
@pytest.mark.parametrize("cli", CLIS)
def test_success(project, cli, scenario):
    result = run(project, cli, replay(cli, scenario))
    assert (result.output(), tokens(result), calls(result)) == SUCCESSES[scenario]
    assert [e["id"] for e in events(result, "tool_result")] == [e["id"] for e in events(result, "tool_call")]


@pytest.mark.parametrize("cli", CLIS)
def test_messages_come_whole_and_calls_with_their_input(project, cli):
    result = run(project, cli, replay(cli, "read-edit-shell"))
    said = [event["text"] for event in events(result, "message")]
    assert said == ["I will read the file.", "Changed the greeting."]
    assert events(result, "tool_call")[-1]["input"]["command"] == "cat hello.txt"
    assert events(result, "tool_result")[-1]["output"].strip() == "hello fleet"
    assert "chunk" not in json.dumps(events(result, "other"))


@pytest.mark.parametrize("cli", ["opencode", "dsh"])
def test_failed_command_is_marked(project, cli):
    assert events(run(project, cli, replay(cli, "shell-fails")), "tool_result")[0]["error"]


@pytest.mark.parametrize("cli, spent", [("gemini", (400, 80)), ("opencode", (200, 40))])
def test_subagent_is_one_call(project, cli, spent):
    result = run(project, cli, replay(cli, "subagent"))
    assert (result.output(), tokens(result), calls(result)) == ("Done.", spent, ["delegate"])


FAILURES = [
    ("gemini", "empty-answer", 0, "empty response"),
    ("gemini", "max-turns", 53, "max session turns"),
    ("gemini", "sigterm-mid-tool", 0, "without a result"),
    ("opencode", "empty-answer", 0, "without an answer"),
    ("opencode", "max-tokens", 0, "cut off"),
    ("opencode", "permission-ask", 0, "without an answer"),
    ("opencode", "sigterm-mid-tool", 0, "without an answer"),
    ("dsh", "empty-answer", 1, "without an answer"),
    ("dsh", "max-tokens", 1, "cut off"),
    ("dsh", "sigterm-mid-tool", 0, "middle of its turn"),
]


@pytest.mark.parametrize("cli, scenario, status, reason", FAILURES)
def test_failure_that_is_not_the_providers(project, cli, scenario, status, reason):
    result = run(project, cli, replay(cli, scenario), f"exit {status}")
    assert result.error() == "AGENT_ERROR" and reason in result.node["error"]["message"]
    assert not events(result, "provider_fault")


def test_gemini_gives_no_sign_of_an_answer_that_was_cut_off(project):
    assert run(project, "gemini", replay("gemini", "max-tokens")).output().endswith("in the mid")


def test_gemini_that_stops_its_own_loop_has_not_succeeded(project):
    result = run(project, "gemini", replay("gemini", "same-call-forever"), role={"max_repeats": 9})
    assert result.error() == "AGENT_ERROR" and "Loop detected" in result.node["error"]["message"]


FAULTS = [
    ("http-429", 173, "rate_limit"),
    ("http-500", 244, "overload"),
    ("stream-dropped", 1, "unreachable"),
]


@pytest.mark.parametrize("scenario, gemini_status, kind", FAULTS)
@pytest.mark.parametrize("cli", CLIS)
def test_passing_fault_is_waited_out(project, cli, scenario, gemini_status, kind):
    status = gemini_status if cli == "gemini" else 1
    first = f'if mkdir "$HOME/{STATE[cli][0]}/tried"; then {replay(cli, scenario)}; exit {status}; fi'
    result = run(project, cli, first, replay(cli, "plain"))
    assert result.output() == "Hello from the mock." and result.node["attempts"] == 1
    assert {event["kind"] for event in events(result, "provider_fault")} == {kind}


@pytest.mark.parametrize("cli", CLIS)
def test_bad_key_stops_the_agent_at_once(project, cli):
    result = run(project, cli, replay(cli, "http-401"), HANG)
    assert result.status != 0 and result.stopped_early
    assert [event["kind"] for event in events(result, "provider_fault")] == ["auth"]


RETRIES = {
    "gemini": "Attempt 1 failed with status 429. Retrying with backoff... _ApiError: {}",
    "opencode": 'level=ERROR message="stream error" mode=primary error.error="AI_APICallError: Rate limited"',
}


@pytest.mark.parametrize("cli", RETRIES)
def test_retry_on_stderr_is_reported(project, cli):
    result = run(project, cli, say(RETRIES[cli]) + " >&2; sleep 0.3", replay(cli, "plain"))
    assert result.output() == "Hello from the mock." and result.node["attempts"] == 1
    assert [event["kind"] for event in events(result, "provider_fault")] == ["rate_limit"]


@pytest.mark.parametrize(
    "cli, scenario, clause",
    [
        *[(cli, "same-call-x5", "max_repeats") for cli in CLIS],
        *[(cli, "tool-denied", "tools") for cli in CLIS],
        ("dsh", "plugin-events", "tools"),
    ],
)
def test_breach_stops_the_agent(project, cli, scenario, clause):
    result = run(project, cli, replay(cli, scenario), HANG, role=LOOKER)
    assert result.node["status"] == "failed" and result.stopped_early
    assert events(result, "violation")[0]["clause"] == clause


def test_opencode_call_of_a_withheld_tool_is_a_breach(project):
    part = {"tool": "invalid", "callID": "1", "state": {"status": "completed", "input": {"tool": "bash"}}}
    result = run(project, "opencode", {"type": "tool_use", "part": part}, HANG, role=LOOKER)
    assert (result.error(), calls(result)) == ("ROLE_CONTRACT_VIOLATION", ["shell"])


TODOS = {
    "gemini": [
        {"type": "tool_use", "tool_name": "write_todos", "tool_id": "1"},
        {"type": "tool_result", "tool_id": "1", "status": "success"},
    ],
    "opencode": [{"type": "tool_use", "part": {"tool": "todowrite", "callID": "1"}}],
    "dsh": [
        {"type": "tool/call", "data": {"callId": "1", "name": "todo_write", "arguments": "{}"}},
        {"type": "tool/result", "data": {"message": {"content": [{"toolCallId": "1"}]}}},
    ],
}


@pytest.mark.parametrize("cli", CLIS)
def test_todo_list_is_no_call_and_an_unknown_event_is_kept(project, cli):
    result = run(project, cli, TODOS[cli], {"type": "novelty"}, replay(cli, "plain"), role=LOOKER)
    assert result.output() == "Hello from the mock."
    assert not calls(result) and not events(result, "tool_result")
    assert {"type": "novelty"} in [event["data"] for event in events(result, "other")]


@pytest.mark.parametrize("cli", CLIS)
def test_members_of_the_wrong_type_do_no_harm(project, cli):
    lines = (STREAMS / cli / "read-edit-shell.jsonl").read_text().splitlines()
    recorded = {event["type"]: event for event in map(json.loads, lines)}.values()
    odd = [{**dict.fromkeys(event, value), "type": event["type"]} for event in recorded for value in (7, [])]
    assert run(project, cli, odd, role={"max_repeats": 99}).error() == "AGENT_ERROR"


def test_dsh_subagent_spends_but_does_not_answer(project):
    reply = {"message": {"content": [{"type": "text", "text": "Child."}]}, "usage": {"inputTokens": 5}}
    child = [
        {"session": "child", "type": "assistant/message", "data": reply},
        {"session": "child", "type": "turn/end", "data": {"reason": {"kind": "max-tokens"}}},
    ]
    result = run(project, "dsh", replay("dsh", "plain"), child)
    assert (result.output(), tokens(result)) == ("Hello from the mock.", (105, 20))


def log_gemini_reply(**spent):
    reply = say(json.dumps({"id": "1", "type": "gemini", "tokens": spent}))
    chats = '"$GEMINI_CLI_HOME"/.gemini/tmp/project/chats'
    return f"mkdir -p {chats}; {reply} >> {chats}/session-1.jsonl"


def test_gemini_is_stopped_by_the_usage_in_its_log(project):
    result = run(project, "gemini", log_gemini_reply(input=90, thoughts=20), HANG, role={"max_tokens": 100})
    assert result.stopped_early and events(result, "violation")[0]["clause"] == "max_tokens"


def test_gemini_usage_is_counted_once(project):
    twice = [log_gemini_reply(input=100, output=20)] * 2
    assert tokens(run(project, "gemini", twice, "sleep 0.3", replay("gemini", "plain"))) == (100, 20)


# How each is started.

WITNESS = """
import json, os, pathlib, sys
files = [path for path in pathlib.Path(os.environ["TMPDIR"]).rglob("*") if path.is_file()]
seen = {"words": sys.argv[1:], "env": dict(os.environ), "stdin": sys.stdin.read(), "dir": os.getcwd()}
print(json.dumps({"type": "seen", "files": {path.name: path.read_text() for path in files}, **seen}))
"""
SERVER = {"model": "big", "effort": "low", "base_url": "http://localhost:9/v1", "key_env": "OWN_KEY"}
KEY = "key-that-opens-nothing"


def start(project, cli, *steps, **keys):
    """What the CLI is given. It finds no key but KEY."""
    project.write("witness.py", WITNESS)
    project.env["OWN_KEY"] = KEY
    result = run(project, cli, "set -e", *steps, 'python3 witness.py "$@"', replay(cli, "plain"), **keys)
    assert result.output() == "Hello from the mock."
    return events(result, "other")[0]["data"]


def option(seen, name):
    return seen["words"][seen["words"].index(name) + 1]


def write_at_home(project, name, text):
    path = Path(project.env["HOME"], name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_gemini_without_a_role_may_do_everything(project):
    seen = start(project, "gemini", agent={"args": ["--extra"]})
    assert seen["words"] == "--output-format stream-json --skip-trust --approval-mode yolo --extra".split()
    assert seen["stdin"].strip() == "Mend the widget." and seen["env"]["GEMINI_CLI_NO_RELAUNCH"] == "true"


def test_gemini_is_given_its_server_and_role(project):
    seen = start(project, "gemini", f'test "$GEMINI_API_KEY" = {KEY}', agent=SERVER, role=LOOKER)
    settings = json.loads(seen["files"]["settings.json"])
    assert (option(seen, "--model"), seen["env"]["GOOGLE_GEMINI_BASE_URL"]) == ("big", SERVER["base_url"])
    assert settings["security"]["auth"]["selectedType"] == "gemini-api-key"
    assert settings["general"]["maxAttempts"] == 3
    overrides = [row["modelConfig"] for row in settings["modelConfigs"]["customOverrides"]]
    thinking = [row["generateContentConfig"]["thinkingConfig"] for row in overrides]
    assert thinking == [{"thinkingBudget": 1024}, {"thinkingLevel": "LOW"}]
    rules = tomllib.loads(seen["files"][Path(option(seen, "--admin-policy")).name])["rule"]
    denied = {rule.get("mcpName", rule["toolName"]) for rule in rules if rule["decision"] == "deny"}
    assert denied >= {"replace", "write_file", "run_shell_command", "web_fetch", "invoke_agent", "*"}
    assert denied.isdisjoint({"read_file", "glob", "write_todos"})


def test_gemini_keeps_the_users_login_and_settings(project):
    text = '// Mine\n{"security": {"auth": {"selectedType": "oauth-personal"}}, /* , */ "url": "a//b\\""}'
    theirs = write_at_home(project, ".gemini/settings.json", text)
    login = write_at_home(project, ".gemini/oauth_creds.json", "old ")
    seen = start(project, "gemini", 'printf new >> "$GEMINI_CLI_HOME/.gemini/oauth_creds.json"')
    settings = json.loads(seen["files"]["settings.json"])
    assert (settings["security"]["auth"]["selectedType"], settings["url"]) == ("oauth-personal", 'a//b"')
    assert (theirs.read_text(), login.read_text()) == (text, "old new")


@pytest.mark.parametrize("prompt", ["/quit", "See @notes.txt"])
def test_gemini_prompt_is_the_argument_of_a_command(project, prompt):
    seen = start(project, "gemini", prompt=prompt)
    assert seen["stdin"].strip() == f"/fleetrun-task\n{prompt}" and "fleetrun-task.toml" in seen["files"]


def test_gemini_prompt_is_escaped_where_a_hook_could_displace_that_command(project):
    project.write(".gemini/settings.json", {"hooks": {"SessionStart": [{}]}})
    assert "See \\@notes.txt" in start(project, "gemini", prompt="See @notes.txt")["stdin"]


def test_opencode_without_a_role_may_do_everything(project):
    seen = start(project, "opencode", agent={"model": "acme/big", "args": ["--extra"]})
    assert seen["words"][:3] == ["run", "--format", "json"] and seen["words"][-1] == "--extra"
    assert (option(seen, "--dir"), option(seen, "--model")) == (seen["dir"], "acme/big")
    assert "--auto" in seen["words"] and "--agent" not in seen["words"]
    assert json.loads(seen["env"]["OPENCODE_CONFIG_CONTENT"]) == {"snapshot": False}


def test_opencode_is_given_its_server_and_role_beside_the_users_settings(project):
    theirs = '{"permission": {"bash": "allow", "*": "allow", "read": "deny"}, "username": "me",} // Mine'
    agent = {**SERVER, "env": {"OPENCODE_CONFIG_CONTENT": theirs}}
    seen = start(project, "opencode", agent=agent, role=LOOKER)
    config = json.loads(seen["env"]["OPENCODE_CONFIG_CONTENT"])
    assert (option(seen, "--model"), option(seen, "--variant")) == ("fleetrun/big", "low")
    assert config["provider"]["fleetrun"] == {
        "options": {"apiKey": "{env:OWN_KEY}", "baseURL": SERVER["base_url"]},
        "models": {"big": {"variants": {"low": {"reasoningEffort": "low"}}}},
    }
    rules = config["agent"][option(seen, "--agent")]["permission"]
    assert {rules[name] for name in ("edit", "bash", "webfetch", "task", "*_*")} == {"deny"}
    assert "read" not in rules and (config["username"], config["permission"]["read"]) == ("me", "deny")
    assert list(config["permission"]).index("bash") > list(config["permission"]).index("*")


def test_opencode_settings_that_do_not_parse_are_named(project):
    result = run(project, "opencode", "true", agent={"env": {"OPENCODE_CONFIG_CONTENT": "{oops"}})
    assert "OPENCODE_CONFIG_CONTENT is not a JSON object" in result.node["error"]["message"]


def dsh_patch(seen):
    """The task, and the settings of the plugin."""
    runner, _, added = json.loads(seen["files"][Path(option(seen, "--patch")).name])
    assert Path(added["insert"][0]["name"]).name in seen["files"]
    return runner["config"]["task"], added["insert"][0]["config"]


def test_dsh_without_a_role_may_do_everything_with_a_long_prompt(project):
    prompt = "--help é🙂 " + "x" * 200_000
    seen = start(project, "dsh", agent={"args": ["--extra"]}, prompt=prompt)
    task, plugin = dsh_patch(seen)
    assert task.strip() == prompt and plugin == {"forbidden": [], "request": {}, "tries": 3}
    assert option(seen, "--profile") == "headless" and "--extra" in seen["words"]
    assert seen["env"]["DSH_PERMISSION_MODE"] == "danger-full-access"


def test_dsh_is_given_its_server_and_role(project):
    seen = start(project, "dsh", f'test "$DEEPSEEK_API_KEY" = {KEY}', agent=SERVER, role=LOOKER)
    _, plugin = dsh_patch(seen)
    assert plugin["request"] == {"model": "big", "reasoningEffort": "low"}
    assert {"read", "grep"} <= set(plugin["allowed"]) and {"bash", "edit"}.isdisjoint(plugin["allowed"])
    assert seen["env"]["DEEPSEEK_BASE_URL"] == SERVER["base_url"]
    assert seen["env"]["DSH_PERMISSION_MODE"] == "read-only"


@pytest.mark.parametrize("cli", CLIS)
def test_state_folders_are_writable(project, cli, backend, outside):
    project.env["HOME"] = str(outside)
    start(project, cli, [f'touch "$HOME/{folder}/mark"' for folder in STATE[cli]], workspace=backend)
    assert all((outside / folder / "mark").exists() for folder in STATE[cli])
