"""`fleetrun bus` and the bus's MCP tools, against a mock bus and against what real buses answered."""

import json
import sys

import pytest
from mcp_client import Client
from support import REPOSITORY

sys.path.append(str(REPOSITORY / "tests/mock"))
from mock_bus import MockBus  # noqa: E402

both_protocols = pytest.mark.parametrize("bus", ["2.0", "3.0"], indirect=True)
TOKEN = "tok-7f3a9c51e2"


@pytest.fixture
def bus(request):
    with MockBus(getattr(request, "param", "3.0"), claim_timeout=600) as started:
        yield started


@pytest.fixture
def run(project, bus):
    return lambda *arguments, author="me": project.fleetrun(
        "bus", *arguments, "--url", bus.url, "--author", author
    )


def data(result, status=0):
    assert result.status == status, result
    return json.loads(result.stdout)


def before_first_post(bus, deed):
    def intercept(method, *_):
        if method == "POST":
            bus.intercept = None
            deed()

    bus.intercept = intercept


@both_protocols
def test_a_task_is_published_claimed_and_resolved(bus, run):
    task = run("publish", "task.build", '{"target": "é"}').stdout.strip()
    assert bus.by_id[task]["payload"] == {"target": "é"}
    assert run("query").stdout == f'1  {task[:12]}  task.build  me  {{"target":"é"}}\n'
    steps = [
        ("resolve", "me", 1, "open"),
        ("claim", "you", 0, "claimed by you"),
        ("claim", "me", 1, "claimed by you"),
        ("release", "nobody", 1, "claimed by you"),
        ("release", "you", 0, "open"),
        ("claim", "me", 0, "claimed by me"),
        ("resolve", "you", 1, "claimed by me"),
        ("resolve", "me", 0, "resolved by me"),
        ("state", "you", 0, "resolved by me"),
    ]
    for action, author, status, said in steps:
        result = run(action, task[:12], author=author)
        assert (result.status, result.stdout) == (status, said + "\n"), action
    assert bus.state(task) == ("resolved", "me") and len(bus.facts) == 6


def test_a_ref_takes_an_id_as_it_is_printed(bus, run):
    task = bus.publish("task.a")
    child = run("publish", "note", "--ref", f"parent={task[:12]}").stdout.strip()
    assert bus.by_id[child]["refs"] == {"parent": task}
    assert child[:12] in run("query", "--ref", f"parent={task[:12]}").stdout
    assert run("publish", "note", "--ref", f"parent={'0' * 12}").status == 2


@both_protocols
def test_a_claim_that_loses_a_race_is_released(bus, run):
    task = bus.publish("task.build")
    before_first_post(bus, lambda: bus.publish("_.claim", author="rival", claim_of=task))
    assert data(run("claim", task, "--json"), 1)["owner"] == "rival"
    bus.publish("_.release", author="rival", release_of=task)
    assert bus.find("_.claim", "me") and bus.state(task) == ("open", None)


def test_a_reset_is_seen_though_the_new_log_is_longer(bus, run):
    task = bus.publish("task.build")

    def reset():
        bus.reset()
        bus.publish("_.claim", author="rival", claim_of=task)

    before_first_post(bus, reset)
    assert run("claim", task).stdout == "claimed by rival\n"


def test_a_write_whose_reply_is_lost_is_stored_once(bus, run):
    bodies = []

    def intercept(method, path, body):
        bodies.append(body)
        bus.append(json.loads(body))
        return (502, b"") if len(bodies) < 3 else None

    bus.intercept = intercept
    assert data(run("publish", "task.build", "--json"))["seq"] == 1
    assert bodies == [bodies[0]] * 3 and len(bus.facts) == 1


def test_a_long_log_is_paged(bus, run):
    ids = [bus.publish("task.build") for _ in range(1000)]
    bus.publish("_.claim", author="late", claim_of=ids[0])
    assert run("state", ids[0]).stdout == "claimed by late\n"
    found = data(run("query", "task.*", "--since", "7", "--limit", "600", "--json"))["facts"]
    assert [fact["id"] for fact in found] == ids[7:607]
    assert "several facts" in run("state", "a").stderr and run("state", "z").status == 2


def test_a_reset_between_pages_leaves_nothing_of_the_old_log(bus, run):
    old = [bus.publish("task.build") for _ in range(600)]

    def intercept(method, path, body):
        if "since=" in path and "since=0" not in path:
            bus.intercept = None
            bus.reset()
            for _ in old:
                bus.publish("task.other")

    bus.intercept = intercept
    assert "no fact has" in run("state", old[0]).stderr


def test_a_page_that_is_too_large_is_asked_for_in_parts(bus, run):
    ids = [bus.publish("task.build") for _ in range(120)]
    bus.intercept = lambda _, path, __: (200, b" " * (65 << 20)) if "limit=500" in path else None
    assert run("state", ids[-1]).stdout == "open\n"


def test_only_under_the_old_protocol_does_the_fleet_time_claims(project, bus):
    with MockBus("2.0") as old:
        for each, state in ((old, "open"), (bus, "claimed by gone")):
            task = each.publish("task.build")
            each.by_id[each.publish("_.claim", author="gone", claim_of=task)]["recv"] -= 60
            project.write("fleet.yaml", {"bus": {"url": each.url, "claim_timeout": "30s"}})
            assert project.fleetrun("bus", "state", task, "--fleet", "fleet.yaml").stdout == state + "\n"


@both_protocols
def test_the_roster(bus, run):
    bus.publish("sys.registry", {"interests": ["old"]}, "busy")
    bus.publish("sys.registry", {"interests": ["a.*"], "listens": ["a.*", "b", 7], "ttl_sec": 50}, "busy")
    bus.publish("sys.registry", {"ttl_sec": 50}, "asleep")
    bus.publish("_.tombstone", author="left", tombstones=bus.publish("sys.registry", {}, "left"))
    for fact in bus.facts[:3]:
        fact["recv"] -= 100
    bus.publish("note", author="busy")
    workers = [(w["author"], w["alive"], w["interests"]) for w in data(run("roster", "--json"))["workers"]]
    left = [("left", True, [])] if bus.is_old else []
    assert workers == [("asleep", False, []), ("busy", True, ["a.*", "b"])] + left
    assert run("roster").stdout.startswith("silent  asleep  seen 1")


def test_causation_shows_a_gap(bus, run):
    first = bus.publish("first", parent="f" * 64)
    second = run("publish", "second", "--ref", f"parent={first}").stdout.strip()
    bus.publish("aside", parent=first)
    bus.publish("fourth", parent=bus.publish("third", parent=second))
    gap, *lines = run("causation", second).stdout.splitlines()
    assert gap == "not on the bus: " + "f" * 64
    shown = [(line.startswith(" "), line.split()[2]) for line in lines]
    assert shown == [(False, "first"), (False, "second"), (True, "third"), (True, "fourth")]


@pytest.mark.parametrize("bus", ["2.0"], indirect=True)
def test_text_stays_text(bus, run):
    odd = "a&limit=1 #\x1b[2J\n\r\x9b%s"
    task = bus.publish(odd, {odd: odd}, odd, **{odd: odd.replace("=", "")})
    bus.publish("_.claim", author=odd, claim_of=task)
    bus.publish("sys.registry", {"interests": [odd]}, odd)
    for arguments in (["query", odd, "--by", odd], ["state", task], ["roster"], ["causation", task]):
        shown = run(*arguments).stdout
        assert "a&limit=1 #" in shown and shown[:-1].isprintable(), shown


def test_an_odd_or_deep_fact_hides_no_other(bus, run):
    deep = '{"seq":1,"id":"a","type":7,"refs":[],"payload":["\\\\","\\"[",' + "[" * 5000 + "]" * 5001 + "}"
    page = f'[{deep},{{"seq":2,"id":"b"}}]'.encode()
    bus.intercept = lambda _, path, __: (200, page) if path.startswith("/facts") else None
    assert run("state", "b").stdout == "open\n"


@pytest.mark.parametrize(
    "reply, failure",
    [
        (None, "refused"),
        ((503, b"busy"), "http"),
        ((302, b""), "http"),
        ((200, b"<html>"), "not-a-bus"),
        ((200, {"protocol": 3}), "not-a-bus"),
        ((200, {"protocol": "9.0", "head_seq": 0}), "not-a-bus"),
    ],
)
def test_ping_classifies_failures(bus, run, reply, failure):
    bus.intercept = lambda *_: reply
    if not reply:
        bus.stop()
    result = run("ping", "--json")
    assert data(result, 3)["failure"] == failure and f"{failure}: the bus at {bus.url}" in result.stderr


def test_the_token_is_sent_and_never_shown(project, bus, run):
    bus.token = TOKEN
    bus.publish("note", {"leak": TOKEN})
    assert "token_env" in run("ping").stderr
    project.write("fleet.yaml", {"bus": {"url": bus.url, "token_env": "PASS"}})

    def query(token):
        return project.fleetrun("bus", "query", "--fleet", "fleet.yaml", env={"PASS": token})

    assert '{"leak":"***"}' in query(TOKEN).stdout
    bus.intercept = lambda *_: (403, {"error": f"{TOKEN} may\x1b[0m not"})
    assert "HTTP 403: *** may not" in query(TOKEN).stderr
    for unfit in ("", TOKEN + "\r\nX-More: 1"):
        result = query(unfit)
        assert result.status == 2 and "token_env" in result.stderr and TOKEN not in result.stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["pong"], "use one of: ping"),
        (["claim"], "too few"),
        (["publish", "t", "[1]"], "no JSON object"),
        (["publish", "t", "--ref", "parent"], "KEY=VALUE"),
        (["query", "--limit", "0"], "1 or more"),
        (["query", "--ref", "a=1", "--ref", "b=2"], "one ref"),
        (["ping", "--since", "1"], "for query"),
        (["ping", "--fleet", "fleet.yaml"], "name one bus"),
    ],
)
def test_bad_usage(bus, run, arguments, message):
    result = run(*arguments)
    assert result.status == 2 and message in result.stderr and not bus.facts


@pytest.mark.parametrize(
    "fleet, message",
    [({"routing": "tag"}, "no bus"), ({"bus": {"author": "a"}}, "no address"), ({"bus": "here"}, "no http")],
)
def test_there_is_no_default_bus(project, fleet, message):
    project.write("fleet.yaml", fleet)
    result = project.fleetrun("bus", "ping", "--fleet", "fleet.yaml")
    assert result.status == 2 and message in result.stderr


@both_protocols
def test_recorded_replies_are_understood(bus, run):
    lines = (REPOSITORY / f"tests/fixtures/bus/transcript-{bus.protocol[0]}.jsonl").read_text().splitlines()
    seen = set()
    for exchange in (entry for entry in map(json.loads, lines) if entry.get("response")):
        path, status = exchange["request"]["path"], exchange["response"]["status"]
        action = {"/info": ["ping"], "/facts": ["publish", "t"]}.get(path, ["query"] * ("?" in path))
        if not action:
            continue
        body = exchange["response"]["body"]
        bus.intercept = lambda *_: (status, body.encode())
        result, recorded = data(run(*action, "--json"), 3 * (status >= 400)), json.loads(body)
        if status >= 400:
            assert f"HTTP {status}: {recorded['error'][:40]}" in result["message"]
        elif action == ["query"]:
            assert [(f["id"], f["refs"]) for f in result["facts"]] == [(f["id"], f["refs"]) for f in recorded]
        else:
            assert result and all(recorded.get(key, 600) == value for key, value in result.items())
        seen.add((action[0], status))
    assert seen >= {("ping", 200), ("publish", 200), ("publish", 201), ("publish", 400), ("query", 200)}


def test_mcp_tools_use_the_fleets_bus_alone(project, bus):
    project.write("fleet.yaml", {"bus": {"url": bus.url, "author": "server"}})
    with Client(project, "--fleet", "fleet.yaml") as client:
        assert client.data("bus_ping") == {"protocol": "3.0", "head_seq": 0, "claim_timeout": 600}
        task = client.data("bus_publish", type="task.build", payload={"n": 1}, refs={"subject": "s"})["id"]
        assert client.data("bus_query", refs={"subject": "s"})["facts"][0]["payload"] == {"n": 1}
        assert client.data("bus_release", id=task)["state"] == "open"
        assert client.data("bus_claim", id=task)["done"] and client.data("bus_resolve", id=task)["done"]
        assert client.data("bus_state", id=task)["owner"] == bus.state(task)[1] == "server"
        assert len(client.data("bus_causation", id=task)["chain"]) == 1
        assert client.data("bus_roster") == {"workers": []}
        assert client.refusal("bus_ping", url=bus.url).startswith("INVALID_ARGUMENTS")
        bus.stop()
        assert client.refusal("bus_ping").startswith("FAULT: refused")
    with Client(project) as client:
        assert "bus_ping" not in client.tools
