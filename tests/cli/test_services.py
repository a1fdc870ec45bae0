"""Servers that run inside a node's workspaces, on the code under test."""

import socket

import pytest
from changes import agent, check, files, plan_of, task_plan
from copies import contained_project
from support import HANG, missing, run_logs
from workspaces import require

SERVER = """
    import http.server, pathlib, sys
    word = pathlib.Path("word.txt").read_text()
    assert word.strip() != "crash", "the word is bad"
    log = open("server.log", "a", buffering=1)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            log.write("asked\\n")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(word.encode())

    server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("listening")
    server.serve_forever()
"""


@pytest.fixture
def port():
    require("private", "processes")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def web(project, port, word="old", ready=None):
    project.write("server.py", SERVER)
    project.write("word.txt", word)
    return {"web": {"run": f"/usr/bin/python3 server.py {port}", "ready": ready or {"port": port}}}


def answers(port, word):
    return check(f"curl -fsS http://localhost:{port}/ | grep -x {word}")


def test_checks_reach_the_new_code_and_the_agent_has_a_server_too(anyones_project, backend, port):
    project = anyones_project
    steps = [f"curl -fsS localhost:{port}", "echo new > word.txt"]
    plan = task_plan(project, backend, steps, services=web(project, port), verify=[answers(port, "new")])
    result = project.run(plan)
    assert (result.output(), files(result), project.processes()) == ("old", {"word.txt": "modified"}, [])
    assert [path.name for path in run_logs(project, "*check-web")] == ["task.1.check-web"]


def test_a_file_that_the_service_made_is_the_agents_if_the_plan_names_it(project, port):
    keys = {"services": web(project, port), "writes": ["server.log"]}
    assert project.run(task_plan(project, "auto", "echo mine > server.log", **keys)).status == 0
    assert project.read("server.log") == "mine\n"


def test_ten_nodes_use_one_port_and_none_reaches_anothers_server(project, port):
    with socket.create_server(("127.0.0.1", port)):
        nodes = {}
        for i in range(10):
            project.write(f"{i}/server.py", SERVER)
            project.write(f"{i}/word.txt", "old")
            keys = {"services": web(project, port), "verify": [answers(port, f"new{i}")]}
            nodes[f"n{i}"] = agent(f"echo new{i} > word.txt", dir=str(i), writes=["word.txt"], **keys)
        assert project.run(plan_of(project, "auto", nodes, concurrency=10)).status == 0


def test_another_loopback_address_is_the_workspaces_own_too(anyones_project, port):
    project = anyones_project
    services = web(project, port, ready={"matches": "listening"})
    project.write("server.py", SERVER.replace("127.0.0.1", "127.0.0.2"))
    verify = [check(f"curl -fsS -m 5 127.0.0.2:{port} | grep -x new")]
    with socket.create_server(("127.0.0.2", port)):
        plan = task_plan(project, "auto", "echo new > word.txt", services=services, verify=verify)
        assert project.run(plan).status == 0


def test_a_server_that_the_change_breaks_is_repaired_from_its_log(project, port):
    second = "grep -q 'the word is bad' && echo new > word.txt"
    keys = {"services": web(project, port), "verify": [answers(port, "new")], "repair": 2}
    result = project.run(task_plan(project, "auto", "echo crash > word.txt", second, **keys))
    assert (result.status, project.read("word.txt")) == (0, "new\n")


def test_an_agent_may_mend_a_server_that_does_not_start(project, port):
    keys = {"services": web(project, port, "crash"), "verify": [answers(port, "new")]}
    result = project.run(task_plan(project, "auto", "echo new > word.txt", **keys), report=False)
    assert result.status == 0 and "the service `web` exited with 1" in result.console


@pytest.mark.parametrize("ready", [{"matches": "^listening"}, {"file": "server.log", "matches": "ing$"}])
def test_other_signs_of_readiness(project, port, ready):
    assert project.run_node(services=web(project, port, ready=ready), **answers(port, "old")).status == 0


@pytest.mark.parametrize(
    "service, message",
    [
        ({"run": HANG, "ready": {"port": 9, "timeout": "100ms"}}, "nothing answered on port 9"),
        ({"run": "no-such-server", "ready": {"port": 9}}, "cannot start"),
        ({"run": f"{HANG} &", "shell": True, "ready": {"port": 9}}, "foreground"),
    ],
)
def test_a_command_does_not_run_without_its_service(project, port, service, message):
    result = project.run_node(run="touch ran", services={"db": service})
    assert not missing(str(result.node["error"]), "the service `db`", message)
    assert (project.has("ran"), project.processes(), result.stopped_early) == (False, [], True)


def test_a_time_limit_stops_the_services(project, port):
    plan = task_plan(project, "auto", HANG, services=web(project, port))
    result = project.run({**plan, "timeout": "1s"})
    assert (result.status != 0, project.processes(), result.stopped_early) == (True, [], True)


def test_without_namespaces_nodes_take_turns_and_refuse_a_strangers_server(tmp_path, port):
    project = contained_project(tmp_path)
    keys = {"services": web(project, port), "verify": [answers(port, "old")]}
    plan = plan_of(project, "auto", {name: agent(f"touch {name}", writes=[name], **keys) for name in "ab"})
    assert project.run(plan).statuses == {"a": "passed", "b": "passed"}
    with socket.create_server(("127.0.0.1", port)):
        assert "another server already answers" in project.run(plan).nodes["a"]["error"]["message"]


@pytest.mark.parametrize("script, warns", [("./serve &", True), ("a & b & wait", False), ("a && b", False)])
def test_check_warns_of_a_server_on_the_users_tree(project, script, warns):
    nodes = {"up": {"run": script, "shell": True}, "task": agent("true", needs="up", verify=[check("true")])}
    project.write("plan.yaml", plan_of(project, "auto", nodes))
    assert ("`services`" in project.fleetrun("check", "plan.yaml").console) == warns
