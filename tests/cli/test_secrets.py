"""Secrets are masked in all that is printed or stored, and agents get only those that their node lists."""

import json

import pytest

from support import MIB, answer, missing, say, shell

SECRET = "Zq7hunter2Wx9plover"
ENV = {"API_TOKEN": SECRET}
LISTED = {"secrets": ["API_TOKEN"]}


def leaks(project, result, part=SECRET):
    """The places that hold `part`: the console, the archive's members and the files that fleetrun wrote."""
    places = {"console": result.console.encode(), **result.archive.files}
    for path in [*project.root.glob(".fleetrun/**/*"), *project.root.glob("*.xml")]:
        if path.is_file():
            places[str(path)] = path.read_bytes()
    return [name for name, content in places.items() if part.encode() in content]


def test_secret_is_nowhere(project):
    check = {"run": ["sh", "-c", "echo check $API_TOKEN; exit 1"]}
    steps = ["echo agent $API_TOKEN", "echo $API_TOKEN >&2"]
    plan = project.agent_plan(steps, needs=["source"], verify=[check], repair=2, **LISTED)
    plan["nodes"]["task"]["prompt"] = "Use ${{ env.API_TOKEN }} and ${{ needs.source.output }}."
    plan["nodes"]["source"] = shell("echo out $API_TOKEN; echo err $API_TOKEN >&2; false", allow_failure=True)
    plan["nodes"]["absent"] = {"run": ["./${{ env.API_TOKEN }}"]}
    result = project.run(plan, "--junit", "junit.xml", env=ENV)
    assert (result.nodes["source"]["output"], result.node["output"]) == ("out ***", "agent ***")
    assert not missing(result.archive.under("prompts")[1].decode(), "Use *** and out ***.", "check ***")
    assert not leaks(project, result)
    console = project.run(plan, report=False, env=ENV).console
    assert "***" in console and SECRET not in console


NAMES = {
    **dict.fromkeys(["GITHUB_TOKEN", "OPENAI_API_KEY", "DB_PASSWORD", "AWS_SECRET_KEY", "my_token"], True),
    **dict.fromkeys(["KEYBOARD", "MONKEY", "TOKEN_FILE", "SSH_AUTH_SOCK"], False),
}


@pytest.mark.parametrize("name, secret", NAMES.items())
def test_secret_by_its_name(project, name, secret):
    result = project.run({"nodes": {"task": {"run": ["printenv", name]}}}, env={name: "12345678"})
    assert result.output() == ("***" if secret else "12345678")


def test_short_value_is_secret_only_if_listed(project):
    plan = {"secrets": ["PIN"], "nodes": {"task": shell("echo $PIN $API_TOKEN")}}
    assert project.run(plan, env={"PIN": "zq7", "API_TOKEN": "1234567"}).output() == "*** 1234567"


@pytest.mark.parametrize("where", ["plan", "node", "agent", "param"])
def test_secret_written_in_the_plan_or_given_as_a_param(project, where):
    plan = project.agent_plan(["echo $API_TOKEN"], **({} if where == "agent" else LISTED))
    owners = {"plan": plan, "node": plan["nodes"]["task"], "agent": plan["fleet"]["agents"]["coder"]}
    if where == "param":
        plan["params"] = {"api_token": ""}
        owners["node"]["env"] = {"API_TOKEN": "${{ params.api_token }}"}
    else:
        owners[where]["env"] = ENV
    result = project.run(plan, *(["-p", f"api_token={SECRET}"] if where == "param" else []))
    assert result.output() == "***" and not leaks(project, result)


def test_secret_that_comes_a_byte_at_a_time(project):
    script = 'for i in {0..18}; do printf %s "${API_TOKEN:i:1}"; sleep 0.01; done; printf " Zq7h"'
    result = project.run({"nodes": {"task": shell(script)}}, env=ENV)
    assert result.output() == "*** Zq7h" and not leaks(project, result)


def test_no_part_shows_where_output_is_cut(project):
    script = f"yes $API_TOKEN | head -n {MIB // 2}"
    result = project.run({"nodes": {"task": {"run": ["sh", "-c", script]}}}, env=ENV)
    assert result.node["output_cut"] and not leaks(project, result, "Zq7") + leaks(project, result, "plover")


@pytest.mark.parametrize("ascii_only", [True, False])
def test_secret_escaped_in_an_agents_events(project, ascii_only):
    secret = 'Zq7"hunter\\é🙂/\tplover'
    inner = json.dumps({"key": secret}, ensure_ascii=ascii_only)
    events = [
        {"type": "tool_call", "id": "1", "tool": "read", "input": {secret: [secret]}},
        {"type": "tool_result", "id": "1", "output": inner},
        answer(f"it is {secret}"),
    ]
    project.write("events", "".join(json.dumps(event, ensure_ascii=ascii_only) + "\n" for event in events))
    plan = project.agent_plan(["cat events"])
    plan["fleet"]["agents"]["coder"]["output"] = "events"
    result = project.run(plan, env={"API_TOKEN": secret})
    assert result.output() == "it is ***" and not leaks(project, result, "plover")


def test_line_of_a_secret_with_several(project):
    env = {"DEPLOY_KEY": f"-----BEGIN KEY-----\n{SECRET}\nanother-long-line\n-----END KEY-----"}
    result = project.run({"nodes": {"task": shell('sed -n 2p <<<"$DEPLOY_KEY"')}}, env=env)
    assert result.output() == "***" and not leaks(project, result)


def test_agents_and_their_checks_get_only_what_the_node_lists(project):
    show = "echo has ${API_TOKEN:+token} ${DB_PASSWORD:+password} ${MARKED:+marked} ${OWN_KEY:+own} $PLAIN"
    check = {"run": ["sh", "-c", f"{show}; exit 1"]}
    plan = project.agent_plan([show], verify=[check])
    plan["fleet"]["agents"]["coder"]["env"] = {"OWN_KEY": "the-agents-own-key"}
    plan["secrets"] = ["MARKED"]
    plan["nodes"]["listing"] = {**plan["nodes"]["task"], "secrets": ["API_TOKEN", "MARKED"]}
    plan["nodes"]["command"] = shell(show)
    result = project.run(plan, env={**ENV, "DB_PASSWORD": "correct-horse", "MARKED": "zq1", "PLAIN": "plain"})
    seen = {
        name: [result.nodes[name]["output"], result.nodes[name]["checks"][0]["output"].strip()]
        for name in ("task", "listing")
    }
    assert seen == {
        "task": ["has own plain", "has plain"],
        "listing": ["has token marked own plain", "has token marked plain"],
    }
    assert result.output("command") == "has token password marked plain"


@pytest.mark.parametrize("events", [False, True], ids=["text", "events"])
def test_checks_judge_the_unmasked_text(project, events):
    real = "^key Zq7hunter\\dWx9plover$"
    checks = [
        {"matches": real},
        {"run": ["sh", "-c", "echo key $API_TOKEN"], "matches": real},
        {"matches": "\\*\\*\\*"},
        {"not_matches": "${{ env.API_TOKEN }}"},
    ]
    step = answer(f"key {SECRET}") if events else say(f"key {SECRET}")
    result = project.run(project.agent_plan([step], verify=checks, **LISTED), env=ENV)
    assert [check["passed"] for check in result.node["checks"]] == [True, True, False, False]
    assert not leaks(project, result)


def test_later_command_receives_the_real_value(project):
    nodes = {
        "source": shell("echo $API_TOKEN"),
        "task": shell("echo ${{ needs.source.output }} | rev", needs=["source"]),
    }
    result = project.run({"nodes": nodes}, env=ENV)
    assert (result.output("source"), result.output()) == ("***", SECRET[::-1])
    assert not leaks(project, result)


def test_plan_error_does_not_quote_a_secret(project):
    result = project.run({"nodes": {"task": {"run": "true", "timeout": SECRET}}}, env=ENV)
    assert result.status == 2 and "***" in result.stderr and SECRET not in result.console


@pytest.mark.parametrize("pause", ["", "sleep 0.1;"])
def test_a_secret_with_colour_inside_it_is_masked(project, pause):
    script = f"printf '\\033[31mghp_\\033['; {pause} printf 'm\\033[K%s\\n' ${{MY_TOKEN#ghp_}}; false"
    result = project.run({"nodes": {"a": {"run": script, "shell": True}}},
                         "-v", env={"MY_TOKEN": "ghp_abcdef123456"})
    assert "abcdef123456" not in result.console and "***" in result.nodes["a"]["output"]
    assert b"abcdef123456" not in b"".join(result.archive.files.values())
