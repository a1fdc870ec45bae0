"""Where a job may connect. Every server is the test's own, on an address of the loopback interface."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from changes import check, task_plan
from copies import contained_project
from support import missing
from workspaces import require

CHAT = b'data: {"choices": [{"delta": {"content": "done"}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'


@pytest.fixture(autouse=True)
def protections():
    require("private", "processes")


@contextmanager
def serving(address, body=b"hello"):
    """Yields the server's host and port, and the requests that it has had."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            heard.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer((address, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{address}:{server.server_port}", heard
        finally:
            server.shutdown()


def fetch(host, options=""):
    return f"curl -fsS {options} http://{host}/"


def refusals(result):
    return [event["text"] for event in result.archive.events if event["type"] == "connection_refused"]


def test_any_is_the_default(project):
    with serving("127.0.0.1") as (host, _):
        assert project.run(task_plan(project, "auto", fetch(host))).output() == "hello"


@pytest.mark.parametrize("options", ["", "--proxytunnel", "--noproxy '*'"])
def test_none_stops_the_agent_and_its_checks(anyones_project, backend, options):
    project = anyones_project
    with serving("127.0.0.2") as (host, heard):
        command = fetch(host, options)
        plan = task_plan(project, backend, f"{command} || true", network="none", verify=[check(command)])
        assert (project.run(plan).error(), heard) == ("VERIFY_FAILED", [])


@pytest.mark.parametrize("options", ["", "--proxytunnel"])
def test_a_list_allows_its_hosts_and_a_refusal_is_an_event_and_a_hint(anyones_project, backend, options):
    project = anyones_project
    with serving("127.0.0.2") as (listed, _), serving("127.0.0.3") as (other, heard):
        verify = [check(fetch(other, options))]
        plan = task_plan(project, backend, fetch(listed, options), network=["127.0.0.2"], verify=verify)
        result = project.run(plan)
    assert (result.node["output"], heard, refusals(result)) == ("hello", [], [other])
    assert not missing(result.node["error"]["hint"], other, "`network`")


def test_a_listed_port_of_localhost_needs_no_proxy(project):
    with serving("127.0.0.1", b"x" * 3_000_000) as (host, _):
        steps = fetch(host, "--noproxy '*'") + " | wc -c"
        plan = task_plan(project, "auto", steps, network=[host.replace("127.0.0.1", "localhost")])
        assert project.run(plan).output() == "3000000"


def test_setup_keeps_the_network(project):
    with serving("127.0.0.2") as (host, heard):
        plan = task_plan(project, "auto", "true", network="none", setup=fetch(host))
        assert (project.run(plan).status, heard) == (0, ["/"])


@pytest.mark.parametrize("limit", ["role", "policy"])
def test_a_node_cannot_widen_its_role_or_the_policy(project, limit):
    with serving("127.0.0.2") as (host, heard):
        plan = task_plan(project, "auto", fetch(host), network="any")
        (plan["nodes"]["task"] if limit == "role" else plan["fleet"])[limit] = {"network": "none"}
        assert (refusals(project.run(plan)), heard) == ([host], [])


@pytest.mark.parametrize("keys", [{"network": "none"}, {"hidden": ["secret.txt"]}])
def test_a_local_model_stays_reachable(project, keys):
    project.write("secret.txt", "made-up")
    with serving("127.0.0.1", CHAT) as (host, _):
        agent = {"uses": "openai", "model": "small", "base_url": f"http://{host}/v1"}
        plan = {"fleet": {"agents": {"coder": agent}}, "nodes": {"task": {"prompt": "Say done.", **keys}}}
        assert project.run(plan).output() == "done"


def test_a_command_agent_under_hidden_must_state_its_network(project):
    project.write("secret.txt", "made-up")
    result = project.run(task_plan(project, "auto", "true", hidden=["secret.txt"]), report=False)
    assert result.status == 2 and "give the node a `network`" in result.stderr


def test_the_users_own_proxy_carries_what_is_allowed(project):
    with serving("127.0.0.1") as (proxy, heard):
        steps = [fetch("listed.example"), fetch("other.example") + " || true"]
        plan = task_plan(project, "auto", steps, network=["listed.example"])
        assert project.run(plan, env={"http_proxy": f"http://{proxy}"}).output() == "hello"
    assert heard == ["http://listed.example/"]


def test_a_machine_that_cannot_enforce_it_refuses_the_node(tmp_path):
    project = contained_project(tmp_path)
    result = project.run(task_plan(project, "auto", "touch ran", network="none"))
    assert (result.error(), project.has("ran")) == ("POLICY_DENIED", False)


@pytest.mark.parametrize("value", ["nothing", ["https://example.com"], ["any", "example.com"], None])
def test_a_bad_value_is_an_error_with_its_place(project, value):
    result = project.run(task_plan(project, "auto", "true", network=value), report=False)
    assert result.status == 2 and not missing(result.stderr, "plan.yaml:", "hint")
