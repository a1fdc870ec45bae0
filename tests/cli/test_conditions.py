"""`if` decides whether a node runs; by default it does if its needs passed."""

import pytest

from support import FRESH, RELEASED, missing, shell

CONDITIONS = {
    "true": True,
    "false": False,
    "params.mode == 'fast'": True,
    "params.mode != 'fast'": False,
    "!(params.mode == 'slow')": True,
    "params.mode == 'slow' || env.PLACE == 'ci'": True,
    "params.mode == 'fast' && env.PLACE == 'home'": False,
    "true || false && false": True,
    "env.ABSENT": False,
    "needs.probe.status == 'passed'": True,
    "needs.probe.json.dirty": False,
    "needs.probe.json.count == 2": True,
    "needs.probe.json.absent || false": False,
    "needs.probe.json.absent == null": True,
    "needs.probe.output == ''": False,
    "success()": True,
    "failure()": False,
    "!failure()": True,
    "always()": True,
    "always() && params.mode == 'slow'": False,
}


def when(condition, *needs, run="true", **keys):
    return {"run": run, "if": condition, "needs": list(needs), **keys}


def fate(result, name):
    """Why a node was skipped, or else its status."""
    node = result.nodes[name]
    return node["reason"] if node["status"] == "skipped" else node["status"]


@pytest.mark.parametrize("form", ["%s", "${{ %s }}", "${{ %s }}\n"], ids=["bare", "marked", "block"])
def test_conditions(project, form):
    nodes = {f"n{i}": when(form % text, "probe", run=f"touch n{i}") for i, text in enumerate(CONDITIONS)}
    nodes["probe"] = {"run": ["echo", '{"dirty": false, "count": 2}']}
    result = project.run({"params": {"mode": "fast"}, "env": {"PLACE": "ci"}, "nodes": nodes})
    assert result.status == 0, result
    assert {text: project.has(f"n{i}") for i, text in enumerate(CONDITIONS)} == CONDITIONS
    assert [fate(result, f"n{i}") for i in range(len(CONDITIONS))] == [
        "passed" if holds else "condition" for holds in CONDITIONS.values()
    ]


@pytest.mark.parametrize("yes, no", [("true", "false"), ("True", "False"), ("TRUE", "FALSE")])
def test_yaml_booleans_are_conditions(project, yes, no):
    result = project.run("nodes: {a: {run: ls, if: %s}, b: {run: ls, if: %s}}" % (yes, no))
    assert [fate(result, "a"), fate(result, "b")] == ["passed", "condition"]


@pytest.mark.parametrize("no", ["false", "False", "FALSE", "no", "Off", "0", "0.0"])
def test_yaml_false_is_false_wherever_it_is_written(project, no):
    result = project.run("""
        params: {go: NO}
        nodes:
          param: {run: ls, if: params.go}
          axis: {run: ls, if: matrix.go, matrix: {go: [NO]}}
          row: {run: ls, if: matrix.t.go, matrix: {t: [{id: a, go: NO}]}}
    """.replace("NO", no))
    assert list(result.statuses.values()) == ["skipped"] * 3


def test_what_follows_a_skipped_node_is_skipped_and_the_run_passes(project):
    result = project.run({"nodes": {
        "off": when("false"),
        "on": {"run": "true"},
        "next": {"run": "touch ran", "needs": ["on", "off"]},
        "last": when("true", "next", run="touch ran"),
        "alarm": when("failure()", "off", run="touch ran"),
        "tidy": when("always()", "last"),
    }})
    assert (result.status, result.report["status"], fate(result, "tidy")) == (0, "passed", "passed")
    assert {fate(result, name) for name in ("off", "next", "last", "alarm")} == {"condition"}
    assert not project.has("ran") and not result.report.get("root_causes")


def test_after_a_failure_only_always_and_failure_run(project):
    texts = ["always()", "failure()", "!success()", "success()", "true", "failure() && false"]
    nodes = {f"n{i}": when(text, "broken", "sound") for i, text in enumerate(texts)}
    result = project.run({"nodes": {"broken": {"run": "false"}, "sound": {"run": "true"}, **nodes}})
    assert [result.statuses[name] for name in nodes] == ["passed"] * 3 + ["skipped"] * 3
    assert (fate(result, "n4"), result.nodes["n4"]["blocked_by"]) == ("blocked", ["broken"])
    assert (result.status, result.report["root_causes"]) == (1, ["broken"])


def test_failure_sees_any_ancestor_but_no_stranger(project):
    result = project.run({"nodes": {
        "broken": {"run": "false"},
        "middle": {"run": "true", "needs": ["broken"]},
        "sound": {"run": "true"},
        "alarm": when("failure()", "middle"),
        "quiet": when("failure()", "sound"),
    }}, "-j", "1")
    assert [fate(result, name) for name in ("middle", "alarm", "quiet")] == ["blocked", "passed", "condition"]


def test_failure_outweighs_a_skip(project):
    last = {"run": "true", "needs": ["off", "broken"]}
    result = project.run({"nodes": {"off": when("false"), "broken": {"run": "false"}, "last": last}})
    assert (fate(result, "last"), result.nodes["last"]["blocked_by"]) == ("blocked", ["broken"])


def test_always_waits_for_every_need_and_reads_how_each_ended(project):
    summary = "cat done; echo ${{ needs.broken.status }} ${{ needs.off.status }} ${{ needs.broken.output }}"
    result = project.run({"nodes": {
        "broken": shell("echo why; false"),
        "off": when("false"),
        "slow": shell("sleep 0.1; echo slow > done"),
        "task": when("always()", "broken", "off", "slow", run=summary, shell=True),
    }}, "-j", "3")
    assert result.output() == "slow\nfailed skipped why"


def test_allowed_failure_does_not_hold_a_condition_back(project):
    result = project.run({"nodes": {
        "flaky": {"run": "false", "allow_failure": True},
        "task": when("needs.flaky.status == 'failed'", "flaky"),
    }})
    assert (result.status, fate(result, "task")) == (0, "passed")


def test_each_cell_has_its_own_condition(project):
    matrix = {"os": ["linux", "bsd"]}
    result = project.run({"nodes": {
        "build": when("matrix.os == 'linux'", matrix=matrix),
        "test": {"run": "true", "needs": ["build"], "matrix": matrix},
    }})
    assert {name: fate(result, name) for name in result.nodes} == {
        "build[linux]": "passed", "build[bsd]": "condition",
        "test[linux]": "passed", "test[bsd]": "condition",
    }


def test_value_is_never_read_as_a_condition(project):
    plan = {"params": {"word": "x' || 'y"}, "nodes": {"task": when("${{ params.word == 'z' }}")}}
    assert fate(project.run(plan), "task") == "condition"


def test_skipped_agent_is_not_called(project):
    result = project.run_agent(["touch ran"], **{"if": "false"})
    assert (result.status, fate(result, "task")) == (0, "condition")
    assert not result.node.get("attempts") and not project.has("ran")


def test_condition_on_output_that_is_not_json_fails_the_run(project):
    nodes = {"probe": {"run": "echo prose"}, "task": when("needs.probe.json.go", "probe", run="touch ran")}
    result = project.run({"nodes": nodes})
    assert (result.status, fate(result, "task")) == (1, "failed")
    assert "JSON" in result.node["error"]["message"] and not project.has("ran")


FAULTS = {
    "alway()": ["always"],
    "params.mdoe == 'fast'": ["mdoe", "'mode'"],
    "needs.bystander.status == 'passed'": ["bystander"],
    "false && params.absent": ["absent"],
    "params.mode = 'fast'": [],
    "params.mode == fast": ["fast"],
    "(true": [],
    "${{ params.mode }} == 'slow'": [],
}


@pytest.mark.parametrize("text", FAULTS)
def test_bad_condition_is_a_plan_error(project, text):
    result = project.run(f"""
        params: {{mode: fast}}
        nodes:
          bystander: {{run: touch ran}}
          task: {{run: touch ran, if: "{text}"}}
    """)
    assert result.status == 2 and not project.has("ran"), result
    assert missing(result.stderr, "plan.yaml:4:", *FAULTS[text]) == []


def test_resume_weighs_conditions_again(project):
    first = project.run({"nodes": {
        "kept": shell(FRESH),
        "gate": shell('test -n "$RELEASED"'),
        "task": when("success()", "gate", "kept"),
        "off": when("false", "gate"),
    }})
    assert fate(first, "task") == "blocked"
    again = project.fleetrun("resume", "--json", env=RELEASED)
    assert (again.status, fate(again, "task"), fate(again, "off")) == (0, "passed", "condition")
    assert again.output("kept") == first.output("kept")


def test_console_and_junit_show_the_skip(project):
    result = project.run({"nodes": {"deploy": when("false")}}, "--junit", "out.xml", report=False)
    assert result.status == 0 and missing(result.console, "skipped", "deploy") == []
    assert "<skipped" in project.read("out.xml")


def test_condition_reads_a_variable_that_is_made_of_values(project):
    task = when("env.BUILD == 'very-fast'", env={"BUILD": "very-${{ params.mode }}"})
    params = {"mode": {"choices": ["fast", "slow"], "default": "fast"}}
    assert fate(project.run({"params": params, "nodes": {"task": task}}), "task") == "passed"
