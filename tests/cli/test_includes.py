"""`include` brings another plan's nodes in under a name."""

import pytest

from support import FRESH, RELEASED, missing, shell

LIBRARY = """
    params: {who: world}
    nodes:
      build: {run: "echo hello ${{ params.who }}"}
      test: {run: "echo tested ${{ needs.build.output }}", needs: [build]}
"""
BYSTANDER = {"bystander": {"run": "touch ran"}}


def including(include, **nodes):
    return {"include": include, "nodes": nodes or BYSTANDER}


def assert_refused(project, result, *words):
    assert result.status == 2 and not project.has("ran"), result
    assert missing(result.stderr, *words) == []


@pytest.mark.parametrize("entry", ["lib.yaml", {"file": "lib.yaml"}], ids=["path", "map"])
def test_nodes_get_the_name_as_a_prefix_and_need_their_own(project, entry):
    project.write("lib.yaml", LIBRARY)
    result = project.run(including({"lib": entry}, build={"run": "echo outer"}))
    assert {name: result.output(name) for name in result.nodes} == {
        "build": "outer", "lib/build": "hello world", "lib/test": "tested hello world",
    }


def test_one_file_twice_with_other_params(project):
    project.write("lib.yaml", LIBRARY)
    plan = including({
        "a": {"file": "lib.yaml", "params": {"who": "${{ params.who }}!"}},
        "b": {"file": "lib.yaml", "params": {"who": "Bo"}},
        "c": "lib.yaml",
    })
    result = project.run({"params": {"who": "nobody"}, **plan}, "-p", "who=Al")
    assert [result.output(f"{name}/build") for name in "abc"] == ["hello Al!", "hello Bo", "hello world"]


def test_needing_the_name_needs_all_and_needing_a_node_only_that(project):
    project.write("lib.yaml", {"nodes": {"sound": {"run": "echo fine"}, "broken": {"run": "false"}}})
    result = project.run(including(
        {"lib": "lib.yaml"},
        all={"run": "true", "needs": ["lib"]},
        one={"run": "echo ${{ needs['lib/sound'].output }}", "needs": ["lib/sound"]},
    ))
    assert (result.output("one"), result.nodes["all"]["blocked_by"]) == ("fine", ["lib/broken"])


def test_needs_of_an_include_hold_all_its_nodes(project):
    project.write("lib.yaml", LIBRARY)
    include = {"a": {"file": "lib.yaml", "needs": ["gate"]}, "b": {"file": "lib.yaml", "needs": "a"}}
    first = project.run(including(include, gate=shell('test -n "$RELEASED"')))
    held = ["a/build", "a/test", "b/build", "b/test"]
    assert first.statuses == {"gate": "failed", **dict.fromkeys(held, "skipped")}
    again = project.fleetrun("resume", "--json", env=RELEASED)
    assert again.statuses == dict.fromkeys(["gate", *held], "passed")


def test_paths_start_at_the_included_file(project):
    project.write("parts/task.md", "Oil the hinge.")
    project.write("parts/values.json", ["v"])
    project.write("parts/cases/one", "")
    project.write("parts/number.json", {"type": "number"})
    project.write("parts/lib.yaml", {"nodes": {
        "where": {"run": "pwd"},
        "below": {"run": "ls", "dir": "cases"},
        "ask": {"agent": "coder", "prompt_file": "task.md"},
        "each": {"run": "echo 1", "matrix": {"a": {"file": "values.json"}, "b": {"glob": "cases/*"}},
                 "verify": [{"schema": "number.json"}, {"file": "task.md"}]},
    }})
    fleet = {"agents": {"coder": project.stand_in("cat")}}
    result = project.run({"fleet": fleet, **including({"lib": "parts/lib.yaml"})})
    assert (result.output("lib/where"), result.output("lib/below")) == (str(project.root / "parts"), "one")
    assert "Oil the hinge." in result.output("lib/ask")
    assert result.output("lib/each[v,cases/one]") == "1"


def test_env_and_defaults_of_an_included_file_stay_inside_it(project):
    show = shell('echo "$OUTER,$INNER,$USUAL"')
    library = {"env": {"INNER": "i"}, "defaults": {"env": {"USUAL": "u"}}, "nodes": {"show": show}}
    project.write("lib.yaml", library)
    result = project.run({"env": {"OUTER": "o"}, **including({"lib": "lib.yaml"}, show=show)})
    assert (result.output("lib/show"), result.output("show")) == ("o,i,u", "o,,")


def test_includes_nest(project):
    project.write("a/b/lib.yaml", LIBRARY)
    inner = {"inner": {"file": "b/lib.yaml", "params": {"who": "${{ params.name }}"}}}
    middle = including(inner, last={"run": "true", "needs": ["inner"]})
    project.write("a/middle.yaml", {"params": {"name": "?"}, **middle})
    outer = {"outer": {"file": "a/middle.yaml", "params": {"name": "Cy"}}}
    result = project.run(including(outer, task={"run": "true", "needs": ["outer"]}), "--only", "task")
    assert set(result.nodes) == {"outer/inner/build", "outer/inner/test", "outer/last", "task"}
    assert result.output("outer/inner/test") == "tested hello Cy"


def test_computed_matrix_inside_an_include(project):
    each = {"run": "echo ${{ matrix.v }} ${{ params.tail }}", "needs": ["list"], "if": "matrix.v != 'b'",
            "matrix": {"v": "${{ needs.list.json }}"}}
    nodes = {"list": {"run": ["echo", '["a", "b"]']}, "each": each}
    project.write("lib.yaml", {"params": {"tail": "?"}, "nodes": nodes})
    result = project.run(including({"lib": {"file": "lib.yaml", "params": {"tail": "end"}}}))
    assert (result.output("lib/each[a]"), result.statuses["lib/each[b]"]) == ("a end", "skipped")


@pytest.mark.parametrize("target", ["lib.yaml", "plan.yaml", "./parts/../plan.yaml", "link.yaml"])
def test_cycle_of_files_is_refused(project, target):
    project.write("parts/keep", "")
    (project.root / "link.yaml").symlink_to("lib.yaml")
    project.write("lib.yaml", including({"again": target}))
    result = project.run(including({"lib": "lib.yaml"}))
    assert_refused(project, result, target.split("/")[-1] + " includes itself", "cycle")


def test_cycle_through_the_needs_of_an_include_is_refused(project):
    project.write("lib.yaml", LIBRARY)
    plan = including({"lib": {"file": "lib.yaml", "needs": ["task"]}}, task={"run": "ls", "needs": ["lib"]})
    assert_refused(project, project.run(plan), "cycle")


FAULTS = {
    "missing file": ("absent.yaml", ["absent.yaml"]),
    "no file": ({"params": {}}, ["file"]),
    "unknown key": ({"file": "lib.yaml", "parms": {}}, ["parms", "params"]),
    "unknown param": ({"file": "lib.yaml", "params": {"whom": "x"}}, ["whom", "'who'"]),
    "unknown need": ({"file": "lib.yaml", "needs": ["bystandr"]}, ["bystandr", "bystander"]),
    "param not given": ("typed.yaml", ["count"]),
    "param of another type": ({"file": "typed.yaml", "params": {"count": "many"}}, ["count", "many"]),
}


@pytest.mark.parametrize("entry, words", FAULTS.values(), ids=FAULTS)
def test_bad_include_is_a_plan_error(project, entry, words):
    project.write("lib.yaml", LIBRARY)
    count = {"type": "integer", "required": True}
    project.write("typed.yaml", {"params": {"count": count}, "nodes": BYSTANDER})
    assert_refused(project, project.run(including({"lib": entry})), *words)


@pytest.mark.parametrize("name", ["lib", "lib/build"])
def test_node_may_not_take_a_name_that_an_include_has(project, name):
    project.write("lib.yaml", LIBRARY)
    assert_refused(project, project.run(including({"lib": "lib.yaml"}, **{name: {"run": "touch ran"}})), name)


def test_included_file_cannot_read_the_params_of_its_includer(project):
    project.write("lib.yaml", {"nodes": {"leak": {"run": "echo ${{ params.outer }}"}}})
    result = project.run({"params": {"outer": "x"}, **including({"lib": "lib.yaml"})})
    assert_refused(project, result, "lib.yaml:", "outer")


def test_errors_of_both_files_come_together(project):
    project.write("parts/lib.yaml", "nodes:\n  a: {run: ls, neds: []}\n")
    result = project.run("include: {lib: parts/lib.yaml}\nnodes:\n  b: {run: touch ran, timeot: 1s}\n")
    assert_refused(project, result, "parts/lib.yaml:2:16: error", "plan.yaml:3:23: error")


def test_included_file_is_archived(project):
    written = project.write("lib.yaml", LIBRARY).read_bytes()
    assert written in project.run(including({"lib": "lib.yaml"})).archive.files.values()


def test_agent_may_not_edit_an_included_file(project):
    project.write("lib.yaml", LIBRARY)
    result = project.run({"include": {"lib": "lib.yaml"}, **project.agent_plan("echo '# x' >> lib.yaml")})
    assert result.error() == "ROLE_CONTRACT_VIOLATION" and "# x" not in project.read("lib.yaml")


def test_resume_redoes_what_changed_in_an_included_file(project):
    project.write("lib.yaml", {"nodes": {"kept": shell(FRESH), "mended": {"run": "false"}}})
    first = project.run(including({"lib": "lib.yaml"}))
    project.write("lib.yaml", {"nodes": {"kept": shell(FRESH), "mended": {"run": "echo well"}}})
    again = project.fleetrun("resume", "--json")
    assert (again.output("lib/kept"), again.output("lib/mended")) == (first.output("lib/kept"), "well")


@pytest.mark.parametrize("build, needs, fate", [
    ({"run": "true"}, ["lib"], "passed"),
    ({"run": "true"}, ["lib", "lib/alarm"], "condition"),
    ({"run": "true", "if": "false"}, ["lib"], "condition"),
    ({"run": "false"}, ["lib"], "blocked"),
])
def test_an_include_counts_as_skipped_only_if_none_of_its_work_ran(project, build, needs, fate):
    alarm = {"run": "true", "needs": ["build"], "if": "failure()"}
    tidy = {"run": "true", "needs": ["build"], "if": "always()"}
    project.write("lib.yaml", {"nodes": {"build": build, "alarm": alarm, "tidy": tidy}})
    node = project.run(including({"lib": "lib.yaml"}, task={"run": "true", "needs": needs})).node
    assert (node.get("reason") or node["status"]) == fate


def test_trials_and_tasks_run_after_an_include_that_is_partly_skipped(project):
    project.write("lib.yaml", {"nodes": {"on": {"run": "true"}, "off": {"run": "true", "if": "false"}}})
    graph = project.stand_in("""echo '{"tasks": [{"id": "a", "goal": "Go."}]}'""")
    plan = including(
        {"lib": "lib.yaml"},
        tries={"run": "true", "trials": 2, "needs": ["lib"]},
        plan={"prompt": "Plan.", "expand": {"max_nodes": 1}, "needs": ["lib"]},
    )
    statuses = project.run({"fleet": {"agents": {"coder": graph}}, **plan}).statuses
    assert (statuses["tries"], statuses["plan/a"]) == ("passed", "passed")
