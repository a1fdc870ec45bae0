"""`resume` keeps what is finished and redoes the rest; `cancel` stops a run so that it can be resumed."""

import signal

import pytest

from support import FRESH, HOLD, RELEASED, eventually, missing, run_logs, say, shell, start_until_held, usage

FRESH_ANSWER = f"""printf '{{"type":"answer","text":"%s"}}\\n' "$({FRESH})\""""
NEEDS_RELEASE = 'test -n "$RELEASED"'
STOPS = pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])


def resume(project, *arguments, plan=None, **options):
    if plan:
        project.write("plan.yaml", plan)
    return project.fleetrun("resume", *arguments, "--json", **options)


def redone(before, after):
    """The nodes whose output is new."""
    return {name for name in before.nodes if before.output(name) != after.output(name)}


def interrupt(project, stop, *arguments, log):
    with start_until_held(project, *arguments, log=log) as process:
        process.send_signal(stop)
        process.communicate()
    assert process.returncode in (-stop, 128 + stop)


def chain(project):
    """first → task (an agent) → last, and aside."""
    plan = project.agent_plan([usage(100, 10, cost=0.25), FRESH_ANSWER], needs=["first"])
    plan["nodes"].update(first=shell(FRESH), last=shell(FRESH, needs=["task"]), aside=shell(FRESH))
    return plan


def test_any_number_of_resumes_keep_outputs_and_cost(project):
    plan = chain(project)
    plan["nodes"]["gate"] = shell(NEEDS_RELEASE, needs=["task"])
    plan["nodes"]["use"] = {"run": ["echo", "${{ needs.task.output }}"], "needs": ["task", "gate"]}
    first = project.run(plan)
    assert (first.status, first.statuses["use"]) == (1, "skipped")
    for env, status in [(None, 1), (None, 1), (RELEASED, 0), (None, 0), (None, 0)]:
        again = resume(project, env=env)
        assert (again.status, again.report["run"]) == (status, first.report["run"])
        assert all(again.nodes[name] == first.nodes[name] for name in ("first", "task", "last", "aside"))
        assert again.report["usage"] == {"input_tokens": 100, "output_tokens": 10, "cost": 0.25}
    assert again.output("use") == first.output()
    assert len(run_logs(project, "task.*.stdout")) == 1


def test_failed_agent_is_redone_and_its_cost_still_counts(project):
    assert project.run_agent([usage(100, cost=0.25), FRESH_ANSWER, NEEDS_RELEASE]).status == 1
    again = resume(project, env=RELEASED)
    assert (again.status, again.report["usage"]["cost"]) == (0, 0.5)
    assert "failed" in again.node["rerun_reason"]


CHANGES = {"prompt": "Mend it otherwise.", "env": {"MODE": "new"}, "verify": [{"run": "true"}]}


@pytest.mark.parametrize("key", CHANGES)
def test_changed_node_is_redone_with_what_follows(project, key):
    plan = chain(project)
    first = project.run(plan)
    plan["nodes"]["task"][key] = CHANGES[key]
    again = resume(project, plan=plan)
    assert redone(first, again) == {"task", "last"}
    assert not missing(again.node["rerun_reason"], "changed", key)
    assert "'task'" in again.nodes["last"]["rerun_reason"]
    assert again.node["rerun_reason"] in again.stderr
    assert again.report["usage"]["cost"] == 0.5
    assert not redone(again, resume(project))


def test_changed_agent_redoes_its_nodes(project):
    plan = chain(project)
    first = project.run(plan)
    plan["fleet"]["agents"]["coder"]["run"].append("--harder")
    assert redone(first, resume(project, plan=plan)) == {"task", "last"}


LIMITS = {"timeout": "7m", "idle_timeout": "5m", "retries": 2, "repair": 4, "allow_failure": True}


@pytest.mark.parametrize("key", LIMITS)
def test_changed_limit_redoes_nothing_that_passed(project, key):
    plan = chain(project)
    plan["nodes"]["task"]["verify"] = [{"run": "true"}]
    first = project.run(plan)
    plan["nodes"]["task"][key] = LIMITS[key]
    assert not redone(first, resume(project, plan=plan))


def test_nodes_may_be_added_and_removed(project):
    plan = chain(project)
    first = project.run(plan)
    del plan["nodes"]["task"], plan["nodes"]["last"]
    plan["nodes"]["new"] = {"run": ["echo", "${{ needs.first.output }}"], "needs": ["first"]}
    again = resume(project, plan=plan)
    assert set(again.nodes) == {"first", "aside", "new"}
    assert again.output("new") == first.output("first")
    assert again.report["usage"]["cost"] == 0.25


def test_params_are_remembered_until_given_again(project):
    nodes = {"use": {"run": ["echo", "${{ params.v }}"], "needs": ["gate"]}}
    nodes.update(gate=shell(NEEDS_RELEASE))
    assert project.run({"params": {"v": "default"}, "nodes": nodes}, "-p", "v=given").status == 1
    assert resume(project, env=RELEASED).output("use") == "given"
    assert resume(project, "-p", "v=other").output("use") == "other"
    assert resume(project).output("use") == "other"


def test_broken_plan_leaves_the_run_resumable(project):
    plan = chain(project)
    first = project.run(plan)
    assert resume(project, plan="nodes: [").status == 2
    assert not redone(first, resume(project, plan=plan))


@STOPS
def test_agent_interrupted_during_its_checks_is_not_run_again(project, stop):
    project.write("plan.yaml", project.agent_plan([FRESH], verify=[{"run": ["sh", "-c", HOLD]}]))
    interrupt(project, stop, "plan.yaml", log="task.1.check1")
    said = run_logs(project, "task.1.stdout")[0].read_text().strip()
    assert resume(project, env=RELEASED).output() == said
    assert len(run_logs(project, "task.*.stdout")) == 1


@STOPS
def test_repair_goes_on_at_the_right_attempt(project, stop):
    check = {"run": ["sh", "-c", "cat state; grep -qx third state"]}
    attempts = [["echo first > state", say("one")], [HOLD, "echo second > state", say("two")]]
    attempts.append(["echo third > state", say("three")])
    project.write("plan.yaml", project.agent_plan(*attempts, verify=[check], repair=3))
    interrupt(project, stop, "plan.yaml", log="task.2.stderr")
    again = resume(project, env=RELEASED)
    assert (again.output(), again.node["attempts"], again.node["repair"]["rescued"]) == ("three", 3, True)
    assert [log.read_text() for log in run_logs(project, "task.*.stdout")] == ["one\n", "two\n", "three\n"]


def test_live_run_is_refused_then_cancelled_then_resumed(project):
    project.write("plan.yaml", {"nodes": {"first": shell(FRESH), "task": shell(HOLD, needs=["first"])}})
    process = start_until_held(project, "plan.yaml", log="task.1.stderr")
    refused, cancel = resume(project), project.fleetrun("cancel")
    archives = list(project.root.glob(".fleetrun/runs/*.tar.zst"))
    stopped = project.finish(process)
    assert refused.status == 2 and not missing(refused.stderr, "under way", "fleetrun cancel")
    assert cancel.status == 0 and stopped.report["run"] in cancel.stdout
    assert archives == [project.root / stopped.report["archive"]]
    assert (stopped.status, stopped.statuses) == (143, {"first": "passed", "task": "cancelled"})
    assert eventually(lambda: not project.processes())
    again = resume(project, env=RELEASED)
    assert (again.status, again.output("first")) == (0, stopped.output("first"))


def test_cancel_of_a_finished_run_changes_nothing(project):
    first = project.run_node(run="true")
    cancel = project.fleetrun("cancel")
    assert cancel.status == 0 and "not under way" in cancel.stdout
    assert project.fleetrun("report", "--json").stdout == first.stdout


def test_older_run_is_resumed_by_its_id_from_elsewhere(project):
    older, _ = [project.run_node(**shell(NEEDS_RELEASE)).report["run"] for _ in range(2)]
    again = resume(project, older, "-C", "project", cwd="..", env=RELEASED)
    assert (again.status, again.report["run"]) == (0, older)
    assert '"failed"' in project.fleetrun("report", "--json").stdout


def test_work_that_follows_an_agent_turned_away_is_kept_if_that_was_allowed(project):
    no_quota = say('{"type": "error", "status": 402, "text": "insufficient_quota"}')
    plan = project.agent_plan([no_quota, "exit 1"], allow_failure=True)
    plan["nodes"].update(after=shell(FRESH, needs=["task"]), last=shell(NEEDS_RELEASE, needs=["after"]))
    first = project.run(plan)
    again = resume(project, env=RELEASED)
    assert (again.status, again.nodes["after"]["output"]) == (0, first.nodes["after"]["output"])
