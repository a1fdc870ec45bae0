"""Cases in which a hit would give a stale pass, or overwrite what the node never wrote."""

import pytest

from support import shell


def cached(result, name="task"):
    return result.nodes[name].get("cached", False)


def test_a_resume_keys_on_the_outputs_that_the_tree_holds(project):
    project.write("src", "bad")
    plan = {"nodes": {
        "gen": {"run": "cp src mid", "inputs": "src", "outputs": "mid"},
        "gate": {"run": "test -e ok"},
        "task": {"run": "grep -q good mid", "needs": ["gen", "gate"], "inputs": []},
    }}
    project.run(plan)
    project.write("mid", "good")
    project.write("ok", "")
    assert project.fleetrun("resume").status == 0
    assert project.run(plan).error() == "EXIT_NONZERO"


def test_a_change_passes_through_needs_that_make_no_files(project):
    gates = {f"gate{n + 1}": {"run": "echo ok", "needs": f"gate{n}", "inputs": []} for n in range(3)}
    plan = {"nodes": {
        "gate0": {"run": "cp src app", "inputs": "src", "outputs": "app"},
        **gates,
        "task": {"run": "grep -q good app", "needs": "gate3", "inputs": []},
    }}
    project.write("src", "good")
    project.run(plan)
    assert project.run(plan, "--dry-run").nodes["task"]["action"] == "cached"
    assert cached(project.run(plan))
    project.write("src", "bad")
    assert project.run(plan).error() == "EXIT_NONZERO"


@pytest.mark.parametrize("keys", [{}, {"writes": ["d"]}], ids=["plain", "view"])
def test_a_file_that_the_node_did_not_write_is_never_overwritten(project, keys):
    project.write("s", "made")
    project.write("d/notes.txt", "mine")
    plan = {"nodes": {"task": {"run": "cp s d/gen.txt", "inputs": "s", "outputs": "d/*.txt", **keys}}}
    project.run(plan)
    assert cached(project.run(plan))
    project.write("d/notes.txt", "mine, and more")
    assert project.run(plan).status == 0
    assert project.read("d/notes.txt") == "mine, and more"


def test_a_folder_is_not_restored_around_a_stale_file(project):
    plan = {"nodes": {"task": shell("rm -rf dist; cp -r s dist", inputs="s", outputs="dist")}}
    project.write("s/a", "a")
    project.run(plan)
    extra = project.write("s/c", "c")
    project.run(plan)
    extra.unlink()
    assert "dist/c" in project.run(plan, "--dry-run").nodes["task"]["reason"]
    assert project.run(plan).status == 0 and not project.has("dist/c")


@pytest.mark.parametrize("keys", [
    {"run": "./t.sh"},
    {"run": "sh t.sh"},
    {"run": "env A=1 ./t.sh"},
    shell("echo start && ./t.sh"),
    {"run": "true", "verify": [{"run": "sh t.sh"}]},
], ids=str)
def test_a_script_is_an_input(project, keys):
    project.write("t.sh", "#!/bin/sh\nexit 0\n", executable=True)
    project.run_node(inputs=[], **keys)
    assert cached(project.run_node(inputs=[], **keys))
    project.write("t.sh", "#!/bin/sh\nexit 1\n", executable=True)
    assert project.run_node(inputs=[], **keys).status == 1


@pytest.mark.parametrize("inputs, trusted", [
    (["rael/x"], False), (["real/x", "rael/y"], False), (["rael/*"], False), (["real/*.h", "real/*"], True),
], ids=str)
def test_inputs_that_match_nothing_are_not_trusted(project, inputs, trusted):
    project.write("real/x", "one")
    project.run_node(run="cat real/x", inputs=inputs)
    assert cached(project.run_node(run="cat real/x", inputs=inputs)) == trusted
    assert ("matches no file" in project.fleetrun("plan.yaml", "-n").stdout) != trusted


def test_a_failure_removes_the_stored_pass(project):
    plan = {"nodes": {"task": {"run": "test -e ok", "inputs": []}}}
    flag = project.write("ok", "")
    project.run(plan)
    flag.unlink()
    assert [project.run(plan, "--no-cache").status, project.run(plan).status] == [1, 1]
