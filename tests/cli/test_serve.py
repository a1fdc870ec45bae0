"""`fleetrun serve`, on loopback: its API, its metrics, and whom it refuses."""

import http.client
import json
import re
import signal
import socket
import sqlite3
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from support import HOLD, PATIENCE, RELEASED, answer, eventually, shell, start_until_held, usage


class Server:
    def __init__(self, project):
        self.project = project
        self.process = project.start("serve", "--port", "0")
        url = self.process.stdout.readline().decode()
        port, self.token = re.fullmatch(r"http://127\.0\.0\.1:(\d+)/#token=([0-9a-f]{64})\n", url).groups()
        self.address = ("127.0.0.1", int(port))

    def ask(self, path, method="GET", body=None, **headers):
        """Sends the token, unless Authorization is given. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        sent = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
        with closing(http.client.HTTPConnection(*self.address, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, sent)
            reply = connection.getresponse()
            return SimpleNamespace(status=reply.status, headers=reply.headers, text=reply.read().decode())

    def get(self, path):
        reply = self.ask(path)
        assert reply.status == 200, reply
        return json.loads(reply.text)

    def agents(self):
        return {agent.pop("name"): agent for agent in self.get("/api/agents")["agents"]}

    def metrics(self):
        lines = self.ask("/metrics").text.splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line[0] != "#")
        return {name: float(value) for name, value in samples}

    def newest(self):
        return self.get("/api/runs")["runs"][0]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        result = self.project.finish(self.process)
        assert result.status == 0 and self.token not in result.console, result


@pytest.fixture
def server(project):
    started = Server(project)
    yield started
    started.stop()


@pytest.fixture
def hold(project):
    """Starts a plan whose node `task` holds, and ends what is left of it after the test."""
    with ExitStack() as stack:

        def start(plan=None):
            project.write("plan.yaml", plan or {"name": "secret-name", "nodes": {"task": shell(HOLD)}})
            process = stack.enter_context(start_until_held(project, "plan.yaml", log="task.*"))
            stack.callback(process.terminate)
            return process

        yield start


def test_runs_are_listed_as_the_command_lists_them(project, server):
    assert server.get("/api/runs") == {"runs": []}
    ids = [project.run_node(run=program).report["run"] for program in ("true", "false", "true")]
    listed = server.get("/api/runs")["runs"]
    assert listed == json.loads(project.fleetrun("runs", "--json").stdout)
    assert [run["run"] for run in listed] == ids[::-1]
    assert server.get("/api/runs?limit=2")["runs"] == listed[:2]


def test_a_node_is_found_by_its_escaped_id(project, server):
    node = {"matrix": {"x": ["a&b +/é"]}, "run": ["printf", "%s%s", "out", "put-of-it"]}
    report = project.run({"nodes": {"cell": node}}).report
    (name,) = report["nodes"]
    assert "output-of-it" in json.dumps(server.get(f"/api/runs/{report['run']}/node?id={quote(name)}"))


def test_a_run_is_followed_through_cancel_and_resume(project, server, hold):
    process = hold()
    path = f"/api/runs/{server.newest()['run']}"
    assert server.get(path)["status"] == "running"
    assert eventually(lambda: server.metrics()['fleetrun_nodes{status="running"}'] == 1)
    tag = server.ask(path).headers["ETag"]
    unchanged = server.ask(path, If_None_Match=tag)
    assert (unchanged.status, unchanged.text) == (304, "")

    reply = server.ask(path + "/cancel", "POST")
    assert (reply.status, json.loads(reply.text)) == (202, {"stopping": True})
    assert project.finish(process).report["status"] == "cancelled"
    assert json.loads(server.ask(path, If_None_Match=tag).text)["status"] == "cancelled"
    assert json.loads(server.ask(path + "/cancel", "POST").text) == {"stopping": False}

    assert project.fleetrun("resume", env=RELEASED).status == 0
    assert server.get(path)["status"] == "passed"
    assert server.metrics()['fleetrun_nodes{status="passed"}'] == 1


def test_a_killed_run_stops_running_and_resumes_to_what_a_new_server_shows(project, server, hold):
    process = hold()
    path = f"/api/runs/{server.newest()['run']}"
    tag = server.ask(path).headers["ETag"]
    process.kill()
    process.wait()
    assert json.loads(server.ask(path, If_None_Match=tag).text)["status"] == "cancelled"
    assert server.metrics()['fleetrun_runs{status="interrupted"}'] == 1
    assert project.fleetrun("resume", env=RELEASED).status == 0
    fresh = Server(project)
    expected = fresh.get(path), fresh.metrics()
    fresh.stop(signal.SIGINT)
    assert (server.get(path), server.metrics()) == expected
    assert fresh.token != server.token


def test_removed_and_damaged_runs_leave_the_others_alone(project, server):
    removed, damaged, whole = (project.run_node(run="true").report["run"] for _ in range(3))
    server.get(f"/api/runs/{removed}")
    project.fleetrun("gc", "--keep", "2")
    project.write(f".fleetrun/runs/{damaged}/journal.db", "no database " * 100)
    assert [server.ask(f"/api/runs/{run}").status for run in (removed, damaged, whole)] == [404, 500, 200]
    metrics = server.metrics()
    assert metrics['fleetrun_runs{status="unreadable"}'] == metrics['fleetrun_runs{status="passed"}'] == 1


def test_agents_add_up_over_runs_and_an_unknown_cost_stays_unknown(project, server):
    for _ in range(2):
        project.run_agent([usage(100, 7, cost=0.25), answer()], verify=[{"run": "false"}])
    idle = {"running": 0, "slots": None, "standing": "ready"}
    sums = {"attempts": 2, "input_tokens": 200, "output_tokens": 14, "cost": 0.5}
    assert server.agents() == {"coder": {**idle, **sums}}
    metrics = server.metrics()
    assert metrics['fleetrun_agent_cost{agent="coder"}'] == 0.5
    assert metrics['fleetrun_errors{code="VERIFY_FAILED"}'] == 2
    project.run_agent([usage(1), answer()])
    assert server.agents()["coder"]["cost"] is None
    assert 'fleetrun_agent_cost{agent="coder"}' not in server.metrics()


def test_metrics_cover_the_latest_runs_and_an_older_one_that_is_under_way(project, server, hold):
    hold()
    for _ in range(21):
        project.run({"nodes": {"task": {"run": "true"}}})
    metrics = server.metrics()
    assert [metrics[f'fleetrun_runs{{status="{status}"}}'] for status in ("running", "passed")] == [1, 20]


def test_a_label_stays_text_whatever_a_journal_holds(project, server):
    run = project.run_agent([answer()]).report["run"]
    name = json.dumps('a"b\\c\nd')
    with closing(sqlite3.connect(project.root / f".fleetrun/runs/{run}/journal.db")) as journal, journal:
        journal.execute("UPDATE events SET json = replace(json, ?, ?)", ('"coder"', name))
    assert server.metrics()[r'fleetrun_agent_attempts{agent="a\"b\\c\nd"}'] == 1


def test_load_and_breakers_are_those_of_the_runs_under_way(project, server, hold):
    agents = {"busy": {**project.stand_in([HOLD]), "slots": 3}, "broken": project.stand_in(["exit 1"])}
    nodes = {
        "task": {"agent": "busy", "prompt": "Wait.", "writes": ["a"]},
        "other": {"agent": "broken", "prompt": "Fail.", "writes": ["b"]},
    }
    breaker = {"failures": 1, "cooldown": "1h"}
    process = hold({"fleet": {"agents": agents, "breaker": breaker}, "nodes": nodes})
    assert eventually(lambda: server.agents()["broken"]["standing"] == "tripped")
    assert eventually(lambda: server.agents()["busy"]["running"] == 1)
    assert server.agents()["busy"]["slots"] == 3
    assert server.metrics()['fleetrun_agent_standing{agent="broken",standing="tripped"}'] == 1
    process.terminate()
    project.finish(process)
    assert {(agent["running"], agent["standing"]) for agent in server.agents().values()} == {(0, "ready")}


def test_nothing_is_read_or_changed_without_the_token(server, hold):
    process = hold()
    run, token = server.newest()["run"], server.token
    paths = ["/", "/api/runs", "/api/agents", "/metrics", "/nowhere"]
    paths += [f"/api/runs/{run}{rest}" for rest in ("", "/node", "/cancel")]
    wrong = [None, f"Basic  {token}", *(f"Bearer {text}" for text in ("", token[:-1], token[:-1] + "x"))]
    for path in paths:
        for method in ("GET", "POST"):
            for header in wrong:
                reply = server.ask(f"{path}?id=task&token={token}", method, Authorization=header)
                assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
                assert not any(secret in reply.text for secret in (run, token, "secret-name"))
    assert process.poll() is None and server.newest()["status"] == "running"


def test_a_browser_gets_the_empty_page_first(server):
    first, second = server.ask("/", Authorization=None), server.ask("/")
    assert (first.status, second.status, first.text) == (401, 200, second.text)
    assert first.headers["Content-Type"].startswith("text/html") and "<script" in first.text
    for reply in (first, server.ask("/api/runs"), server.ask("/nowhere")):
        assert reply.headers["Cache-Control"] == "no-store"
        assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_other_names_and_other_sites_are_refused_even_with_the_token(server):
    own = "%s:%d" % server.address
    for headers in ({"Host": "localhost:1"}, {"Origin": f"http://{own}"}):
        assert server.ask("/api/runs", **headers).status == 200
    origins = ("null", "http://127.0.0.1:1", "http://site.invalid")
    for headers in ({"Host": "site.invalid"}, *({"Origin": origin} for origin in origins)):
        assert server.ask("/api/runs", **headers).status == 403


def test_bad_requests_say_what_is_wrong(project, server):
    run = "/api/runs/" + project.run_node(run="true").report["run"]
    for method, path, status in [
        ("GET", "/api/runs?limit=-1", 400),
        ("GET", f"{run}/node", 400),
        ("GET", f"{run}/node?id=%ff", 404),
        ("GET", f"{run}/journal.db", 404),
        ("GET", "/api/runs/..", 404),
        ("GET", "/api/runs/", 404),
        ("POST", "/api/runs/1/cancel", 404),
        ("GET", f"{run}/cancel", 405),
        ("DELETE", run, 405),
    ]:
        reply = server.ask(path, method)
        assert reply.status == status and json.loads(reply.text)["error"], path
    assert server.ask(f"{run}/cancel", "POST", Content_Length="1000000000").status == 413
    assert server.ask("/api/runs", Padding="x" * 33000).status == 431


def test_stalled_clients_hold_up_neither_a_run_nor_other_clients(project, server):
    first = project.run_node(run="true").report["run"]
    head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n\r\n"
    unread = (f"GET /api/runs/{first} {head}" + f"GET / {head}" * 150).encode()
    with ExitStack() as stack:
        for sent in [b"", b"GET /api/ru"] * 20 + [unread]:
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect(server.address)
            client.sendall(sent)
        second = project.run_node(run="true").report["run"]
        assert server.newest()["run"] == second
        assert client.recv(12) == b"HTTP/1.1 200"


def test_bad_options_are_explained(project, server):
    for arguments, status, words in [
        (["--port", "65536"], 2, "is not a port"),
        (["--port", "0", "--host", ""], 2, "--host is empty"),
        (["--port", "0", "-C", "nowhere"], 2, "no folder 'nowhere'"),
        (["--port", str(server.address[1])], 3, "Address already in use"),
    ]:
        result = project.fleetrun("serve", *arguments)
        assert (result.status, result.stdout) == (status, "") and words in result.stderr
