"""`fleetrun mcp`: the protocol, the tools, and the fleet that binds them."""

import json
import subprocess

import pytest
from jsonschema import Draft202012Validator

from mcp_client import Client
from support import FRESH, HANG, MIB, answer, await_file, eventually, missing, shell, usage


def plan_of(**keys):
    return {"nodes": {"task": keys}}


def serve(project, *steps, **fleet):
    """A server whose fleet has one stand-in, `coder`."""
    coder = {**project.stand_in(list(steps) or [usage(60), answer()]), "tags": ["code"]}
    project.write("fleet.yaml", {"agents": {"coder": coder}, **fleet})
    return Client(project, "--fleet", "fleet.yaml")


def statuses(client):
    return [run["status"] for run in client.data("runs")["runs"]]


# The protocol.


def test_it_introduces_itself_and_its_tools(project):
    with Client(project) as client:
        assert client.greeting["protocolVersion"] == "2025-06-18"
        offered = client.request("initialize", protocolVersion="1999")["result"]
        assert offered["protocolVersion"] == "2025-11-25"
        for tool in client.tools.values():
            Draft202012Validator.check_schema(tool["inputSchema"])
            Draft202012Validator.check_schema(tool["outputSchema"])
            assert client.refusal(tool["name"], surplus=1).startswith("INVALID_ARGUMENTS")
        acting = {name for name, tool in client.tools.items() if not tool["annotations"]["readOnlyHint"]}
        assert acting == {"run", "start", "resume", "cancel"}
    assert "any program" in client.greeting["instructions"] and "any program" in client.ending.stderr
    assert not project.has(".fleetrun")


def test_bad_messages_are_refused_and_it_goes_on(project):
    with Client(project) as client:
        for line, code in [(b"{", -32700), (b"\xff\0", -32700), (b"[" * 5000, -32700), (b"[]", -32600),
                           (b'{"jsonrpc": "2.0", "id": null, "method": "ping"}', -32600),
                           (b'"' + b"x" * (9 * MIB) + b'"', -32600)]:
            client.write(line)
            assert client.reply(None)["error"]["code"] == code
        client.write(b'\r\n{"jsonrpc": "2.0", "id": 1, "result": {}}\n{"jsonrpc": "2.0", "method": "other"}')
        assert client.request("resources/list")["error"]["code"] == -32601
        assert client.request("tools/call", name="other")["error"]["code"] == -32602
        assert client.request("ping")["result"] == {} and not client.replies


def test_a_piped_request_is_answered(project):
    request = {"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": {"name": "runs"}}
    with project.write("request", json.dumps(request)).open() as stdin:
        reply = project.fleetrun("mcp", stdin=stdin).report
    assert reply["result"]["structuredContent"]["data"]["runs"] == []


def test_it_answers_during_a_run_whose_request_can_be_cancelled(project):
    with Client(project) as client:
        waiting = client.send("tools/call", name="run", arguments={"plan": plan_of(run=HANG)},
                              _meta={"progressToken": "p"})
        assert eventually(lambda: statuses(client) == ["running"])
        assert client.request("ping")["result"] == {}
        while not client.notifications:
            client.read()
        assert client.notifications[0]["params"]["progressToken"] == "p"
        client.notify("notifications/cancelled", requestId=waiting)
        assert client.data("status", wait=30)["status"] == "cancelled"
        assert waiting not in client.replies
    assert eventually(lambda: not project.processes())


def test_a_killed_server_ends_only_the_runs_that_were_waited_for(project):
    client = Client(project)
    started = client.data("start", plan=plan_of(**shell(await_file("go"))))
    client.send("tools/call", name="run", arguments={"plan": plan_of(run=HANG)})
    assert eventually(lambda: statuses(client) == ["running", "running"])
    client.process.kill()
    client.process.communicate(timeout=10)
    with Client(project) as client:
        assert eventually(lambda: statuses(client) == ["cancelled", "running"])
        project.write("go", "")
        assert client.data("result", run=started["run"], wait=30)["status"] == "passed"


def test_calls_are_limited(project):
    with Client(project) as client:
        run = client.data("start", plan=plan_of(run=HANG))["run"]
        waiting = [client.send("tools/call", name="status", arguments={"wait": 30}) for _ in range(32)]
        assert client.refusal("runs").startswith("BUSY")
        client.notify("notifications/cancelled", requestId=waiting[0])
        assert client.data("cancel", run=run)["status"] == "cancelled"


# The tools.


def test_a_run_gives_the_ordinary_report(project):
    project.write("sub/plan.yaml", {"params": {"who": "x"}, **plan_of(run="echo ${{ params.who }}")})
    with Client(project, "-C", project.root, cwd="sub") as client:
        report = client.data("run", path="sub/plan.yaml", params={"who": "you"})
        assert report["nodes"]["task"]["output"] == "you"
        assert report == project.fleetrun("report", "--json").report
        assert client.data("result", node="task") == report
        assert client.refusal("result", node="tusk").startswith("NOT_FOUND")
        assert client.refusal("status", run="1-1").startswith("NOT_FOUND")
        assert "fleetrun_" in client.data("metrics", prometheus=True)["text"]
        assert client.data("metrics")["runs"]["passed"] == 1


def test_check_places_errors_and_runs_nothing(project):
    with Client(project) as client:
        refusal = client.refusal("check", plan="nodes:\n  a: {rum: x}")
        assert not missing(refusal, "INVALID_PLAN", ":2:7", "'run'")
        assert client.data("check", task="Do it.", **{"with": {"agent": "claude"}})["warnings"]
        assert client.refusal("run", plan="nodes: {}").startswith("INVALID_PLAN")
        assert client.refusal("run", plan="x", task="y").startswith("INVALID_ARGUMENTS")
        assert statuses(client) == []


def test_start_cancel_and_resume(project):
    plan = {"nodes": {"first": {"run": FRESH}, "second": shell(await_file("go"), needs=["first"])}}
    with Client(project) as client:
        run = client.data("start", plan=plan)["run"]
        assert eventually(lambda: client.data("status", run=run)["running"] == ["second"])
        assert client.refusal("resume", run=run).startswith("UNDER_WAY")
        assert client.data("cancel", run=run)["counts"]["cancelled"] == 1
        first = client.data("result")["nodes"]["first"]["output"]
        assert client.data("resume", run=run)["status"] == "running"
    project.write("go", "")
    with Client(project) as client:
        report = client.data("result", run=run, wait=30)
        assert (report["status"], report["nodes"]["first"]["output"]) == ("passed", first)


def test_large_runs_come_in_pages(project):
    with Client(project) as client:
        page = client.data("run", plan=plan_of(run="seq 20000", matrix={"n": list(range(12))}))
        nodes = dict(page["nodes"])
        assert len(nodes) < 12
        while "next" in page:
            page = client.data("result", offset=page["next"])
            nodes.update(page["nodes"])
        assert len(nodes) == 12
        assert all(node["cut"] and node["output"].endswith("20000") for node in nodes.values())
        one = client.envelope("result", node="task[3]")
        assert one["cut"]
        assert len(one["data"]["nodes"]["task[3]"]["output"]) > 2 * len(nodes["task[3]"]["output"])
        for limit in (7, 1000):
            page, seen = {"more": True, "next": 0}, []
            while page["more"]:
                page = client.data("events", after=page["next"], limit=limit)
                seen += [event["seq"] for event in page["events"]]
                assert len(page["events"]) <= limit
            assert seen == list(range(1, client.data("status")["seq"] + 1)) and not page["live"]
        assert {event["node"] for event in client.data("events", node="task[3]")["events"]} == {"task[3]"}


def test_a_failed_task_is_attributed(project):
    with serve(project) as client:
        report = client.data("run", task="Say ${{ yes }}.", **{"with": {"verify": [{"matches": "yes"}]}})
        assert report["root_causes"] == ["task"]
        for source in ({"run": report["run"]}, {"path": report["archive"]}):
            [trace] = client.data("attribute", **source)["traces"]
            assert trace["primary"]["code"] == report["nodes"]["task"]["attribution"]["primary"]["code"]
        for path in ("..", "fleet.yaml"):
            assert client.refusal("attribute", path=path).startswith("INVALID_ARGUMENTS")


def test_catalogue_and_match(project):
    routes = {"reviewer": {"agent": "coder", "effort": "high"}}
    roles = {"mine": {"tools": ["read"]}}
    with serve(project, routes=routes, roles=roles, policy={"deny_tools": ["shell"]}) as client:
        catalogue = client.data("catalogue")
        assert (list(catalogue["agents"]), catalogue["routes"]) == (["coder"], routes)
        assert catalogue["roles"]["mine"]["tools"] == ["read"] and catalogue["roles"]["reviewer"]["reviews"]
        assert "stand-in" not in json.dumps(catalogue)
        matched = client.data("match", role="reviewer")
        assert matched["agents"] == [routes["reviewer"]] and "shell" not in matched["tools"]
        assert client.data("match", tags=["code"])["agents"] == [{"agent": "coder"}]
        assert client.refusal("match", tags=["art"]).startswith("NOT_FOUND")


# The fleet.


@pytest.mark.parametrize("arguments", [("--fleet", "bad.yaml"), ("--fleet", "none.yaml"), ("-C", "none")])
def test_it_does_not_start_without_what_it_was_given(project, arguments):
    project.write("bad.yaml", "polcy: {}")
    result = project.fleetrun("mcp", *arguments)
    assert result.status == 2 and arguments[1] in result.stderr


def test_the_servers_fleet_replaces_the_plans_even_on_resume(project):
    plan = {"fleet": {"policy": {}}, **plan_of(run="touch made/it")}
    project.write("loose.yaml", {"policy": {}})
    earlier = project.run(plan, "--fleet", "loose.yaml").report["run"]
    (project.root / "made").mkdir()
    with serve(project, policy={"allow_programs": ["echo"]}) as client:
        project.write("fleet.yaml", {"policy": {}})
        reports = [client.data("run", plan=plan), client.data("run", plan={**plan, "fleet": "loose.yaml"})]
        client.data("resume", run=earlier)
        reports.append(client.data("result", run=earlier, wait=30))
    assert {report["nodes"]["task"]["error"]["code"] for report in reports} == {"POLICY_DENIED"}
    assert not project.has("made/it")


def test_a_plan_cannot_get_round_the_fleet(project):
    echo = plan_of(run="echo")
    project.write("../outside.yaml", echo)
    project.write("with-env.yaml", {"env": {"PATH": "."}, **echo})
    (project.root / "link.yaml").symlink_to("../outside.yaml")
    with serve(project) as client:
        for plan, reason in [
            ({"env": {"PATH": "."}, **echo}, "cannot set `env`"),
            ({"defaults": {"env": {"PATH": "."}}, **echo}, "cannot set `env`"),
            ({"include": ["with-env.yaml"]}, "cannot set `env`"),
            (plan_of(prompt="${{ env.HOME }}"), "cannot read `env`"),
            (plan_of(prompt="x", secrets=["HOME"]), "cannot set `secrets`"),
            (plan_of(prompt="x", workspace="copy"), "cannot set `workspace`"),
            (plan_of(prompt="x", agent="claude"), "unknown agent"),
            (plan_of(prompt="x", verify=[{"review": {"criteria": "y", "agent": "codex"}}]), "unknown agent"),
            ({"cache": {"dir": ".."}, **echo}, "cannot set `cache.dir`"),
            ({"dir": "..", **echo}, "outside the project"),
            ({"include": ["link.yaml"]}, "outside the project"),
            (plan_of(prompt_file="../outside.yaml"), "outside the project"),
        ]:
            assert not missing(client.refusal("run", plan=plan), "INVALID_PLAN", reason)
        for path in ("../outside.yaml", "link.yaml"):
            assert "outside the project" in client.refusal("run", path=path)
        report = client.data("run", plan=plan_of(run="echo", dir=".."))
        assert report["nodes"]["task"]["error"]["code"] == "POLICY_DENIED"


def test_env_and_priced_models_are_the_fleets_to_choose(project):
    project.write("fleet.yaml", {"policy": {"allow_programs": ["${{ env.ALLOWED }}"]}, "agents": {
        "priced": {**project.stand_in(answer()), "model": "small", "price": {"input": 1, "output": 1},
                   "env": {"A": "b"}}}, "budget": {"cost": 1}})
    with Client(project, "--fleet", "fleet.yaml", env={"ALLOWED": "echo"}) as client:
        assert client.data("run", plan=plan_of(run="echo"))["status"] == "passed"
        assert "cannot change the model" in client.refusal("run", plan=plan_of(prompt="x", model="large"))


def test_an_agent_cannot_edit_the_fleet_even_by_naming_it(project):
    subprocess.run(["git", "init", "-q", project.root], check=True)
    with serve(project, "echo '{}' > fleet.yaml", answer()) as client:
        error = client.data("run", task="x", **{"with": {"writes": ["fleet.yaml"]}})["nodes"]["task"]["error"]
    assert "the server's fleet" in error["message"] and "coder" in project.read("fleet.yaml")


def test_the_budget_is_one_sum_for_all_calls_and_servers(project):
    greedy = {"budget": {"tokens": 10_000}, **plan_of(prompt="x")}
    with serve(project, budget={"tokens": 150}) as client:
        assert [client.data("run", plan=greedy)["status"] for _ in range(2)] == ["passed", "passed"]
    with Client(project, "--fleet", "fleet.yaml") as client:
        last = client.data("run", plan=greedy)
        assert last["nodes"]["task"]["error"]["code"] == "BUDGET_EXCEEDED"
        assert client.refusal("start", task="x").startswith("BUDGET_EXCEEDED")
        client.data("resume", run=last["run"])
        assert client.data("result", run=last["run"], wait=30)["status"] == "failed"
        assert client.data("catalogue")["budget"]["taken"]["tokens"] == 180
        assert client.data("run", plan=plan_of(run="true"))["status"] == "passed"


def test_a_run_whose_agents_are_done_is_resumed_though_others_spent_the_budget(project):
    nodes = {"paid": {"prompt": "x"}, "last": {"run": "test -e mended", "needs": ["paid"]}}
    with serve(project, budget={"tokens": 200}) as client:
        first, *_ = [client.data("run", plan={"nodes": nodes})["run"] for _ in range(3)]
    project.write("fleet.yaml", {**json.loads(project.read("fleet.yaml")), "budget": {"tokens": 120}})
    project.write("mended", "")
    with Client(project, "--fleet", "fleet.yaml") as client:
        client.data("resume", run=first)
        assert client.data("result", run=first, wait=30)["status"] == "passed"
        assert client.data("catalogue")["budget"]["taken"]["tokens"] == 180


def test_runs_that_start_together_share_the_budget(project):
    plan = {"budget": {"tokens": 100}, **plan_of(prompt="x")}
    with serve(project, HANG, answer(), budget={"tokens": 200}) as client:
        calls = [client.send("tools/call", name="start", arguments={"plan": plan}) for _ in range(4)]
        envelopes = [client.reply(call)["result"]["structuredContent"] for call in calls]
        for envelope in envelopes:
            if envelope["ok"]:
                client.data("cancel", run=envelope["data"]["run"])
    codes = [envelope["error"]["code"] for envelope in envelopes if not envelope["ok"]]
    assert codes == ["BUDGET_EXCEEDED"] * 2
