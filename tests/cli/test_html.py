"""`--html`: the file, and the data in it. tests/extended/test_page.py opens it in a browser."""

import base64
import hashlib
import json
import re
from html.parser import HTMLParser

import pytest
from support import MIB, answer, call, shell

MARKUP = "</script><!--<script><img src=x onerror=alert(1)>"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], {}
        self.feed(text)
        self.run = json.loads(self.texts["run-data"])
        lines = self.texts["node-data"].split("\n")[:-1]
        self.details = {node["id"]: node for node in map(json.loads, lines)}
        self.rows = {row["id"]: row for row in self.run["rows"]}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        tag, attributes = self.tags[-1] if self.tags else ("", {})
        self.texts.setdefault(attributes.get("id", tag), data)

    def ids(self, places):
        return [self.run["rows"][place]["id"] for place in places]


def page_of(project, plan, **options):
    result = project.run(plan, "--html", "../page.html", **options)
    return result, Page(project.read("../page.html"))


def test_its_root_causes_are_the_consoles_and_allowed_failures_follow(project):
    nodes = {"lint": {"run": "false", "allow_failure": True}, "test": {"run": "false"}}
    result, page = page_of(project, {"nodes": nodes})
    assert [cause["id"] for cause in page.run["causes"]] == ["test", "lint"]
    assert page.run["counted_causes"] == 1 and "root causes: test\n" in result.stderr


def mender(project, *steps, **keys):
    project.write("a.txt", "old\n")
    return project.agent_plan([*steps, "echo new > a.txt", answer()], writes=["a.txt"], **keys)


def test_every_command_writes_the_same_bytes(project):
    result, page = page_of(project, mender(project, verify=[{"run": "false"}], repair=2))
    first, archive = project.read("../page.html"), str(project.root / result.report["archive"])
    for command in (["report"], ["report", archive], ["replay", archive], ["replay", archive, "--recheck"]):
        project.fleetrun(*command, "--html", "../again.html", env={"TZ": "Asia/Tokyo"})
        assert project.read("../again.html") == first, command
        (project.root / "../again.html").unlink()
    assert all(page.run[key] == value for key, value in result.report.items() if key != "nodes")
    project.fleetrun("resume", "--html", "../again.html")
    assert len(Page(project.read("../again.html")).details["task"]["attempts"]) > 2


def test_an_attempt_has_its_prompt_trace_diff_and_checks(project):
    plan = mender(project, call("read", "its text", path="a.txt"), verify=[{"name": "never", "run": "false"}])
    attempt = page_of(project, plan)[1].details["task"]["attempts"][0]
    assert "Mend the widget." in attempt["prompt"] and "-old\n+new\n" in attempt["diff"]
    assert [step["kind"] for step in attempt["steps"]] == ["call", "result", "answer"]
    assert [(check["name"], check["passed"]) for check in attempt["checks"]] == [("never", False)]


def test_markup_stays_data_and_the_policy_allows_only_our_script(project):
    _, plain = page_of(project, {"nodes": {"task": {"run": "true"}}})
    node = {"matrix": {"x": ["<b>"]}, "run": ["sh", "-c", 'printf "%s\\377\\0" "$0"; exit 1', MARKUP]}
    _, page = page_of(project, {"name": MARKUP, "nodes": {"cell": node}})
    assert page.tags == plain.tags
    assert page.run["name"] == MARKUP and MARKUP in page.run["causes"][0]["evidence"]
    (policy,) = [attributes["content"] for _, attributes in page.tags if "http-equiv" in attributes]
    for kind in ("script", "style"):
        digest = base64.b64encode(hashlib.sha256(page.texts[kind].encode()).digest()).decode()
        assert f"{kind}-src 'sha256-{digest}';" in policy
    assert "default-src 'none'" in policy and "connect-src 'none'" in policy


def test_a_secret_is_not_in_the_page(project):
    plan = project.agent_plan(['echo "$KEY" | tee a.txt'], writes=["a.txt"], secrets=["KEY"])
    _, page = page_of(project, plan, env={"KEY": "opensesame-12345"})
    assert "a.txt" in page.details["task"]["attempts"][0]["diff"]
    assert "opensesame" not in project.read("../page.html")


def test_causes_that_failed_the_run_come_first(project):
    nodes = {
        "lint": {"run": "false", "allow_failure": True},
        "build": shell("echo no such header >&2; exit 2"),
        "test": {"run": "true", "needs": ["build"]},
    }
    _, page = page_of(project, {"nodes": nodes})
    first, second = page.run["causes"]
    assert (first["id"], second["id"]) == ("build", "lint")
    assert "no such header" in first["evidence"] and first["error"]["hint"]
    assert (first["command"], second["command"]) == ("echo no such header >&2; exit 2", "false")
    assert page.rows["test"]["note"] == "blocked by build"


def test_the_critical_path_follows_the_need_that_ended_last(project):
    needs = {"a": [], "b": ["a"], "c": ["b"], "end": ["a", "c", "b"]}
    _, page = page_of(project, {"nodes": {name: {"run": "true", "needs": of} for name, of in needs.items()}})
    assert page.ids(page.run["critical"]) == ["end", "c", "b", "a"]
    assert page.ids(page.rows["c"]["needs"]) == ["b"]


def test_trials_stand_under_their_owner(project):
    _, page = page_of(project, project.agent_plan([answer()], trials=3, verify=[{"run": "true"}]))
    assert page.ids(row["owner"] for row in page.run["rows"] if "owner" in row) == ["task"] * 3
    assert (page.rows["task"]["passed"], page.rows["task"]["scored"]) == (3, 3)


def test_long_output_keeps_its_ends(project):
    _, page = page_of(project, {"nodes": {"task": shell("seq 100000")}})
    output = page.details["task"]["attempts"][0]["output"]
    assert re.fullmatch(r"1\n2\n.*\n100000", output, re.S) and len(output) < 66 * 1024
    assert len(project.read("../page.html")) < MIB / 4


def test_a_long_trace_keeps_its_ends_and_what_is_cited(project):
    reads = [call("read", path=f"{number}.txt") for number in range(300)]
    plan = project.agent_plan([reads[:150], call("edit", path="a.txt"), reads[150:], answer()])
    plan["nodes"]["task"].update(verify=[{"run": "false"}], repair=1)
    detail = page_of(project, plan)[1].details["task"]
    steps = detail["attempts"][0]["steps"]
    assert len(steps) < 603 == len(steps) + sum(step.get("left_out", 0) for step in steps)
    (blamed,) = [step for step in steps if step["event"] == detail["attribution"]["blame"]["step"]]
    assert blamed["label"].startswith("edit") and blamed["left_out"]


@pytest.mark.parametrize("path, status", [("plan.yaml", 2), ("/dev/full", 3)])
def test_a_page_that_cannot_be_written_is_an_error(project, path, status):
    result = project.run({"nodes": {"task": {"run": "true"}}}, "--html", path)
    assert result.status == status and path in result.stderr


def test_a_cause_that_passed_shows_the_check_that_it_broke(project):
    plan = mender(project)
    check = {"name": "old", "run": ["sh", "-c", "cat a.txt; grep -q old a.txt"]}
    plan["nodes"]["after"] = {"run": "true", "needs": ["task"], "writes": [], "verify": [check]}
    _, page = page_of(project, plan)
    (cause,) = page.run["causes"]
    assert (cause["id"], cause["broke"], page.rows["task"]["status"]) == ("task", ["after"], "passed")
    assert "new" in cause["evidence"]
