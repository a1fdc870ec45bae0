"""The console, --json and --junit."""

import json
import re
from xml.etree import ElementTree

import pytest

from support import HANG, call, say, shell

MIXED = {
    "name": "mixed",
    "nodes": {
        "compile": {"run": "true"},
        "link": shell("echo undefined symbol hinge >&2; exit 4", needs=["compile"]),
        "package": {"run": "true", "needs": ["link"]},
    },
}

AWKWARD = {
    "every byte": bytes(range(256)),
    "markup": b"]]> </failure> <![CDATA[ &amp; &#0; \"' <!--",
    "terminal codes": b"\x1b[31mred\x1b[0m \x1b]0;title\x07 \x08\x0c\xc2\x9b",
    "bad UTF-8": b"\xc3( \xed\xa0\x80 \xc0\x80 \xf4\x90\x80\x80 \xe2\x82",
    "noncharacters": "\ufffe \uffff".encode(),
    "cut inside a character": "€".encode() * 400_000,
}


def lines_with(result, *words):
    return [line for line in result.console.splitlines() if all(word in line for word in words)]


def junit(project):
    """The test cases by name. Expat accepts only well-formed XML 1.0."""
    root = ElementTree.parse(project.root / "junit.xml").getroot()
    return root, {case.get("name"): case for case in root.iter("testcase")}


def test_console_has_a_line_for_each_node_and_the_evidence_of_a_failure(project):
    result = project.run(MIXED, report=False)
    assert result.status == 1
    for name, word in [("compile", "pass"), ("link", "fail"), ("package", "skip")]:
        assert any(word in line.lower() for line in lines_with(result, name)), result.console
    assert lines_with(result, "undefined symbol hinge")
    assert project.has(re.search(r"\S+\.tar\.zst", result.console).group())


def test_console_explains_an_agents_failure(project):
    plan = project.agent_plan([call("web", query="answers"), HANG], role={"tools": ["read"]}, repair=2)
    hint = project.run(plan).node["repair"]["hint"]
    result = project.run(plan, report=False)
    assert lines_with(result, "ROLE_CONTRACT_VIOLATION")
    assert lines_with(result, "FM-1.2", "Disobey role specification")
    assert lines_with(result, "web")
    assert hint in " ".join(result.console.split())


def test_console_shows_what_a_failing_check_printed(project):
    project.write("test.sh", "echo expected 4, got 5; exit 1")
    plan = project.agent_plan([say("done")], verify=[{"name": "unit tests", "run": "sh test.sh"}])
    result = project.run(plan, report=False)
    assert lines_with(result, "unit tests") and lines_with(result, "expected 4, got 5")


@pytest.mark.parametrize("keys, unverified", [({}, True), ({"verify": [{"run": "true"}]}, False)])
def test_console_marks_an_agent_without_checks(project, keys, unverified):
    result = project.run(project.agent_plan([say("done")], **keys), report=False)
    assert bool(lines_with(result, "task", "unverified")) == unverified


@pytest.mark.parametrize("kind", AWKWARD)
def test_console_stays_short_and_free_of_control_codes(project, kind):
    project.write("bytes", AWKWARD[kind])
    result = project.run({"nodes": {"task": shell("cat bytes; cat bytes >&2; false")}}, report=False)
    assert result.status == 1
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", result.console)
    assert len(result.console) < 32 * 1024


def test_json_is_alone_on_stdout(project):
    report = json.loads(project.run(MIXED).stdout)
    assert (report["format"], report["status"], report["root_causes"]) == (1, "failed", ["link"])
    assert report["archive"] == f".fleetrun/runs/{report['run']}.tar.zst"
    assert {key: report["usage"][key] for key in ("input_tokens", "output_tokens", "cost")} == {
        "input_tokens": 0, "output_tokens": 0, "cost": 0
    }
    assert list(report["nodes"]) == ["compile", "link", "package"]
    assert report["nodes"]["compile"]["attempts"] == 1
    assert report["nodes"]["compile"].get("error") is None
    assert report["nodes"]["link"]["error"]["code"] == "EXIT_NONZERO"


def test_junit_has_a_case_for_each_node(project):
    assert project.run(MIXED, "--junit", "junit.xml").status == 1
    root, cases = junit(project)
    suite = next(root.iter("testsuite"))
    assert [suite.get(key) for key in ("name", "tests", "failures", "skipped")] == ["mixed", "3", "1", "1"]
    marks = {name: [mark.tag for mark in case if "system" not in mark.tag] for name, case in cases.items()}
    assert marks == {"compile": [], "link": ["failure"], "package": ["skipped"]}
    assert cases["link"].find("failure").get("type") == "EXIT_NONZERO"
    assert "undefined symbol hinge" in "".join(cases["link"].itertext())
    assert all(float(case.get("time")) >= 0 for case in cases.values())


@pytest.mark.parametrize("kind", AWKWARD)
def test_json_and_junit_are_valid_whatever_a_node_prints(project, kind):
    project.write("bytes", b"before " + AWKWARD[kind])
    name = "<a & \"b\">"
    plan = project.agent_plan(["cat bytes"], verify=[{"name": name, "run": "sh -c 'cat bytes; false'"}])
    plan["name"] = name
    plan["nodes"].update(passes={"run": "cat bytes"}, fails=shell("cat bytes; cat bytes >&2; false"))
    result = project.run(plan, "--junit", "junit.xml")
    assert result.statuses == {"task": "failed", "passes": "passed", "fails": "failed"}
    assert result.output("passes").startswith("before ")
    assert result.archive.events
    _, cases = junit(project)
    assert set(cases) == set(plan["nodes"])
    assert name in cases["task"].find("failure").get("message")
