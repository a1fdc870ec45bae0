"""`uses: openai` and `uses: anthropic`, against servers on the loopback interface."""

import json
import socket
import sys
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import HANG, REPOSITORY, eventually, missing

sys.path.append(str(REPOSITORY / "tests/mock"))
from mock_model import MockModel  # noqa: E402

KEY = "sk-made-up-for-this-test"
MARKUP = '<tool_call>{"name": "read", "arguments": {"path": "a.txt"}}</tool_call>'


@pytest.fixture(params=["openai", "anthropic"])
def api(request):
    return request.param


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with MockModel(tmp_path_factory.mktemp("model")) as started:
        yield started


class Verbatim(BaseHTTPRequestHandler):
    """Sends the server's `replies` as they are, as (status, headers, body), and notes each request."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append({"path": self.path, "headers": self.headers, "body": body})
        status, headers, text = self.server.replies.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Verbatim) as made:
        made.requests, made.replies, made.url = [], [], f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.shutdown()


def streamed(*events):
    return 200, {}, "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def blocks(*content):
    """A reply in Anthropic's format."""
    starts = [{"type": "content_block_start", "index": i, "content_block": b} for i, b in enumerate(content)]
    return streamed(*starts, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}})


def saying(api, text):
    if api == "anthropic":
        return blocks({"type": "text", "text": text})
    return streamed({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]})


def use(name, **arguments):
    return {"name": name, "input": arguments}


def run(project, api, url, agent=None, fleet=None, **keys):
    agents = {"direct": {"uses": api, "base_url": url, "model": "small", **(agent or {})}}
    task = {"agent": "direct", "prompt": "Mend the widget.", **keys}
    plan = {"fleet": {"agents": agents, **(fleet or {})}, "nodes": {"task": task}}
    return project.run(plan, env={"MODEL_LOGIN": KEY, f"{api.upper()}_API_KEY": "another-key"})


def run_alone(project, api, url):
    """The agent's exit status and events, with no runner that would start it again."""
    with project.write("prompt.txt", "Hello.").open() as prompt:
        result = project.fleetrun("__model", f"--api={api}", f"--base-url={url}", "--tools=1", stdin=prompt)
    return result.status, [json.loads(line) for line in result.stdout.splitlines()]


def events(result, kind):
    return [event for event in result.archive.events if event["type"] == kind]


def outputs_of(project, model, *calls, **keys):
    """What each call gives the model."""
    model.play({"tools": calls}, "Done.")
    assert run(project, "openai", model.url, **keys).output() == "Done."
    return [message["content"] for message in model.requests[1]["body"]["messages"][2:]]


def test_work_with_every_tool_passes_its_check_and_lands(project, model, api, backend):
    project.write("src/a.txt", "one\nbroken\n")
    model.play(
        {"text": "Looking.", "tools": [use("search", pattern="^bro"), use("read", path="src/a.txt")]},
        {"tool": use("edit", path="src/a.txt", old_text="broken", new_text="mended")},
        {"tool": use("create", path="src/new/b.txt", content="é\n")},
        {"tool": use("shell", command="cat src/a.txt src/new/b.txt")},
        {"text": "Done.", "usage": {"input": 600, "cached": 500, "output": 20}},
    )
    result = run(
        project, api, model.url, {"price": {"input": 1000, "output": 0}},
        workspace=backend, writes=["src/**"], verify=[{"run": "grep mended src/a.txt"}],
    )
    assert result.output() == "Done."
    assert (project.read("src/a.txt"), project.read("src/new/b.txt")) == ("one\nmended\n", "é\n")
    assert [call["tool"] for call in events(result, "tool_call")] == "search read edit edit shell".split()
    assert not missing(model.heard(), "Mend the widget.", "Looking.", "src/a.txt:2:broken", r"mended\né")
    assert len(events(result, "usage")) == 5
    assert result.node["usage"] == {"input_tokens": 1000, "output_tokens": 100, "cost": pytest.approx(1)}


def test_tools_are_held_to_the_view(project, model, backend, outside):
    [output] = outputs_of(project, model, use("create", path=f"{outside}/a", content="a"), workspace=backend)
    assert "Error: cannot write" in output and not (outside / "a").exists()


def test_only_the_roles_tools_are_offered_and_another_is_never_run(project, model, api):
    model.play({"tools": [use("shell", command="touch ran"), use("read", path="plan.yaml")]}, "Done.")
    result = run(project, api, model.url, role={"tools": ["read", "search"]})
    offered = [tool.get("function", tool)["name"] for tool in model.requests[0]["body"]["tools"]]
    assert offered == ["read", "search"]
    assert "'shell', which its role forbids" in result.node["error"]["message"]
    assert not events(result, "tool_result") and not project.has("ran")


def test_a_role_with_no_tools_sends_no_list(project, server, api):
    server.replies = [saying(api, "Done.")]
    assert run(project, api, server.url, role={"tools": []}).output() == "Done."
    assert "tools" not in server.requests[0]["body"]


def test_a_denied_program_is_never_started(project, model):
    model.play({"tool": use("shell", command="true && touch ran")}, "Done.")
    result = run(project, "openai", model.url, fleet={"policy": {"deny_programs": ["touch"]}})
    assert "denies the program 'touch'" in result.node["error"]["message"]
    assert not events(result, "tool_result")


def test_a_call_past_the_roles_limit_is_never_run(project, model):
    model.play({"tools": [use("search"), use("search", glob="*.c")]}, "Done.")
    result = run(project, "openai", model.url, role={"max_tool_calls": 1})
    assert "more than its 1 tool calls" in result.node["error"]["message"]
    assert len(events(result, "tool_result")) == 1


def test_a_loop_is_stopped(project, model, api):
    model.play({"tool": use("read", path="plan.yaml"), "repeat": "forever"})
    assert "the same call 4 times" in run(project, api, model.url).node["error"]["message"]


def test_mistaken_calls_are_explained_to_the_model(project, model):
    project.write("twice.txt", "a a")
    project.write("binary", b"a\0b")
    mistakes = {
        "no such tool": use("browse"),
        "`path` needs": use("read"),
        "not a JSON object": {"name": "read", "input": [1]},
        "No such file": use("read", path="absent"),
        "not a regular file": use("read", path="."),
        "not text": use("read", path="binary"),
        "more than once": use("edit", path="twice.txt", old_text="a", new_text="b"),
        "is not in": use("edit", path="twice.txt", old_text="", new_text="b"),
        "parenthesis": use("search", pattern="("),
        "oops\n\nError: exit status 3": use("shell", command="echo oops >&2; exit 3"),
    }
    outputs = outputs_of(project, model, *mistakes.values())
    assert [want for want, output in zip(mistakes, outputs, strict=True) if want not in output] == []
    assert project.read("twice.txt") == "a a"


def test_the_options_of_the_file_tools(project, model):
    project.write("src/a.c", "x\ny\nx\n")
    project.write("src/b.txt", "x\n")
    project.write("node_modules/c.c", "x\n")
    assert outputs_of(
        project, model,
        use("search", glob="*.{c,h}"),
        use("search", pattern="x", path="src", glob="*.txt"),
        use("read", path="src/a.c", offset=2, limit=1),
        use("edit", path="src/a.c", old_text="x", new_text="xx", replace_all=True),
    )[:3] == ["src/a.c\n", "src/b.txt:1:x\n", "y\n[there is more: read on with offset 3]"]
    assert project.read("src/a.c") == "xx\ny\nxx\n"


def test_outputs_are_bounded(project, model):
    project.write("long.txt", "a line\n" * 100_000)
    project.write("wide.txt", "é" * 100_000)
    calls = [use("read", path="long.txt"), use("read", path="wide.txt"), use("search", pattern="line")]
    outputs = outputs_of(project, model, *calls, use("shell", command=r"seq 500000; printf '\377\0end'"))
    assert [30_000 < len(output.encode()) < 34_000 for output in outputs] == [True] * 4
    assert outputs[3].startswith("1\n2\n") and outputs[3].endswith("500000\n\ufffd\ufffdend")


def test_a_command_has_a_time_limit_and_a_background_job_holds_nothing_up(project, model):
    slow = use("shell", command=f"echo a; {HANG}", timeout_seconds=1)
    outputs = outputs_of(project, model, slow, use("shell", command=f"{HANG} & echo b"))
    assert outputs == ["a\n\nError: stopped at its time limit of 1 s", "b\n"]
    assert eventually(lambda: not project.processes())


def test_a_time_out_leaves_no_process(project, model, backend):
    model.play({"tool": use("shell", command=HANG)})
    result = run(project, "openai", model.url, timeout="1s", workspace=backend)
    assert result.error() == "TIMEOUT" and result.stopped_early
    assert eventually(lambda: not project.processes())


@pytest.mark.parametrize("suffix", ["", "/v1/"])
def test_the_key_comes_from_key_env_alone(project, server, api, suffix):
    server.replies = [saying(api, "Done.")] * 2
    run(project, api, server.url + suffix, {"key_env": "MODEL_LOGIN"})
    run(project, api, server.url + suffix)
    sent = [(each["headers"]["authorization"], each["headers"]["x-api-key"]) for each in server.requests]
    assert sent == [(f"Bearer {KEY}", None) if api == "openai" else (None, KEY), (None, None)]
    assert server.requests[0]["path"] == ("/v1/chat/completions" if api == "openai" else "/v1/messages")
    assert server.requests[0]["headers"]["anthropic-version"] == (None if api == "openai" else "2023-06-01")


def test_the_key_is_hidden_from_the_shell(project, model, backend):
    look = use("shell", command="env; cat /proc/$PPID/cmdline /proc/$PPID/environ")
    [output] = outputs_of(project, model, look, agent={"key_env": "MODEL_LOGIN"}, workspace=backend)
    assert "--key-env=MODEL_LOGIN" in output and KEY not in output


def test_a_redirect_is_not_followed(project, server, api):
    server.replies = [(307, {"location": f"{server.url}/elsewhere"}, ""), saying(api, "Done.")]
    assert "HTTP 307: redirects are not followed" in run(project, api, server.url).node["error"]["message"]
    assert len(server.requests) == 1


@pytest.mark.parametrize("uses, name, effort, fields", [
    ("openai", "small", None, {}),
    ("openai", "small", "off", {"reasoning_effort": "none"}),
    ("openai", "small", "high", {"reasoning_effort": "high"}),
    ("anthropic", "new", None, {}),
    ("anthropic", "new", "off", {"thinking": {"type": "disabled"}}),
    ("anthropic", "new", "max", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}}),
    ("anthropic", "claude-haiku-4-5", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
])
def test_effort(project, model, uses, name, effort, fields):
    model.play("Done.")
    run(project, uses, model.url, {"model": name}, **({"effort": effort} if effort else {}))
    body = model.requests[0]["body"]
    sent = {key: body[key] for key in ("reasoning_effort", "thinking", "output_config") if key in body}
    assert (body["model"], sent) == (name, fields)


def test_thinking_goes_back_unchanged_and_results_share_a_message(project, server):
    content = [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "ZGF0YQ=="},
        {"type": "tool_use", "id": "a", "name": "search", "input": {}},
        {"type": "tool_use", "id": "b", "name": "read", "input": {}},
    ]
    server.replies = [blocks(*content), saying("anthropic", "Done.")]
    assert run(project, "anthropic", server.url).output() == "Done."
    _, recalled, results = server.requests[1]["body"]["messages"]
    assert recalled == {"role": "assistant", "content": content}
    assert {each["tool_use_id"]: each["is_error"] for each in results["content"]} == {"a": False, "b": True}


@pytest.mark.parametrize("fault", [{"status": 429}, {"status": 529}, {"tool": use("search"), "drop": True}])
def test_a_passing_fault_is_retried_in_place(project, model, api, fault):
    model.play({"tool": use("read", path="plan.yaml")}, fault, "Done.")
    result = run(project, api, model.url)
    assert (result.output(), result.node["attempts"]) == ("Done.", 1)
    assert (len(events(result, "provider_fault")), len(events(result, "tool_call"))) == (1, 1)
    assert model.heard(1) == model.heard(2)


def test_an_overload_within_a_stream_is_retried(project, server):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.replies = [streamed(overloaded), saying("anthropic", "Done.")]
    result = run(project, "anthropic", server.url)
    assert (result.output(), result.node["attempts"]) == ("Done.", 1)
    assert len(events(result, "provider_fault")) == 1


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_honoured(project, model, form):
    moment = int(time.time()) + 3
    after = "2" if form == "seconds" else formatdate(moment, usegmt=True)
    model.play({"status": 429, "headers": {"retry-after": after}}, "Done.")
    assert run(project, "openai", model.url).output() == "Done."
    first, second = model.requests
    assert second["ms"] - first["ms"] >= 2000 if form == "seconds" else time.time() >= moment


def test_a_long_wait_is_left_to_the_runner(project, model):
    model.play({"status": 429, "headers": {"retry-after": "3600"}}, "Done.")
    status, [error] = run_alone(project, "openai", model.url)
    assert (status, error["status"], error["retry_after"]) == (1, 429, 3600)


def test_it_gives_up_after_three_retries(project, model):
    model.play({"status": 503, "repeat": "forever"})
    status, errors = run_alone(project, "anthropic", model.url)
    assert (status, [error["status"] for error in errors]) == (1, [503] * 4)
    assert model.requests[3]["ms"] - model.requests[2]["ms"] >= 2000


def test_a_server_that_is_down_is_tried_again(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        status, errors = run_alone(project, "openai", f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert status == 1 and ["connection failed" in error["text"] for error in errors] == [True] * 4


@pytest.mark.parametrize("status, text, reason", [
    (400, "Too long.", "HTTP 400"),
    (401, "Who are you?", "was refused"),
    (403, "Not for you.", "was refused"),
    (429, "You exceeded your current quota.", "quota is spent"),
])
def test_what_will_not_pass_ends_at_once(project, model, api, status, text, reason):
    model.play({"status": status, "message": text}, "Done.")
    result = run(project, api, model.url)
    assert result.status and not missing(result.console, reason, text)
    assert len(model.requests) == 1


@pytest.mark.parametrize("turn, reason", [
    ({"text": "Half of", "stop": "max_tokens"}, "cut off"),
    ({"tool": use("shell", command="touch ran"), "stop": "max_tokens"}, "cut off"),
    ({"text": " "}, "empty"),
    ({"text": "x" * 3_000_000}, "too large"),
])
def test_an_unusable_reply_is_no_success(project, model, api, turn, reason):
    model.play(turn)
    result = run(project, api, model.url)
    assert result.error() == "AGENT_ERROR" and reason in result.node["error"]["message"]
    assert not events(result, "tool_call")


def test_markup_gets_one_correction(project, model, api):
    model.play(MARKUP, "Done.")
    assert run(project, api, model.url).output() == "Done."
    assert "nothing was run" in model.heard()
    model.play(MARKUP, MARKUP, "Done.")
    assert "tool call as text" in run(project, api, model.url).node["error"]["message"]
    assert len(model.requests) == 2
