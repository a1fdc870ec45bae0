"""Cases in which a hit would give a stale pass, or overwrite what the node never wrote."""

import pytest

from changes import agent, check, plan_of
from support import FRESH, HOLD, RELEASED, shell, start_until_held
from teams import APPROVE, reviewer, verdict

NO = verdict(False, task="Name it better.")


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


def test_a_failure_removes_the_pass_from_before_the_node_edited_its_inputs(project):
    plan = {"nodes": {"task": shell("echo new > a; test -e ok", inputs="a", outputs="a")}}
    flag = project.write("ok", "")
    project.write("a", "old\n")
    project.run(plan)
    flag.unlink()
    assert project.run(plan, "--no-cache").status == 1
    project.write("a", "old\n")
    assert project.run(plan).status == 1


@pytest.mark.parametrize("keys", [{}, {"writes": ["out"]}], ids=["plain", "view"])
def test_a_commands_hit_is_checked_again(project, keys):
    verify = [{"run": "cmp out wanted"}, {"matches": "^done$"}]
    plan = {"nodes": {"task": shell("cp s out; echo done", inputs="s", outputs="out", verify=verify, **keys)}}
    project.write("s", "one")
    project.write("wanted", "one")
    assert [cached(project.run(plan)) for _ in range(2)] == [False, True]
    project.write("wanted", "two")
    assert project.run(plan).error() == "VERIFY_FAILED"


@pytest.mark.parametrize("keys", [
    {"run": "tool"}, {"run": "env A=1 tool"}, shell("echo start && tool"), {"run": "../bin/tool"},
    {"run": "sh ../bin/tool"},
], ids=str)
def test_a_program_outside_the_project_is_in_the_key(project, keys):
    tool = project.write("../bin/tool", "#!/bin/sh\nexit 0\n", executable=True)
    plan = {"nodes": {"task": {"inputs": [], "env": {"PATH": f"{tool.parent}:/usr/bin:/bin"}, **keys}}}
    assert [cached(project.run(plan)) for _ in range(2)] == [False, True]
    tool.write_text("#!/bin/sh\nexit 1\n")
    assert "program" in project.run(plan, "--dry-run").node["reason"]
    assert project.run(plan).status == 1


def test_an_inherited_path_that_leads_to_another_program_is_no_hit(project):
    plan = {"nodes": {"task": {"run": "true", "inputs": []}}}
    project.run(plan)
    other = project.write("../bin/true", "#!/bin/sh\nexit 1\n", executable=True)
    assert project.run(plan, env={"PATH": str(other.parent)}).status == 1


@pytest.mark.parametrize("verdicts, revise, kept", [
    ([NO], 0, False), ([NO, APPROVE], 1, False), ([APPROVE], 0, True),
], ids=["rejected", "sent back", "approved"])
def test_a_rejected_draft_is_forgotten(project, verdicts, revise, kept):
    plan = plan_of(project, "auto", land="patch", nodes={
        "task": agent("echo draft >> a", inputs=[]),
        "review": reviewer(*verdicts, needs=["task"], revise=revise),
    })
    project.run(plan)
    assert project.run(plan, "--dry-run").node["action"] == ("cached" if kept else "run")


def test_a_pass_on_revised_work_is_not_stored_for_the_draft(project):
    plan = plan_of(project, "auto", land="patch", nodes={
        "task": agent("echo bad > a", "echo good > a"),
        "test": {"run": "grep good a", "needs": "task", "inputs": [], "allow_failure": True},
        "review": reviewer(NO, APPROVE, needs=["test"], revise=1),
    })
    assert project.run(plan).statuses["test"] == "passed"
    del plan["nodes"]["review"]
    assert project.run(plan).statuses["test"] == "failed"


# Resume.


def gated(project, **task):
    """Runs a plan whose `task` passes and whose last node fails, and then mends that one."""
    project.write("src/a", "one")
    project.write("src/b", "one")
    plan = plan_of(project, "auto", {"task": task, "gate": {"run": "test -e ok", "needs": "task"}})
    first = project.run(plan)
    assert first.statuses == {"task": "passed", "gate": "failed"}
    project.write("ok", "")
    return first


@pytest.mark.parametrize("task", [shell(FRESH), agent(FRESH)], ids=["command", "agent"])
@pytest.mark.parametrize("edit, reason", [
    (lambda src: (src / "a").write_text("two"), "its input src/a changed"),
    (lambda src: (src / "c").write_text("two"), "its input src/c is new"),
    (lambda src: (src / "a").unlink(), "its input src/a is gone"),
    (lambda src: (src / "a").write_text("one"), None),
], ids=["changed", "new", "gone", "touched"])
def test_resume_redoes_a_pass_whose_inputs_have_changed(project, task, edit, reason):
    first = gated(project, **task, inputs="src")
    edit(project.root / "src")
    again = project.fleetrun("resume", "--json")
    assert (again.node.get("rerun_reason"), again.output() != first.output()) == (reason, bool(reason))
    assert project.fleetrun("resume", "--json").output() == again.output()


@pytest.mark.parametrize("task, reason", [
    (agent(["echo two > src/a; rm src/b", FRESH]), None),
    (shell(f"echo two > src/a; {FRESH}", outputs="src/a"), None),
    (shell(f"mkdir -p src/__pycache__; {FRESH} | tee src/__pycache__/a.pyc"), None),
    (shell(f"echo two > src/a; {FRESH}"), "its input src/a changed"),
], ids=["landed", "output", "ignored", "undeclared"])
def test_resume_tells_the_runs_own_writes_from_edits(project, task, reason):
    first = gated(project, **task, inputs="src")
    again = project.fleetrun("resume", "--json")
    assert (again.node.get("rerun_reason"), again.output() != first.output()) == (reason, bool(reason))


def test_a_kill_does_not_make_a_landed_change_look_like_an_edit(project):
    project.write("src/a", "one")
    project.write("plan.yaml", plan_of(project, "auto", {
        "build": {"run": "true", "inputs": "src"},
        "task": agent("echo two >> src/a", needs="build"),
        "gate": shell(HOLD, needs="task"),
    }))
    with start_until_held(project, "plan.yaml", log="gate.1.stderr") as process:
        process.kill()
        process.communicate()
    again = project.fleetrun("resume", "--json", env=RELEASED)
    assert (again.status, project.read("src/a")) == (0, "onetwo\n")


def interrupt(project, plan, log):
    project.write("plan.yaml", plan)
    process = start_until_held(project, "plan.yaml", log=log)
    process.terminate()
    project.finish(process)


def in_checks(project, task):
    interrupt(project, plan_of(project, "auto", {"task": task | {"verify": [check(HOLD)]}}), "task.1.check1")


def in_review(project, task):
    verify = [{"review": {"criteria": "It is tidy.", "agent": "judge"}}]
    plan = plan_of(project, "auto", {"task": task | {"verify": verify}})
    plan["fleet"]["agents"]["judge"] = project.stand_in([HOLD, APPROVE])
    interrupt(project, plan, "*.stderr")


def in_repair(project, task):
    task = task | {"attempts": [task["attempts"][0], [HOLD, "touch mended; cat out"]], "repair": 2}
    plan = plan_of(project, "auto", {"task": task | {"verify": [check("test -e mended")]}})
    interrupt(project, plan, "task.2.stderr")


def with_no_answer(project, task):
    verify = [check('test -n "$RELEASED" || kill -KILL $$')]
    assert project.run(plan_of(project, "auto", {"task": task | {"verify": verify}})).status == 1


COPY = "cp src out; cat out"


@pytest.mark.parametrize("stop, task", [
    (in_checks, shell(COPY)), (in_checks, agent(COPY)), (in_review, agent(COPY)), (in_repair, agent(COPY)),
    (with_no_answer, agent(COPY)),
])
@pytest.mark.parametrize("text, reason", [("one", None), ("two", "its input src changed")])
def test_resume_does_not_go_on_from_work_on_other_inputs(project, stop, task, text, reason):
    project.write("src", "one")
    stop(project, task | {"inputs": "src", "outputs": "out"})
    project.write("src", text)
    again = project.fleetrun("resume", "--json", env=RELEASED)
    assert (again.output(), project.read("out")) == (text, text)
    assert ("input" in again.node["rerun_reason"]) == bool(reason)
    assert project.fleetrun("plan.yaml", "--json", env=RELEASED).output() == text


def test_resume_redoes_a_baseline_whose_inputs_have_changed(project):
    task = agent("echo one > src/a", inputs="src", baseline="skip", verify=[check("grep one src/a")])
    gated(project, **task)
    project.write("src/a", "two")
    assert (project.fleetrun("resume").status, project.read("src/a")) == (0, "one\n")
