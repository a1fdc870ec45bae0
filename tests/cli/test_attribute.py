"""`fleetrun attribute`: what it reads and prints. tests/unit/test_import.c has each format's steps."""

import csv
import io
import json
import os

import pytest
from support import REPOSITORY, answer, call, missing

TRACES = REPOSITORY / "tests/fixtures/traces"
STREAMS = REPOSITORY / "tests/fixtures/streams"


def chat(agent="coder", text="It is 29."):
    return [{"role": "user", "content": "Count them."}, {"role": "assistant", "name": agent, "content": text}]


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def printed(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def attribute(project, *arguments, **options):
    result = project.fleetrun("attribute", "--json", *arguments, **options)
    assert (result.status, result.stderr) == (0, "")
    return printed(result)


@pytest.fixture
def run(project):
    """A run in which one agent passes, one breaks its role, one has a bad key, and a command crashes."""
    agents = {
        "good": project.stand_in([answer()]),
        "rogue": project.stand_in([call("edit", path="a.c"), answer()]),
        "locked": project.stand_in([{"type": "error", "status": 401, "text": "bad key"}]),
    }
    nodes = {name: {"agent": name, "prompt": "Look.", "role": {"tools": ["read"]}} for name in agents}
    nodes["crash"] = {"run": "false"}
    nodes["fine"] = {"run": "true"}
    nodes["later"] = {"agent": "good", "prompt": "Look.", "needs": ["crash"]}
    return project.run({"fleet": {"agents": agents}, "nodes": nodes})


@pytest.mark.parametrize("name", ["who-and-when", "openai", "responses", "anthropic"])
def test_a_format_is_told_by_its_shape_however_it_was_saved(project, name):
    text = (TRACES / f"{name}.json").read_text()
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        project.write(f"logs/{encoding}.txt", text.replace("\n", "\r\n").encode(encoding))
    clean, *saved = attribute(project, TRACES / f"{name}.json", "logs")
    assert clean["format"] == name.replace("responses", "openai") and clean["blame"]
    assert [{**each, "file": clean["file"]} for each in saved] == [clean] * 3


def test_labels_change_nothing(project):
    log = json.loads((TRACES / "who-and-when.json").read_text())
    for step in range(6):
        labels = {"mistake_agent": "Coder", "mistake_step": str(step), "ground_truth": str(24 + step)}
        project.write(f"logs/{step}", {**log, **labels, "is_correct": step % 2 == 0})
    found = attribute(project, TRACES / "who-and-when.json", "logs")
    assert len({json.dumps({**each, "file": ""}) for each in found}) == 1


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini", "opencode", "dsh"])
def test_a_stream_is_told_by_its_shape_and_a_provider_fault_is_kept_apart(project, cli):
    found = {os.path.basename(each["file"]): each for each in attribute(project, STREAMS / cli)}
    assert {each["format"] for each in found.values()} == {cli}
    assert found["read-edit-shell.jsonl"]["blame"]["agent"] == cli
    assert "cause" not in found["http-429-then-ok.jsonl"]
    for name, cause in {"http-401.jsonl": "auth", "http-429.jsonl": "rate_limit"}.items():
        assert (found[name]["cause"], found[name]["primary"], found[name]["blame"]) == (cause, None, None)


def test_an_archive_its_events_and_the_stored_run_agree_with_the_report(project, run):
    project.write("renamed", (project.root / run.report["archive"]).read_bytes())
    project.write("events", run.archive.files["events.jsonl"])
    found = attribute(project, "renamed", "events", "latest", run.report["run"], ".fleetrun")
    assert [{**each, "file": ""} for each in found] == [{**found[0], "file": ""}] * 5
    nodes = {node["node"]: node for node in found[0]["nodes"]}
    assert {name: (node["status"], node.get("cause")) for name, node in nodes.items()} == {
        "good": ("passed", None),
        "rogue": ("failed", None),
        "locked": ("failed", "auth"),
        "crash": ("failed", "EXIT_NONZERO"),
        "later": ("skipped", None),
    }
    assert found[0]["node"] == run.report["root_causes"][0] == "rogue"
    for key in ("blame", "primary", "signals"):
        assert found[0][key] == nodes["rogue"][key] == run.nodes["rogue"]["attribution"][key]
    text = project.fleetrun("attribute", "latest").stdout
    assert not missing(text, "rogue: failed", "mode: FM-1.2", "edit: a.c", "hint: ", "cause: auth")


def test_a_run_that_passed_blames_nobody(project):
    project.run_agent([answer()])
    [found] = attribute(project, "latest")
    assert (found["status"], found["blame"], found["primary"], found["signals"]) == ("passed", None, None, [])


def test_a_summary_counts_each_trace_once(project, run):
    project.write("chat.json", chat())
    [summary] = attribute(project, "--summary", "latest", "chat.json")
    counts = dict(traces=6, classified=1, unclassified=1, infrastructure=2, passed=1, unfinished=1)
    assert {key: summary[key] for key in counts} == counts
    assert "small sample" in summary["warning"] and len(summary["modes"]) == 14
    mode = summary["modes"]["FM-1.2"]
    assert [mode[key] for key in ("count", "share", "low", "high", "paper")] == [1, 1, 0.2065, 1, 0.015]
    text = project.fleetrun("attribute", "--summary", *["latest"] * 30).stdout
    assert "30  100.0%  88.6 to 100.0%    1.5%" in text and "warning" not in text


def test_a_folder_is_walked_in_byte_order_past_links_and_other_files(project):
    for name in ("b", "B", "a/z", "é", ".git/hidden"):
        project.write(f"logs/{name}", chat())
    project.write("logs/LICENSE", "[Free] to use.\n")
    project.write("logs/package.json", {"name": "logs"})
    project.write("logs/image", bytes(range(255, -1, -1)))
    os.mkfifo(project.root / "logs/pipe")
    for link, target in {"a/up": "..", "gone": "nowhere", "self": "self"}.items():
        (project.root / "logs" / link).symlink_to(target)
    assert [each["file"] for each in attribute(project, "logs")] == ["logs/B", "logs/a/z", "logs/b", "logs/é"]


def test_json_lines_go_on_past_a_bad_line(project):
    path = project.write("all", "{oops}\n" + lines(chat("a"), {}) + "\n" + lines({"messages": chat("b")}))
    with path.open() as stdin:
        result = project.fleetrun("attribute", "--json", "-", stdin=stdin)
    assert [(each["line"], each["blame"]["agent"]) for each in printed(result)] == [(2, "a"), (5, "b")]
    assert result.status == 2 and not missing(result.stderr, "-:1:5: not valid JSON", "-:3: not a trace")


def test_a_large_document_reads_like_a_small_one(project):
    project.write("small", {"messages": chat()})
    project.write("large", {"notes": ["x" * 2**22, [{"n": n} for n in range(20_000)]], "messages": chat()})
    small, large = attribute(project, "small", "large")
    assert {**large, "file": "small"} == small


def test_messages_may_come_one_a_line(project):
    project.write("log", lines(*chat()))
    [found] = attribute(project, "log")
    assert (found["blame"]["step"], found.get("line")) == (1, None)


def test_a_broken_line_of_a_stream_is_named(project):
    project.write("log", lines(*call("read")) + '{"type": "mess\n' + lines(answer()))
    result = project.fleetrun("attribute", "--json", "log")
    assert (result.status, len(printed(result))) == (2, 1) and "log:3:" in result.stderr


@pytest.mark.parametrize(
    "content, complaint",
    [
        (b"", "bad.json: empty"),
        (b"hello", "bad.json: not JSON"),
        (b'[\n{"role": "user", "content": "a"}\n', "bad.json:3:0: not valid JSON"),
        (json.dumps([*chat(), 7]).encode(), "bad.json: message 2 is not an object"),
        (json.dumps([*chat(), {"content": "a"}]).encode(), "bad.json: message 2 has no `role`"),
        (b"[" * 1500 + b'"a"' + b"]" * 1500, "bad.json: nested deeper than the limit of 1000"),
        (json.dumps([chat(), chat()]).encode(), "bad.json: a list of whole traces"),
        (b"\x28\xb5\x2f\xfd", "bad.json is damaged"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_and_the_rest_go_on(project, content, complaint):
    project.write("logs/bad.json", content)
    project.write("logs/good.json", chat())
    result = project.fleetrun("attribute", "--json", "logs")
    assert result.status == 2 and complaint in result.stderr
    assert [each["file"] for each in printed(result)] == ["logs/good.json"]


def test_what_was_asked_for_is_never_passed_over(project):
    project.write("logs/other.json", {"name": "logs"})
    with open(project.root / "huge", "wb") as huge:
        huge.truncate(2**30 + 1)
    result = project.fleetrun("attribute", "absent", "logs/other.json", "logs", "latest", "huge")
    assert (result.status, result.stdout) == (2, "")
    complaints = ["cannot read absent", "other.json: not a trace", "logs: no traces", "no runs", "1024 MiB"]
    assert not missing(result.stderr, *complaints)


def test_text_from_a_trace_stays_text(project):
    agent = '=HYPERLINK("x"),\x1b[31m\nmode: forged'
    project.write(os.fsdecode(b"\xff\x1b[2J"), chat(agent, "\x1b]0;title\x07\nhint: forged"))
    result = project.fleetrun("attribute", ".", "--csv", "out/rows.csv")
    assert result.status == 0 and not set(result.stdout) & set("\x1b\x07")
    assert not [line for line in result.stdout.splitlines() if line.strip().startswith("mode: forged")]
    assert "\nhint: forged" not in result.stdout.replace("\n  ", "\n")
    [row] = csv.DictReader(io.StringIO(project.read("out/rows.csv")))
    assert (row["agent"], row["step"]) == ("'=HYPERLINK(\"x\"),\nmode: forged", "1")
    assert attribute(project, ".")[0]["blame"]["agent"] == agent


def test_csv_has_a_row_for_each_node_in_any_locale(project, run):
    outputs = {
        project.fleetrun("attribute", "--csv", "-", "latest", env={"LC_ALL": locale}).stdout
        for locale in ("C", "de_DE.UTF-8")
    }
    [rows] = [list(csv.DictReader(io.StringIO(output))) for output in outputs]
    assert [row["node"] for row in rows] == ["good", "rogue", "locked", "crash", "later"]
    assert (rows[1]["mode"], rows[2]["cause"]) == ("FM-1.2", "auth")
    assert all(None not in row and None not in row.values() for row in rows)


@pytest.mark.parametrize("arguments", [["a.json"], ["-", "--json"], ["--json"], ["."]])
def test_csv_takes_no_place_that_is_in_use(project, arguments):
    project.write("a.json", chat())
    result = project.fleetrun("attribute", "--csv", *arguments, "a.json")
    assert (result.status, result.stdout, json.loads(project.read("a.json"))) == (2, "", chat())
