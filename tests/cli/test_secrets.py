"""Secrets are masked in all that is printed or stored, and agents get only those that their node lists."""

import base64
import json
import os
import urllib.parse

import pytest

from support import MIB, answer, missing, say, shell
from workspaces import checkout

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


def ignore_env_files(project):
    project.write(".gitignore", ".env\n.env.*\n*.env\n")
    checkout(project)


def shown(project, text, env=None, **plan):
    """What a run shows of `text`, which is neither in the plan nor tracked."""
    project.write("shown.txt", text.encode())
    return project.run({"nodes": {"task": {"run": "cat shown.txt"}}, **plan}, env=env).output()


@pytest.mark.parametrize("in_git", [True, False], ids=["checkout", "plain folder"])
def test_env_files_of_the_root_the_plan_and_its_nodes(project, in_git):
    if in_git:
        ignore_env_files(project)
    read = [".env", ".env.local", "prod.env", "apps/.env", "apps/web/.env"]
    passed_over = [".env.example", ".env.local.sample", "template.env", "env", "other/.env"]
    for number, name in enumerate(read + passed_over):
        project.write(name, f"API_KEY=madeup-value-{number}\n")
    project.write("apps/web/venv.env/pyvenv.cfg", "")
    os.mkfifo(project.root / "pipe.env")
    node = shell(f"cd ../..; cut -d= -f2 {' '.join(read + passed_over)}", dir="apps/web")
    lines = project.run({"nodes": {"task": node}}).output().split()
    assert [line == "***" for line in lines] == [True] * len(read) + [False] * len(passed_over)


ENV_FILES = {
    "export": (b"export  API_KEY = madeup-value", "madeup-value"),
    "comment": (b"# it's local\nAPI_KEY=madeup#value # mine\n", "madeup#value"),
    "commented out": (b"# API_KEY=madeup-value\n", "madeup-value"),
    "single quotes": (b"API_KEY='madeup \\n # value' # mine\n", "madeup \\n # value"),
    "escapes": (b'API_KEY="madeup\\$va\\"lue"\n', 'madeup$va"lue'),
    "escapes as written": (b'API_KEY="madeup\\$value"\n', "madeup\\$value"),
    "Windows": (b'\xef\xbb\xbfAPI_KEY="madeup-value"\r\nB=1\r\n', "madeup-value"),
    "UTF-16": ("API_KEY=madeup-value\r\n".encode("utf-16"), "madeup-value"),
    "Latin-1": (b"# caf\xe9\r\nAPI_KEY=madeup-value\r\n", "madeup-value"),
    "lines": (b'API_KEY="-----BEGIN-----\r\nmadeup-value\r\n-----END-----"\r\n', "madeup-value"),
    "escaped lines": (b'API_KEY="-----BEGIN-----\\nmadeup-value\\n-----END-----"\n', "madeup-value"),
    "open quote": (b'A="oops\nAPI_KEY="madeup-value"\n', "madeup-value"),
    "URL": (b"DATABASE_URL=postgres://u:madeup%40value@db/x\n", "madeup@value"),
}


@pytest.mark.parametrize("content, secret", ENV_FILES.values(), ids=ENV_FILES)
def test_env_file_as_people_write_it(project, content, secret):
    project.write(".env", content)
    assert shown(project, f"<{secret}>") == "<***>"


def test_settings_and_placeholders_in_an_env_file_are_no_secrets(project):
    text = """\
AUTH_PROVIDER=credentials
AUTH_URL=http://localhost:3000/@me
TOKEN_TTL=86400000
DB_PASSWORD=changeme
API_KEY=${OTHER_VALUE}
DATABASE_URL=postgres://postgres:postgres@db/x
CACHE_URL=redis://u:${REDIS_PASSWORD}@cache
REMOTE=ssh://git@host/x
# PIN=..."""
    project.write(".env", text)
    assert shown(project, text, {"PIN": ""}, secrets=["PIN"]) == text


def test_listed_name_in_an_env_file(project):
    project.write(".env.test", "PIN=stub\n")
    checkout(project)
    project.write(".env", "PIN=zq7\n")
    assert shown(project, "zq7 stub", {"PIN": ""}, secrets=["PIN"]) == "*** stub"


URLS = {
    "postgres://u:Madeup55pw@db/x": "postgres://u:***@db/x",
    "redis://:Madeup55pw@db:6379": "redis://:***@db:6379",
    "mysql://u:Made@up55pw@db/x": "mysql://u:***@db/x",
    "mysql://u:Made/up#55pw@db/x": "mysql://u:***@db/x",
    "amqp://u:Madeup55pw@a,amqp://u:Madeup66pw@b": "amqp://u:***@a,amqp://u:***@b",
    "postgres://shop:shop@db/shop": "postgres://***@db/shop",
    f"https://{SECRET}@host/x.git": "https://***@host/x.git",
    "jdbc:postgresql://db/x?user=shopkeeper&password=Madeup55pw": (
        "jdbc:postgresql://db/x?user=shopkeeper&password=***"
    ),
}


@pytest.mark.parametrize("url, masked", URLS.items())
def test_password_in_a_url(project, url, masked):
    assert shown(project, url, env={"SERVER": url}) == masked


def test_url_in_a_param_is_masked_and_still_reaches_the_agent(project):
    plan = project.agent_plan(["echo $SERVER; echo $SERVER | rev"], env={"SERVER": "${{ params.server }}"})
    url = "postgres://u:Madeup55pw@db/x"
    result = project.run({**plan, "params": {"server": ""}}, "-p", f"server={url}")
    assert result.output().split() == ["postgres://u:***@db/x", url[::-1]]
    assert not leaks(project, result, "Madeup55pw")


ENCODERS = {
    "plain": lambda secret: secret,
    "quote": urllib.parse.quote,
    "quote_plus": urllib.parse.quote_plus,
    "wrapped": lambda secret: base64.encodebytes(secret.encode()).decode(),
    "URL-safe": lambda secret: base64.urlsafe_b64encode(f"u:{secret}!".encode()).decode(),
    "Basic": lambda secret: base64.b64encode(f"bob:{secret}".encode()).decode(),
}


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
def test_encoded_secret_of_an_env_file_is_masked_and_cannot_land(project, encode):
    secret = f"Made up/???+>>>{SECRET * 3}"
    ignore_env_files(project)
    project.write(".env", f"API_KEY='{secret}'\n")
    assert len(shown(project, encode(secret)).replace("***", "")) < 8
    result = project.run_agent(["cp shown.txt settings.py"], writes=["settings.py"])
    assert "secret" in result.node["error"]["message"] and not project.has("settings.py")


@pytest.mark.parametrize("value", ["postgres", "shop-dev-password"])
def test_guess_that_the_plan_holds_is_no_secret(project, value):
    checkout(project)
    plan = project.agent_plan(['echo "image: $POSTGRES_PASSWORD:16" >compose.yaml'], writes=["compose.yaml"])
    plan["env"] = {"POSTGRES_PASSWORD": value}
    plan["nodes"]["task"]["prompt"] = f"Add a {value} service"
    result = project.run(plan)
    assert f"Add a {value} service" in result.archive.under("prompts")[0].decode()
    assert project.read("compose.yaml") == f"image: {value}:16\n"


def test_guess_that_a_tracked_file_holds_is_no_secret_unless_listed(project):
    project.write("compose.yaml", f"{SECRET} shop-dev-password listed-value url-password")
    project.write("notes", "")
    ignore_env_files(project)
    project.write(".env", "KEY=shop-dev-password\nPAT=shop-dev\nPASS=spilt-value\nD=a://u:url-password@h")
    project.write("notes", "spilt-value")
    public = f"{SECRET} shop-dev-password shop-dev url-password"
    env = {**ENV, "PIN": "listed-value"}
    assert shown(project, f"{public} listed-value spilt-value", env, secrets=["PIN"]) == f"{public} *** ***"


def test_generated_key_that_only_a_tracked_plan_holds_is_a_secret(project):
    plan = {"env": ENV, "nodes": {"task": shell("echo $API_TOKEN")}}
    project.write("plan.yaml", plan)
    checkout(project)
    result = project.run(plan)
    assert result.output() == "***" and not leaks(project, result)


def test_launched_job_has_the_same_secrets_and_its_machines_own(project):
    project.write("compose.yaml", "shop-dev-password")
    ignore_env_files(project)
    project.write(".env", f"API_KEY={SECRET}\n")
    launcher = {"uses": "command", "run": ["env", "OWN_TOKEN=made-up-0wn-t0ken"]}
    node = shell("cat .env; echo $DB_PASSWORD $OWN_TOKEN")
    plan = {"fleet": {"launcher": launcher}, "nodes": {"task": node}}
    result = project.run(plan, env={"DB_PASSWORD": "shop-dev-password"})
    assert result.output() == "API_KEY=***\nshop-dev-password ***" and not leaks(project, result)
