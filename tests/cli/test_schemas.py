"""The schemas in schemas/ say what the loader reads and what a run writes."""

import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator
from support import REPOSITORY, Archive, answer, call, message, shell, usage

NAMES = ["plan", "fleet", "event", "report"]
FILES = {name: (REPOSITORY / f"schemas/{name}.schema.json").read_text() for name in NAMES}
SCHEMAS = {name: json.loads(text) for name, text in FILES.items()}
FAR_OFF = "qqqqqqqqqqqq"
PROBE = {FAR_OFF: 1}


def parts(schema):
    """Every map in a schema, itself included."""
    if isinstance(schema, dict):
        yield schema
    if isinstance(schema, (dict, list)):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from parts(inner)


def forms(schema):
    return [part for part in parts(schema) if "properties" in part and "type" in part]


def faults(name, instance):
    """Published reports and events may gain fields, but here one that the schema lacks is a fault."""
    schema = json.loads(FILES[name])
    for form in forms(schema):
        form.setdefault("additionalProperties", False)
    found = Draft202012Validator(schema).iter_errors(instance)
    return [(list(fault.absolute_path), fault.message) for fault in found]


def plan_with(**keys):
    return {"nodes": {"a": {"run": "true"}}, **keys}


def node_with(**keys):
    return {"nodes": {"a": {"agent": "claude", "prompt": "Mend it.", **keys}}}


# For each map with fixed keys, by its name in $defs, a plan that has an unknown key there.
PROBES = {
    "plan": plan_with(**PROBE),
    "param": plan_with(params={"p": {"default": "1", **PROBE}}),
    "include": plan_with(include={"lib": {"file": "lib.yaml", **PROBE}}),
    "cache": plan_with(cache=PROBE),
    "budget": plan_with(budget=PROBE),
    "node": node_with(**PROBE),
    "check": node_with(verify=[PROBE]),
    "repair": node_with(repair=PROBE),
    "trials": node_with(trials=PROBE),
    "review": node_with(verify=[{"review": PROBE}]),
    "resources": node_with(resources=PROBE),
    "service": node_with(services={"web": PROBE}),
    "ready": node_with(services={"web": {"run": "serve", "ready": PROBE}}),
    "launcher": plan_with(fleet={"launcher": PROBE}),
    "role": node_with(role=PROBE),
    "fleet": plan_with(fleet=PROBE),
    "agent": plan_with(fleet={"agents": {"a": PROBE}}),
    "price": plan_with(fleet={"agents": {"a": {"uses": "codex", "price": PROBE}}}),
    "route": plan_with(fleet={"routes": {"a": PROBE}}),
    "bus": plan_with(fleet={"bus": PROBE}),
    "policy": plan_with(fleet={"policy": PROBE}),
    "breaker": plan_with(fleet={"breaker": PROBE}),
}
PLAN_PARTS = {"plan": SCHEMAS["plan"], **SCHEMAS["plan"]["$defs"]}
# The loader knows these only to say why they are refused.
REFUSED = {"check": {"shell"}}


def offered(project, plan):
    """The words that the loader offers in place of FAR_OFF."""
    project.write("lib.yaml", plan_with())
    project.write("plan.yaml", plan)
    errors = project.fleetrun("check", "plan.yaml").stderr
    hint = re.search(rf"unknown [^\n]*'{FAR_OFF}'.*?hint: use one of: ([^\n]*)", errors, re.S)
    assert hint, errors
    return set(hint[1].split(", "))


@pytest.mark.parametrize("name", NAMES)
def test_the_binary_prints_each_schema(project, name):
    assert project.fleetrun("schema", name).stdout == FILES[name]


@pytest.mark.parametrize("name, instance", [("plan", plan_with()), ("fleet", {"routing": "tag"})])
def test_a_schema_check_can_use_them(project, name, instance):
    project.write("schema.json", FILES[name])
    for value, status in ((instance, 0), ({**instance, **PROBE}, 1)):
        project.write("value.json", value)
        assert project.run_node(run="cat value.json", verify={"schema": "schema.json"}).status == status


def test_an_unknown_schema_is_refused(project):
    result = project.fleetrun("schema", "plans")
    assert result.status == 2 and ", ".join(NAMES) in result.stderr


@pytest.mark.parametrize("name", NAMES)
def test_schemas_are_sound_self_contained_and_described(name):
    schema = SCHEMAS[name]
    Draft202012Validator.check_schema(schema)
    references = {part["$ref"] for part in parts(schema) if "$ref" in part}
    assert references == {f"#/$defs/{key}" for key in schema.get("$defs", ())}
    keys = [item for form in forms(schema) for item in form["properties"].items()]
    assert [key for key, value in keys if not value.get("description")] == []


@pytest.mark.parametrize("level", PROBES)
def test_the_schema_and_the_loader_agree_on_keys(project, level):
    assert offered(project, PROBES[level]) - REFUSED.get(level, set()) == set(PLAN_PARTS[level]["properties"])
    assert FAR_OFF in str(faults("plan", PROBES[level]))


def test_every_level_is_compared():
    compared = [PLAN_PARTS[level] for level in [*PROBES, "matrix", "axis"]]
    assert [form for form in forms(SCHEMAS["plan"]) if form not in compared] == []


@pytest.mark.parametrize("key", [*PLAN_PARTS["axis"]["properties"], FAR_OFF])
def test_the_schema_and_the_loader_agree_on_matrices(project, key):
    """An axis may have any name, so here the loader has no keys to list."""
    project.write("rows.json", [1])
    plan = node_with(matrix={"a": {key: "rows.json"}, "b": [1, 2], "exclude": [{"b": 1}]})
    project.write("plan.yaml", plan)
    assert (project.fleetrun("check", "plan.yaml").status == 0) == (key != FAR_OFF)
    assert (faults("plan", plan) == []) == (key != FAR_OFF)


@pytest.mark.parametrize(
    "level, key, plan",
    [
        ("plan", "land", plan_with(land=FAR_OFF)),
        ("param", "type", plan_with(params={"p": {"default": "1", "type": FAR_OFF}})),
        ("node", "workspace", node_with(workspace=FAR_OFF)),
        ("node", "baseline", node_with(baseline=FAR_OFF)),
        ("repair", "mode", node_with(repair={"mode": FAR_OFF})),
        ("fleet", "routing", plan_with(fleet={"routing": FAR_OFF})),
        ("agent", "uses", plan_with(fleet={"agents": {"a": {"uses": FAR_OFF}}})),
        ("effort", None, node_with(role={"effort": FAR_OFF})),
        ("tool", None, node_with(role={"tools": FAR_OFF})),
    ],
)
def test_the_schema_and_the_loader_agree_on_choices(project, level, key, plan):
    schema = PLAN_PARTS[level]["properties"][key] if key else PLAN_PARTS[level]
    assert offered(project, plan) == {word for part in parts(schema) for word in part.get("enum", ())}


def test_a_fleet_file_is_an_inline_fleet():
    alone = SCHEMAS["fleet"]
    assert PLAN_PARTS["fleet"].items() <= alone.items()
    assert alone["$defs"].items() <= PLAN_PARTS.items()


def test_example_plans_validate():
    paths = [REPOSITORY / ".ci/plan.yaml", *REPOSITORY.glob("examples/**/*.yaml")]
    documents = {path: yaml.safe_load(path.read_text()) for path in paths}
    plans = {path: plan for path, plan in documents.items() if "nodes" in plan}
    assert len(plans) >= 2
    assert {path: faults("plan", plan) for path, plan in plans.items()} == dict.fromkeys(plans, [])


def test_expressions_short_forms_and_extensions_suit_both(project):
    number = "${{ params.n }}"
    plan = node_with(retries=number, timeout=number + "m", writes="src", verify={"file": "a"})
    plan.update({"params": {"n": 2}, "x-anchors": {"any": ["thing"]}})
    project.write("plan.yaml", plan)
    assert project.fleetrun("check", "plan.yaml").status == 0
    assert faults("plan", plan) == []


@pytest.mark.parametrize("keys", [{"timeout": 30}, {"repair": 6}, {"verify": ["make"]}, {"env": ["A=1"]}])
def test_bad_values_suit_neither(project, keys):
    project.write("plan.yaml", node_with(**keys))
    assert project.fleetrun("check", "plan.yaml").status == 2
    assert faults("plan", node_with(**keys))


def rich_plan(project):
    work = [message("Looking."), call("shell", command="ls"), usage(10, 2, cost=0.5), {"type": "musing"}]
    agents = {
        "coder": project.stand_in([work, answer()], [work, "echo mended >made.txt", answer()]),
        "rogue": project.stand_in([call("edit"), answer()]),
        "plain": project.stand_in(["echo stray >stray.txt", "echo done"]),
    }
    task = {"prompt": "Mend the widget."}
    nodes = {
        "build": shell("echo built; echo noise >&2", inputs="plan.yaml"),
        "cells": {"run": "echo ${{ matrix.n }}", "matrix": {"n": [1, 2]}, "needs": "build"},
        "never": {"run": "true", "if": "false"},
        "broken": {"run": "false"},
        "killed": shell("kill -9 $$", allow_failure=True),
        "blocked": {"run": "true", "needs": "broken"},
        "fix": {**task, "agent": "coder", "verify": {"file": "made.txt"}, "repair": 2, "baseline": "skip"},
        "audit": {**task, "agent": "rogue", "role": "explore"},
        "stray": {**task, "agent": "plain", "writes": "src", "model": "small", "effort": "low"},
    }
    return {"fleet": {"agents": agents}, "nodes": nodes}


def test_real_reports_and_events_validate(project):
    plan = rich_plan(project)
    assert faults("plan", plan) == [] and faults("fleet", plan["fleet"]) == []
    first, again = project.run(plan), project.run(plan)
    assert first.nodes["fix"]["repair"]["rescued"] and first.mode("audit") and again.nodes["build"]["cached"]
    del plan["nodes"]["never"]
    project.write("plan.yaml", plan)
    results = [first, again, project.fleetrun("resume", "--json")]
    events = [event for result in results for event in result.archive.events]
    assert [fault for result in results for fault in faults("report", result.report)] == []
    assert [fault for event in events for fault in faults("event", event)] == []
    assert len({event["type"] for event in events}) >= 20


def test_the_first_format_still_validates():
    archive = Archive(REPOSITORY / "tests/fixtures/format-1/run.tar.zst")
    assert faults("report", json.loads(archive.files["report.json"])) == []
    assert [fault for event in archive.events for fault in faults("event", event)] == []


def test_the_event_schema_has_every_type_and_field():
    """Some take a provider's fault or a secret to bring about, so the encoder's table is read."""
    source = (REPOSITORY / "spec/event/event.c").read_text()
    fields = SCHEMAS["event"]["properties"]
    assert fields["type"]["enum"] == re.findall(r'\[EVENT_\w+\] = \{"(\w+)"', source)
    assert set(fields) == {"seq", "time", "type", *re.findall(r'[A-Z]\("(\w+)", ', source)}
