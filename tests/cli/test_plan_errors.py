"""A bad plan is refused with its place and a hint, before anything runs."""

import re

import pytest

from support import missing

# Each faulty plan follows these lines, so that a node which could run is always there.
HEAD = """\
fleet: {agents: {coder: {uses: command, run: [cat]}}}
nodes:
  bystander: {run: touch ran}
"""

# ‸ marks the place that the error must name.
FAULTS = {
    "unknown top-level key": ("‸parms: {}", ["parms", "params"]),
    "unknown node key": ("  a:\n    run: ls\n    ‸neds: [bystander]", ["neds", "needs"]),
    "unknown check key": ("  a: {run: ls, verify: [{run: ls, ‸exitt: 1}]}", ["exitt", "exit"]),
    "unknown role key": ("  a: {agent: coder, prompt: x, role: {‸tool: [read]}}", ["tools"]),
    "unknown repair key": ("  a: {agent: coder, prompt: x, repair: {‸attemps: 2}}", ["attempts"]),
    "unknown default": ("defaults: {‸timeot: 1s}", ["timeot", "timeout"]),
    "missing need": ("  a: {run: ls, needs: [‸bystandr]}", ["bystandr", "bystander"]),
    "node twice": ("  ‸bystander: {run: ls}", ["bystander"]),
    "key twice": ("  a: {run: ls, ‸run: pwd}", ["run"]),
    "unknown agent": ("  a: {agent: ‸codr, prompt: x}", ["codr", "coder"]),
    "unknown role": ("  a: {agent: coder, prompt: x, role: ‸workr}", ["workr", "worker"]),
    "unknown tool": ("  a: {agent: coder, prompt: x, role: {tools: [‸reed]}}", ["reed", "read"]),
    "duration without a unit": ("  a: {run: ls, timeout: ‸90}", ["90"]),
    "not a boolean": ("  a: {run: ls, allow_failure: ‸perhaps}", ["true"]),
    "not a map": ("  a: {run: ls, env: ‸[A]}", ["env"]),
    "empty argv": ("  a: {run: ‸[]}", ["empty"]),
    "too many attempts": ("  a: {agent: coder, prompt: x, repair: ‸6}", ["5"]),
    "no attempts": ("  a: {agent: coder, prompt: x, repair: ‸0}", ["1"]),
    "unknown repair mode": ("  a: {agent: coder, prompt: x, repair: {attempts: 2, mode: ‸x}}", ["governed"]),
    "missing prompt file": ("  a: {agent: coder, prompt_file: ‸absent.md}", ["absent.md"]),
    "bad regex": ("  a: {run: ls, verify: [{matches: ‸'(open'}]}", ["parenthesis"]),
    "unknown parameter": ("  a: {run: ‸'echo ${{ params.absent }}'}", ["absent"]),
    "unknown context": ("  a: {run: ‸'echo ${{ parms.x }}'}", ["parms"]),
    "unclosed value": ("  a: {run: ‸'echo ${{ env.HOME'}", ["}}"]),
    "output of no need": ("  a: {run: ‸'echo ${{ needs.bystander.output }}'}", ["bystander", "needs"]),
    "unknown alias": ("  a: ‸*absent", ["absent"]),
    "column counts characters": ("  a: {run: echo ééé, ‸neds: []}", ["neds"]),
}

# These concern a node as a whole, so any column of its line will do.
CONTRADICTIONS = {
    "nothing to do": ("{needs: [bystander]}", "run"),
    "run and prompt": ("{run: ls, agent: coder, prompt: x}", "prompt"),
    "two prompts": ("{agent: coder, prompt: x, prompt_file: plan.yaml}", "prompt_file"),
    "agent without a prompt": ("{agent: coder}", "prompt"),
    "repair of a command": ("{run: ls, repair: 2}", "repair"),
    "shell with an argv": ("{run: [ls], shell: true}", "shell"),
    "shell in a check": ("{run: ls, verify: [{run: ls, shell: true}]}", "shell"),
    "pipe in a check": ("{run: ls, verify: [{run: ls | wc}]}", "|"),
    "check of no kind": ("{run: ls, verify: [{name: empty}]}", "check"),
    "check of two kinds": ("{run: ls, verify: [{run: ls, file: x}]}", "file"),
    "needs itself": ("{run: ls, needs: [a]}", "cycle"),
}


def assert_refused(project, result, place):
    assert result.status == 2
    assert re.match(rf"{place}: error: \S", result.stderr), result.stderr
    assert re.search(r"hint: \S", result.stderr), result.stderr
    assert result.stdout == ""
    assert not project.has("ran")


@pytest.mark.parametrize("tail, words", FAULTS.values(), ids=FAULTS)
def test_fault_is_placed_and_explained(project, tail, words):
    before, after = (HEAD + tail + "\n").split("‸")
    lines = before.split("\n")
    result = project.run(before + after)
    assert_refused(project, result, f"plan.yaml:{len(lines)}:{len(lines[-1]) + 1}")
    assert missing(result.stderr, *words) == []


@pytest.mark.parametrize("node, word", CONTRADICTIONS.values(), ids=CONTRADICTIONS)
def test_contradictory_node(project, node, word):
    result = project.run(f"{HEAD}  a: {node}\n")
    assert_refused(project, result, r"plan.yaml:4:\d+")
    assert word in result.stderr


def test_cycle_is_spelled_out_without_the_nodes_that_lead_to_it(project):
    result = project.run(
        HEAD + "  entry: {run: ls, needs: [rock]}\n"
        "  rock: {run: ls, needs: [paper]}\n"
        "  paper: {run: ls, needs: [bystander, scissors]}\n"
        "  scissors: {run: ls, needs: [rock]}\n"
    )
    assert_refused(project, result, r"plan.yaml:[567]:\d+")
    path = re.findall("entry|bystander|rock|paper|scissors", result.stderr.splitlines()[0])
    assert len(path) == 4 and path[0] == path[-1]
    assert set(path) == {"rock", "paper", "scissors"}


MALFORMED = {
    "empty": b"",
    "comment only": b"# nothing\n",
    "a list": b"- run: touch ran\n",
    "a scalar": b"hello\n",
    "no nodes": b"name: idle\n",
    "unclosed bracket": b"nodes: {a: {run: [touch, ran}\n",
    "tab": b"nodes:\n\ta: {run: touch ran}\n",
    "two documents": b"nodes: {a: {run: touch ran}}\n---\nnodes: {}\n",
    "not UTF-8": b"nodes: {a: {run: touch ran \xff}}\n",
    "NUL in a word": b'nodes: {a: {run: [touch, "ran\\0tail"]}}\n',
    "alias inside its anchor": b"x-loop: &loop [*loop]\nnodes: {a: {run: *loop}}\n",
    "deep nesting": b"nodes: " + b"[" * 5000 + b"]" * 5000,
}


@pytest.mark.parametrize("text", MALFORMED.values(), ids=MALFORMED)
def test_malformed_file(project, text):
    assert_refused(project, project.run(text), r"plan.yaml:[1-9]\d*:[1-9]\d*")


def test_fault_in_a_fleet_file_names_that_file(project):
    project.write("fleet.yaml", "agents:\n  coder: {uses: command, run: [cat], outpt: text}\n")
    result = project.run({"fleet": "fleet.yaml", "nodes": {"bystander": {"run": "touch ran"}}})
    assert_refused(project, result, r"\S*fleet.yaml:2:38")
    assert "output" in result.stderr


@pytest.mark.parametrize("wider", [{"tools": ["read", "shell"]}, {"max_tool_calls": 11}], ids=str)
def test_role_may_not_widen_what_it_extends(project, wider):
    plan = project.agent_plan(["touch ran"], role={"extends": "base", **wider})
    plan["fleet"]["roles"] = {"base": {"tools": ["read"], "max_tool_calls": 10}}
    result = project.run(plan)
    assert_refused(project, result, r"plan.yaml:\d+:\d+")
    assert "narrow" in result.stderr


def test_key_is_honoured_or_refused_but_never_ignored(project):
    result = project.run_node(run="touch ran", **{"if": "${{ 'a' == 'b' }}"})
    assert not project.has("ran")
    assert result.status == 2 or result.node["status"] == "skipped"
