"""JSON Schemas judge an output, a file, or every answer of a role."""

import json

import pytest

from support import answer, missing, say

SCHEMA = {
    "type": "object",
    "required": ["score"],
    "properties": {"score": {"$ref": "#/$defs/score"}, "tags": {"items": {"type": "string"}}},
    "additionalProperties": False,
    "$defs": {"score": {"type": "integer", "minimum": 0}},
}
GOOD, BAD = '{"score": 3}', '{"score": "high"}'
TEXTS = {
    GOOD: None,
    '\n{"score": 1.0, "tags": ["é"]}\n': None,
    f"```json\n{GOOD}\n```": None,
    f"Here it is:\n```\n{GOOD}\n```\nAnything else?": None,
    BAD: "VERIFY_FAILED",
    '{"score": -1}': "VERIFY_FAILED",
    '{"score": 1, "extra": 1}': "VERIFY_FAILED",
    '{"score": 1': "VERIFY_FAILED",
    f"{GOOD}\n{GOOD}": "VERIFY_FAILED",
    f"```json\n{GOOD}\n```\n```json\n{BAD}\n```": "VERIFY_FAILED",
    "{}": "VERIFY_FAILED",
    "score: 3": "VERIFY_FAILED",
    "": "VERIFY_FAILED",
}


@pytest.fixture(params=["inline", "schema.json", "schema.yaml"])
def schema(request, project):
    """SCHEMA, in each way that a plan can give it."""
    project.write("schema.json", SCHEMA)
    project.write("schema.yaml", "".join(f"{key}: {json.dumps(value)}\n" for key, value in SCHEMA.items()))
    return SCHEMA if request.param == "inline" else request.param


def printing(text, schema):
    return {"run": ["printf", "%s", text], "verify": [{"schema": schema}]}


def test_output_must_be_json_that_fits(project, schema):
    result = project.run({"nodes": {f"n{i}": printing(text, schema) for i, text in enumerate(TEXTS)}})
    assert {text: result.error(f"n{i}") for i, text in enumerate(TEXTS)} == TEXTS


def test_file_is_judged_in_place_of_the_output(project, schema):
    files = {"good": GOOD, "bom": "\ufeff" + GOOD + "\r\n", "bad": BAD, "prose": "high", "empty": ""}
    for name, text in files.items():
        project.write(name, text.encode())
    nodes = {
        name: {"run": ["echo", BAD if name == "good" else GOOD], "verify": [{"file": name, "schema": schema}]}
        for name in [*files, "absent"]
    }
    result = project.run({"nodes": nodes})
    assert {name: result.error(name) for name in nodes} == {
        **dict.fromkeys(nodes, "VERIFY_FAILED"), "good": None, "bom": None,
    }


def test_file_must_meet_both_its_pattern_and_its_schema(project):
    project.write("out.json", GOOD)
    checks = {"both": ("3", SCHEMA), "pattern": ("3", {"type": "array"}), "schema": ("4", SCHEMA)}
    result = project.run({"nodes": {
        name: {"run": "true", "verify": [{"file": "out.json", "matches": pattern, "schema": schema}]}
        for name, (pattern, schema) in checks.items()
    }})
    assert result.statuses == {"both": "passed", "pattern": "failed", "schema": "failed"}


def test_failure_names_the_place_of_the_fault(project):
    task = printing('{"score": 1, "tags": ["a", 7]}', SCHEMA)
    result = project.run({"nodes": {"task": task}}, report=False)
    assert result.status == 1 and missing(result.console, "/tags/1", "string") == []


def test_schema_in_yaml_tells_numbers_from_text(project):
    result = project.run("""
        nodes:
          task:
            matrix: {v: ['1', '"1"', '2', '"2"', 'true', '"true"', 'null', '"no"', 'false', '1.5']}
            run: echo ${{ matrix.v }}
            verify:
              - schema: {enum: [1, "2", true, null, no, 1.50]}
    """)
    passed = [node["output"] for node in result.nodes.values() if node["status"] == "passed"]
    assert passed == ["1", '"2"', "true", "null", '"no"', "1.5"]


@pytest.mark.parametrize("no", ["false", "False", "FALSE"])
def test_schema_in_yaml_takes_each_spelling_of_a_boolean(project, no):
    project.write("closed.yaml", f"additionalProperties: {no}\n")
    assert project.run_node(**printing(GOOD, "closed.yaml")).error() == "VERIFY_FAILED"


def test_schema_path_is_from_the_plan_and_may_come_from_a_matrix(project):
    project.write("ci/number.json", {"type": "number"})
    project.write("ci/string.json", {"type": "string"})
    task = {**printing("1", "${{ matrix.kind }}.json"), "matrix": {"kind": ["number", "string"]}}
    project.write("ci/plan.yaml", {"nodes": {"task": task}})
    result = project.fleetrun("ci/plan.yaml", "--json")
    assert result.statuses == {"task[number]": "passed", "task[string]": "failed"}


def test_output_longer_than_a_report_keeps_is_judged_whole(project):
    verify = [{"schema": {"items": {"type": "integer"}, "minItems": 200_000}}]
    assert project.run_node(run='echo "[$(seq -s, 200000)]"', shell=True, verify=verify).status == 0


def test_answer_that_does_not_fit_is_disobedience(project):
    result = project.run_agent(answer(BAD), verify=[{"schema": SCHEMA}])
    assert (result.error(), result.mode()) == ("VERIFY_FAILED", "FM-1.1")


INLINE = [{"verify": [{"schema": SCHEMA}]}, {"role": {"output": SCHEMA}}]


@pytest.mark.parametrize("keys", INLINE, ids=["check", "role"])
def test_repair_is_told_what_did_not_fit(project, keys):
    result = project.run_agent(say(BAD), ["cat > prompt.txt", say(GOOD)], repair=2, **keys)
    assert (result.output(), result.node["attempts"]) == (GOOD, 2)
    assert "/score" in project.read("prompt.txt")


def test_role_holds_answers_to_its_output(project, schema):
    assert project.run_agent(answer(GOOD), role={"output": schema}).output() == GOOD
    result = project.run_agent(["touch made", answer(BAD)], role={"output": schema})
    assert (result.node["status"], result.mode()) == ("failed", "FM-1.1")
    assert not project.has("made")


def test_agent_is_shown_the_schema_of_its_role(project, schema):
    project.write("plan.yaml", project.agent_plan(answer(GOOD), role={"output": schema}))
    assert missing(project.fleetrun("prompt", "plan.yaml", "task").stdout, "score", "minimum") == []


@pytest.mark.parametrize("keys", [{}, {"output": {"type": "object"}}], ids=["inherited", "wider"])
def test_extending_a_role_does_not_shed_its_output(project, keys):
    plan = project.agent_plan(answer(BAD), role={"extends": "scorer", **keys})
    plan["fleet"]["roles"] = {"scorer": {"output": SCHEMA}}
    result = project.run(plan)
    assert (keys and "narrow" in result.stderr) or result.node["status"] == "failed"


def test_schema_of_a_role_is_found_beside_its_fleet(project):
    project.write("team/score.json", SCHEMA)
    agents = {"coder": project.stand_in(answer(BAD))}
    project.write("team/fleet.yaml", {"agents": agents, "roles": {"scorer": {"output": "score.json"}}})
    result = project.run({"fleet": "team/fleet.yaml", "nodes": {"task": {"prompt": "Go.", "role": "scorer"}}})
    assert (result.status, result.mode()) == (1, "FM-1.1")


FAULTS = {
    "unknown type": ({"type": "strng"}, "strng"),
    "bound that is text": ({"minimum": "low"}, "minimum"),
    "bad regex": ({"properties": {"a": {"pattern": "(open"}}}, "pattern"),
    "dangling reference": ({"$ref": "#/$defs/absent"}, "absent"),
    "reference to another file": ({"$ref": "other.json"}, "other.json"),
    "dynamic reference": ({"$dynamicRef": "#node"}, "$dynamicRef"),
    "a list": ([1], ""),
}


@pytest.mark.parametrize("place", ["inline", "file", "role"])
@pytest.mark.parametrize("document, word", FAULTS.values(), ids=FAULTS)
def test_bad_schema_is_a_plan_error(project, place, document, word):
    project.write("bad.json", document)
    keys = {
        "inline": {"verify": [{"schema": document}]},
        "file": {"verify": [{"schema": "bad.json"}]},
        "role": {"role": {"output": document}},
    }
    result = project.run_agent(["touch ran", answer(GOOD)], **keys[place])
    assert result.status == 2 and not project.has("ran"), result
    assert missing(result.stderr, "error:", "hint:", word) == []


@pytest.mark.parametrize("content", [None, b"", b'{"type": "object"'], ids=["absent", "empty", "cut off"])
def test_unreadable_schema_file_is_a_plan_error(project, content):
    if content is not None:
        project.write("score.json", content)
    result = project.run_node(run="touch ran", verify=[{"schema": "score.json"}])
    assert result.status == 2 and "score.json" in result.stderr and not project.has("ran")


BY_PATH = [{"verify": [{"schema": "score.json"}]}, {"role": {"output": "score.json"}}]


@pytest.mark.parametrize("keys", BY_PATH, ids=["check", "role"])
@pytest.mark.parametrize("writes", [{}, {"writes": ["*.json"]}], ids=["anything", "a glob"])
def test_agent_may_not_edit_a_schema_file(project, keys, writes):
    project.write("score.json", SCHEMA)
    result = project.run_agent(["echo {} > score.json", answer(GOOD)], **keys, **writes)
    assert result.error() == "ROLE_CONTRACT_VIOLATION" and "score.json" in result.node["error"]["message"]
    assert json.loads(project.read("score.json")) == SCHEMA


def test_agent_may_edit_a_schema_that_writes_names(project):
    project.write("score.json", SCHEMA)
    result = project.run_agent(["echo {} > score.json", answer(GOOD)], writes=["score.json"], **BY_PATH[0])
    assert (result.status, project.read("score.json")) == (0, "{}\n")


@pytest.mark.parametrize("keys", BY_PATH, ids=["check", "role"])
def test_resume_holds_a_node_to_a_schema_file_that_has_changed(project, keys):
    project.write("score.json", SCHEMA)
    assert project.run_agent(answer(GOOD), **keys).status == 0
    project.write("score.json", {"type": "array"})
    assert project.fleetrun("resume", "--json").node["status"] == "failed"
