"""`--otlp`: a run as OpenTelemetry spans."""

import json
import re
from types import SimpleNamespace

from support import answer, call, message, shell, usage

READERS = {"stringValue": str, "intValue": int, "doubleValue": float}


def read_span(span):
    assert re.fullmatch("[0-9a-f]{32}", span["traceId"]) and re.fullmatch("[0-9a-f]{16}", span["spanId"])
    values = {
        item["key"]: READERS[kind](value)
        for item in span["attributes"]
        for kind, value in item["value"].items()
    }
    assert (span.get("status") == {"code": 2}) == ("error.type" in values)
    start, end = int(span["startTimeUnixNano"], 10), int(span["endTimeUnixNano"], 10)
    assert start <= end
    return SimpleNamespace(
        name=span["name"], values=values, error=values.get("error.type"), start=start, end=end, children=[]
    )


def export(project, plan):
    """Runs the plan, and gives the root span, having checked that the spans make one tree."""
    project.run(plan, "--otlp", "trace.json")
    (line,) = project.read("trace.json").splitlines()
    spans = json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    by_id = {span["spanId"]: read_span(span) for span in spans}
    assert len(by_id) == len(spans) and len({span["traceId"] for span in spans}) == 1
    for span in sorted(spans[1:], key=lambda span: span["startTimeUnixNano"]):
        parent, child = by_id[span["parentSpanId"]], by_id[span["spanId"]]
        assert parent.start <= child.start and child.end <= parent.end
        parent.children.append(child)
    return by_id[spans[0]["spanId"]]


def outline(span):
    return [(child.name, child.error) for child in span.children]


def test_an_agent_is_traced_down_to_its_calls_and_checks(project):
    asked, answered = call("read", "PRIVATE", path="PRIVATE")
    first = [asked, "sleep 0.2", {**answered, "error": True}, message("PRIVATE"), usage(5), answer("PRIVATE")]
    model = {"type": "version", "kind": "model", "text": "m-1"}
    second = [model, usage(100, 7, cost=0.25), answer("PRIVATE ok")]
    checks = [{"matches": "PRIVATE ok"}]
    run = export(project, {"name": 'a "plan"', **project.agent_plan(first, second, verify=checks, repair=2)})
    assert (run.name, run.error) == ('invoke_workflow a "plan"', None)
    assert outline(run) == [("node task", None)]
    assert outline(run.children[0]) == [("invoke_agent coder", "VERIFY_FAILED"), ("invoke_agent coder", None)]
    failed, passed = run.children[0].children
    assert outline(failed) == [("execute_tool read", "tool_error"), ("check output", "matches")]
    assert failed.children[0].start < failed.children[0].end <= failed.children[1].start
    assert "fleetrun.cost" not in failed.values
    assert passed.values == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "coder",
        "gen_ai.provider.name": "command",
        "gen_ai.response.model": "m-1",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 7,
        "fleetrun.cost": 0.25,
        "fleetrun.attempt.index": 2,
        "fleetrun.attempt.kind": "repair",
    }
    assert not re.search("PRIVATE|widget", project.read("trace.json"))


def test_failed_and_skipped_commands(project):
    nodes = {"bad": shell("echo PRIVATE >&2; exit 3"), "later": {"run": "true", "needs": ["bad"]}}
    run = export(project, {"nodes": nodes})
    assert (run.error, outline(run)) == ("failed", [("node bad", "EXIT_NONZERO"), ("node later", None)])
    assert outline(run.children[0]) == [("attempt bad", "EXIT_NONZERO")]
    assert run.children[1].values["fleetrun.status"] == "skipped"
    assert "PRIVATE" not in project.read("trace.json")


def test_trials_lie_under_their_node(project):
    plan = project.agent_plan([answer()], trials=2, verify=[{"matches": "done"}])
    (tally,) = export(project, plan).children
    assert [outline(trial) for trial in tally.children] == [[("invoke_agent coder", None)]] * 2


def test_ids_depend_on_the_run_alone(project):
    def ids(name):
        return set(re.findall(r'"(?:trace|span)Id":"(\w+)"', project.read(name)))

    plan = {"nodes": {"task": shell('test -n "$MENDED"')}}
    archive = project.run(plan, "--otlp", "run.json").report["archive"]
    project.fleetrun("report", "--otlp", "report.json")
    project.fleetrun("replay", archive, "--otlp", "replay.json")
    assert project.read("run.json") == project.read("report.json") == project.read("replay.json")
    project.fleetrun("resume", "--otlp", "resume.json", env={"MENDED": "1"})
    assert ids("run.json") < ids("resume.json")
    project.run(plan, "--otlp", "other.json")
    assert ids("other.json").isdisjoint(ids("resume.json"))
